# A first draft, model-written without trying it: angle ranges and transitions only.
format: 2
name: textbook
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
    angles: {swinging_hip: [20, 45], swinging_knee: [-70, -45], planted_hip: [-20, 10], planted_knee: [-25, -6]}
    next:
      plant_leg: {must: swinging_hip > 20 or steps >= 25}
  plant_leg:
    angles: {swinging_hip: [15, 35], swinging_knee: [-25, -6], planted_hip: [-30, -5], planted_knee: [-25, -6]}
    next:
      switch_leg: {must: swinging_down or steps >= 20, swap_roles: true}
  switch_leg:
    angles: {swinging_hip: [-25, 0], swinging_knee: [-55, -25], planted_hip: [5, 30], planted_knee: [-30, -6]}
    next:
      lift_leg: {must: steps >= 3}
