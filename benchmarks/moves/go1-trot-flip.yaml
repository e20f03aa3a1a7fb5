env: go1
kind: move
judge: trot-flip-trot
orders:
  do: {choices: [trot, flip]}
  forward: {range: [0, 0.7]}
reward: near(speed, forward, 0.45) * near(sideways_speed, 0, 0.45) * near(turn_speed, 0, 1) - 0.02 * command_change
phases:
  lift:
    angles: {swinging_thigh: [50, 70], swinging_calf: [-130, -110]}
    goals: {swinging_down: false, planted_down: true}
    next: {plant: {must: seconds >= 0.1}}
  plant:
    angles: {swinging_calf: [-100, -80]}
    goals: {planted_down: true}
    next: {halt: {must: seconds >= 0.1 and do == flip}, lift: {must: seconds >= 0.1, swap_roles: true}}
  halt:   {lasts: 0.3, toward: {pitched: 0, height: 0.27}}
  crouch: {lasts: 0.24, toward: {pitched: 0, height: 0.15}}
  rear:   {lasts: 0.18, toward: {pitched: -50, height: 0.3}}
  leap:   {lasts: 0.12, toward: {pitched: -110, height: 0.5}}
  tuck:   {lasts: 0.28, toward: {pitched: -290, height: 0.5}}
  land:   {lasts: 0.14, toward: {pitched: -360, height: 0.3}}
  stand:  {lasts: 0.2, toward: {pitched: -360, height: 0.28}, next: {lift: {must: seconds >= 0.3}}}
