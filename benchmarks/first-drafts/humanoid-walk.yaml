env: Humanoid-v5
phases:
  lift:
    angles: {swinging_hip_y: [-45, -20], swinging_knee: [-75, -45], planted_hip_y: [-15, 5], planted_knee: [-25, -5]}
    goals: {swinging_down: false, planted_down: true}
    next: {plant: {must: seconds >= 0.2}}
  plant:
    angles: {swinging_hip_y: [-35, -15], swinging_knee: [-25, -5], planted_hip_y: [-5, 15], planted_knee: [-25, -5]}
    goals: {planted_down: true}
    next: {lift: {must: seconds >= 0.2, swap_roles: true}}
