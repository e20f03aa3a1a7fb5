# The older style: fixed motor commands for each gait, with no angles and no reflexes.
# A command c is bin 10 + 10 c. docs/benchmarks.md has its score.
format: 1
name: walker-classic
env: maskteach/Walker-v0
signals:
  pitch: obs[0]
  speed: obs[2]
  left_down: info["left_contact"]
  right_down: info["right_contact"]
  left_reach: info["left_foot_x"]
  right_reach: info["right_foot_x"]
actions: [gait, left_hip, left_knee, right_hip, right_knee]
selector: gait
roles: {swinging: right, planted: left}
mirror: {swap: ["4:9", "9:14"]}
start: start
phases:
  start:
    choice: 0                                 # shares its value of the selector with lift_leg
    commands: &lift
      swinging_hip: [0.2, 0.2]
      swinging_knee: [-0.1, -0.1]
      planted_knee: [0.1, 0.6]
    rules: &crouch                            # each replaces one end of the planted hip's [-1, 0.1]
      - {when: steps <= 6, commands: {planted_hip: [0, 0.1]}}
      - {when: steps > 6, commands: {planted_hip: [-1, 0]}}
    next: &plant
      plant_leg: {may: speed > 0 and pitch < 0, must: steps >= 30}
  lift_leg:
    choice: 0
    commands: *lift
    rules: *crouch
    next: *plant
  plant_leg:
    choice: 1
    commands:
      swinging_hip: [-0.6, -0.6]
      swinging_knee: [0.1, 0.1]
      planted_hip: [-0.3, 0.1]
      planted_knee: [0.1, 0.1]
    next:
      switch_leg: {must: swinging_down or steps >= 20, swap_roles: true}
  switch_leg:
    choice: 2
    commands:
      swinging_hip: [1, 1]
      swinging_knee: [-1, -1]
      planted_knee: [0.1, 0.5]
    rules:                                    # each replaces one end of [-0.3, 0.2]
      - {when: steps <= 8, commands: {planted_hip: [0, 0.2]}}
      - {when: steps > 8, commands: {planted_hip: [-0.3, 0]}}
    next:
      lift_leg: {may: swinging_reach > planted_reach, must: steps >= 30}
