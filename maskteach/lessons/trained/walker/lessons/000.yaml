# A plain walk. The angles, in degrees, are advice: the walker may leave them to keep its balance.
format: 2
name: walk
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
  lift:                                       # bring the swinging leg forward, knee bent
    angles: {swinging_hip: [10, 60], swinging_knee: [-90, -70], planted_hip: [-20, 40], planted_knee: [-70, -40]}
    next:
      plant: {must: swinging_hip > planted_hip + 30 or steps >= 25}
  plant:                                      # reach for the ground
    angles: {swinging_hip: [30, 60], swinging_knee: [-70, -30], planted_hip: [-30, 20], planted_knee: [-70, -30]}
    next:
      lift: {must: swinging_down or steps >= 20, swap_roles: true}
rules:                                        # a walk, and no jog: one foot stays on the ground
  - goals: {left_down or right_down: {range: true, advice: strict}}
