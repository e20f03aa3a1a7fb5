env: go1
phases:
  lift:
    angles: {swinging_thigh: [50, 70], swinging_calf: [-130, -110]}
    goals: {swinging_down: false, planted_down: true}
    next: {plant: {must: seconds >= 0.1}}
  plant:
    angles: {swinging_calf: [-100, -80]}
    goals: {planted_down: true}
    next: {lift: {must: seconds >= 0.1, swap_roles: true}}
