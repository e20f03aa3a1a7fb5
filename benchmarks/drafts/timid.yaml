# A wrong lesson, model-written: the swinging leg is told to stay behind, and straight.
format: 2
name: timid
env: maskteach/Walker-v0
signals:
  left_hip: degrees(obs[4])
  left_knee: degrees(obs[6] - 1)
  left_down: info["left_contact"]
  right_hip: degrees(obs[9])
  right_knee: degrees(obs[11] - 1)
  right_down: info["right_contact"]
actions: [gait, left_hip, left_knee, right_hip, right_knee]
selector: gait
roles: {swinging: right, planted: left}
mirror: {swap: ["4:9", "9:14"]}
joints:
  hip: {limits: [-46, 63], gain: 0.8, cap: 0.5}
  knee: {limits: [-92, -6], gain: 2.0, cap: 0.5}
phases:
  lift_leg:
    angles: {swinging_hip: [-20, 0], swinging_knee: [-25, -6], planted_hip: [-46, 25], planted_knee: [-70, -40]}
    next:
      plant_leg: {must: (planted_hip < -6 and swinging_hip > planted_hip) or steps >= 30}
  plant_leg:
    angles: {swinging_hip: [-15, 40], swinging_knee: [-70, -40], planted_hip: [-46, 25], planted_knee: [-45, -10]}
    next:
      switch_leg: {must: swinging_down or steps >= 20, swap_roles: true}
  switch_leg:
    angles: {swinging_hip: [-30, 35], swinging_knee: [-80, -50], planted_hip: [-15, 55], planted_knee: [-85, -50]}
    next:
      lift_leg: {must: steps >= 3}
