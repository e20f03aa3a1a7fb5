env: Walker2d-v5
phases:
  lift:
    angles: {swinging_thigh: [-15, 0], swinging_leg: [-70, -45], planted_thigh: [-30, -10], planted_leg: [-20, 0]}
    goals: {swinging_down: false, planted_down: true}
    next: {plant: {must: seconds >= 0.15}}
  plant:
    angles: {swinging_thigh: [-15, 0], swinging_leg: [-20, 0], planted_thigh: [-50, -25], planted_leg: [-25, 0]}
    goals: {planted_down: true}
    next: {lift: {must: seconds >= 0.15, swap_roles: true}}
