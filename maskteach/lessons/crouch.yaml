# A crouching walk: knees bent, hips low. Angles are in degrees, and heights in metres.
format: 2
name: crouch
env: maskteach/Walker-v0
signals:
  left_hip: degrees(obs[4])                   # forward is positive
  left_knee: degrees(obs[6] - 1)              # 0 would be straight
  left_down: info["left_contact"]
  right_hip: degrees(obs[9])
  right_knee: degrees(obs[11] - 1)
  right_down: info["right_contact"]
  hip_height: info["hip_height"]
actions: [gait, left_hip, left_knee, right_hip, right_knee]
selector: gait
roles: {swinging: right, planted: left}
mirror: {swap: ["4:9", "9:14"]}               # both legs learn the same step
joints:
  hip: {limits: [-46, 63], gain: 0.8}
  knee: {limits: [-92, -6], gain: 2}
phases:
  lift:                                       # bring the swinging leg forward
    angles: {swinging_hip: [10, 60], swinging_knee: [-90, -70], planted_hip: [-10, 60], planted_knee: [-90, -70]}
    next:
      plant: {must: swinging_hip > planted_hip + 30 or steps >= 25}
  plant:                                      # reach for the ground
    angles: {swinging_hip: [40, 60], swinging_knee: [-90, -60], planted_hip: [-30, 30], planted_knee: [-90, -60]}
    next:
      lift: {must: swinging_down or steps >= 20, swap_roles: true}
rules:                                        # in every phase
  - goals: {hip_height: {range: [1.3, 1.6], advice: strict}}
