# The walker's signals and joints, with no ranges yet. Angles are in degrees.
format: 2
name: blank
env: maskteach/Walker-v0
signals:
  left_hip: degrees(obs[4])                   # forward is positive
  left_knee: degrees(obs[6] - 1)              # 0 would be straight
  left_down: info["left_contact"]
  right_hip: degrees(obs[9])
  right_knee: degrees(obs[11] - 1)
  right_down: info["right_contact"]
actions: [gait, left_hip, left_knee, right_hip, right_knee]
selector: gait
roles: {swinging: right, planted: left}
mirror: {swap: ["4:9", "9:14"]}               # both legs learn the same step
joints:
  hip: {limits: [-46, 63], gain: 0.8}
  knee: {limits: [-92, -6], gain: 2}
phases:
  step:
    next:
      step: {must: swinging_down and steps >= 3 or steps >= 20, swap_roles: true}
