env: Ant-v5
phases:
  swing:
    angles: {swinging_hip: [0, 25], swinging_ankle: [30, 45], planted_hip: [-25, 0], planted_ankle: [50, 65]}
    goals: {swinging_down: false}
    next: {land: {must: seconds >= 0.1}}
  land:
    angles: {swinging_hip: [5, 30], swinging_ankle: [50, 65], planted_hip: [-30, -5], planted_ankle: [50, 65]}
    next: {swing: {must: seconds >= 0.1, swap_roles: true}}
