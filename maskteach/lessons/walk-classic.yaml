# walker-classic with its command ranges marked as advice. They are poor guesses, so they are taken loosely.
format: 2
name: walk-classic
env: maskteach/Walker-v0
advice: loose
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
      swinging_hip: {range: [0.2, 0.2], advice: true}
      swinging_knee: {range: [-0.1, -0.1], advice: true}
      planted_knee: {range: [0.1, 0.6], advice: true}
    rules: &crouch                            # each replaces one end of the planted hip's [-1, 0.1]
      - {when: steps <= 6, commands: {planted_hip: {range: [0, 0.1], advice: true}}}
      - {when: steps > 6, commands: {planted_hip: {range: [-1, 0], advice: true}}}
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
      swinging_hip: {range: [-0.6, -0.6], advice: true}
      swinging_knee: {range: [0.1, 0.1], advice: true}
      planted_hip: {range: [-0.3, 0.1], advice: true}
      planted_knee: {range: [0.1, 0.1], advice: true}
    next:
      switch_leg: {must: swinging_down or steps >= 20, swap_roles: true}
  switch_leg:
    choice: 2
    commands:
      swinging_hip: {range: [1, 1], advice: true}
      swinging_knee: {range: [-1, -1], advice: true}
      planted_knee: {range: [0.1, 0.5], advice: true}
    rules:                                    # each replaces one end of [-0.3, 0.2]
      - {when: steps <= 8, commands: {planted_hip: {range: [0, 0.2], advice: true}}}
      - {when: steps > 8, commands: {planted_hip: {range: [-0.3, 0], advice: true}}}
    next:
      lift_leg: {may: swinging_reach > planted_reach, must: steps >= 30}
