env: go2
phases:
  lift:
    angles: {swinging_thigh: [55, 75], swinging_calf: [-140, -120]}
    goals: {swinging_down: false, planted_down: true}
    next: {plant: {must: seconds >= 0.1}}
  plant:
    angles: {swinging_calf: [-110, -90]}
    goals: {planted_down: true}
    next: {lift: {must: seconds >= 0.1, swap_roles: true}}
