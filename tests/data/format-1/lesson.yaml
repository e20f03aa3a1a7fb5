# Uses every key of format 1. It is not meant to walk well.
format: 1
name: format-1
env: maskteach/Walker-v0
params:
  level: {value: 1.3, range: [0, 4]}
  patience: 20
signals:
  pitch: obs[0]
  left_hip: degrees(obs[4])
  right_hip: degrees(obs[9])
  left_down: info["left_contact"]
  right_down: info.get("right_contact", 0)
actions: [{gait: [lift, plant, spare]}, left_hip, left_knee, right_hip, right_knee]
selector: gait
roles: {swinging: right, planted: left}
mirror: {swap: ["4:9", "9:14"]}
joints:
  hip: {limits: [-46, 63], gain: 0.8, cap: 0.5, firm_command: 0.7}
start: lift
phases:
  plant:
    choice: 1
    final: true
    commands: {swinging_hip: [-1, 0]}
    reflexes: {planted_knee: 0.1}
    next:
      lift: {must: swinging_down or steps >= patience, swap_roles: true, bonus: 0.5}
  lift:
    choice: 0
    angles:
      swinging_hip: [35, 63]
      planted_hip: {range: [-40, 25], firm: true, when: steps < 50}
    rules:
      - {name: crouch, when: steps <= 6, commands: {swinging_knee: [-1, 0]}}
      - {given: {gait: plant}, allow: {planted_knee: [10, 11, 12]}}
    next:
      plant: {may: swinging_hip > planted_hip, must: steps >= patience}
      fallen: {must: abs(pitch) > 1, end: true, bonus: -1}
rules:
  - forbid: {gait: spare}
reflexes:
  planted_hip: level * pitch
widen: {by: 0.2, steps: [0, 2000], at: 0}
on_empty: skip
