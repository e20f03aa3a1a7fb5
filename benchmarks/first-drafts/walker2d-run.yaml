env: Walker2d-v5
phases:
  push:
    angles: {swinging_thigh: [-20, 0], swinging_leg: [-100, -60], planted_thigh: [-45, -15], planted_leg: [-30, -5]}
    goals: {swinging_down: false, planted_down: true}
    next: {fly: {must: seconds >= 0.15}}
  fly:
    angles: {swinging_thigh: [-15, 0], swinging_leg: [-30, -5], planted_thigh: [-60, -30], planted_leg: [-60, -20]}
    goals: {swinging_down: false, planted_down: false}
    next: {push: {must: seconds >= 0.1, swap_roles: true}}
