env: Hopper-v5
phases:
  land:
    angles: {thigh: [-20, 0], leg: [-40, -15], foot: [5, 35]}
    goals: {foot_down: true}
    next: {push: {must: seconds >= 0.2}}
  push:
    angles: {thigh: [-20, 0], leg: [-15, 0], foot: [-40, -10]}
    next: {fly: {must: not foot_down or seconds >= 0.2}}
  fly:
    angles: {thigh: [-15, 0], leg: [-25, 0], foot: [-10, 20]}
    goals: {foot_down: false}
    next: {land: {must: (foot_down and seconds >= 0.1) or seconds >= 0.5}}
