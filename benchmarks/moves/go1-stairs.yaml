env: go1
kind: stairs
judge: course
task: {stairs: 0.12}
phases:
  lift:
    angles: {swinging_thigh: [55, 85], swinging_calf: [-150, -120]}
    goals: {swinging_down: false, planted_down: true}
    next: {plant: {must: seconds >= 0.14}}
  plant:
    angles: {swinging_calf: [-110, -80]}
    goals: {planted_down: true}
    next: {lift: {must: seconds >= 0.14, swap_roles: true}}
