env: tot
phases:
  lift:
    angles: {swinging_hip_pitch: [-45, -20], swinging_knee: [55, 80], planted_knee: [20, 45]}
    goals: {swinging_down: false, planted_down: true}
    next: {land: {must: seconds >= 0.16}}
  land:
    angles: {swinging_hip_pitch: [-35, -10], swinging_knee: [20, 45], planted_knee: [20, 45]}
    goals: {planted_down: true}
    next: {lift: {must: seconds >= 0.16, swap_roles: true}}
