env: Hopper-v5
phases:
  squat:
    angles: {thigh: [-30, -10], leg: [-50, -25], foot: [10, 40]}
    next: {spring: {must: seconds >= 0.15}}
  spring:
    angles: {thigh: [-10, 0], leg: [-10, 0], foot: [-35, -5]}
    goals: {foot_down: false}
    next: {squat: {must: seconds >= 0.3 and foot_down or seconds >= 0.6}}
