env: talos
phases:
  lift:
    angles: {swinging_leg_3: [-45, -20], swinging_leg_4: [55, 80], planted_leg_4: [20, 45]}
    goals: {swinging_down: false, planted_down: true}
    next: {land: {must: seconds >= 0.24}}
  land:
    angles: {swinging_leg_3: [-35, -10], swinging_leg_4: [20, 45], planted_leg_4: [20, 45]}
    goals: {planted_down: true}
    next: {lift: {must: seconds >= 0.24, swap_roles: true}}
