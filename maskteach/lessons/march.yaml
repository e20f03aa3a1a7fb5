# A march: stand tall, and lift each knee high. Angles are in degrees, and heights in metres.
format: 2
name: march
env: maskteach/Walker-v0
signals:
  left_hip: degrees(obs[4])                   # forward is positive
  left_knee: degrees(obs[6] - 1)              # 0 would be straight
  left_down: info["left_contact"]
  right_hip: degrees(obs[9])
  right_knee: degrees(obs[11] - 1)
  right_down: info["right_contact"]
  left_knee_height: info["left_knee_height"]
  right_knee_height: info["right_knee_height"]
actions: [gait, left_hip, left_knee, right_hip, right_knee]
selector: gait
roles: {swinging: right, planted: left}
mirror: {swap: ["4:9", "9:14"]}               # both legs learn the same step
joints:
  hip: {limits: [-46, 63], gain: 0.8}
  knee: {limits: [-92, -6], gain: 2}
phases:
  lift:                                       # knee up, over a straight leg
    angles: {swinging_hip: [20, 60], swinging_knee: [-90, -60], planted_hip: [-20, 30], planted_knee: [-30, -10]}
    next:
      hold: {must: swinging_hip > 45 or steps >= 25}
  hold:
    angles: {swinging_hip: [50, 60], swinging_knee: [-90, -60], planted_hip: [-30, 20], planted_knee: [-30, -10]}
    goals: {swinging_knee_height: [1.6, 2]}
    next:
      plant: {must: steps >= 3}
  plant:                                      # reach for the ground
    angles: {swinging_hip: [10, 60], swinging_knee: [-50, -10], planted_hip: [-40, 10], planted_knee: [-40, -10]}
    next:
      lift: {must: swinging_down or steps >= 20, swap_roles: true}
