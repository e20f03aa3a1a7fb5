# Meta-World's arm: get above the puck, go down, close the hand, and carry it to the goal.
format: 2
name: pick_place
config: config.yaml
signals:
  dx: obs[4] - obs[0]                         # from the hand to the puck, in metres
  dy: obs[5] - obs[1]
  dz: obs[6] - obs[2]
actions: [x, y, z, grip]
phases:
  hover:
    reflexes: {x: 10 * dx, y: 10 * dy, z: 10 * (dz + 0.1)}
    commands: {grip: [-1, 0]}
    next: {sink: {must: abs(dx) + abs(dy) < 0.03}}
  sink:
    reflexes: {x: 10 * dx, y: 10 * dy, z: 10 * dz}
    commands: {grip: [-1, 0]}
    next: {grasp: {must: abs(dz) < 0.04}}
  grasp:
    commands: {grip: [0.5, 1]}
    next: {carry: {must: steps >= 8}}
  carry:
    reflexes: {x: '10 * (obs[36] - obs[0])', y: '10 * (obs[37] - obs[1])', z: '10 * (obs[38] - obs[2])'}
    commands: {grip: [0.5, 1]}
    goals: [abs(dx) + abs(dy) + abs(dz) < 0.08]
    next: {hover: {must: abs(dx) + abs(dy) + abs(dz) > 0.15}}
