env: go1
signals: {go: gait != stand}
orders: {gait: {choices: [trot, pace, bound, stand]}}
reward: near(speed, go * forward, 0.4) * near(sideways_speed, go * sideways, 0.4) + 0.5 * near(turn_speed, go * turn, 0.5)
  - 0.02 * command_change - 0.0006 * tilt * tilt
roles_when:
  gait == pace: {swinging: [front_right, back_right], planted: [front_left, back_left]}
  gait == bound: {swinging: [front_right, front_left], planted: [back_right, back_left]}
phases:
  rest:
    goals: {swinging_down: true, planted_down: true}
    next: {lift: {must: go}, rest: {must: seconds >= 0.2}}
  lift:
    angles: {swinging_thigh: [50, 70], swinging_calf: [-130, -110]}
    goals: {swinging_down: {range: false, advice: strict}, planted_down: {range: true, advice: strict}}
    next: {plant: {must: seconds >= 0.1}}
  plant:
    angles: {swinging_calf: [-100, -80]}
    goals: {planted_down: {range: true, advice: strict}}
    next: {rest: {must: seconds >= 0.1 and not go}, lift: {must: seconds >= 0.1, swap_roles: true}}
