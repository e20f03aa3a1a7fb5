# Hopping on both legs together. Angles are in degrees, and heights in metres.
format: 2
name: hop
env: maskteach/Walker-v0
signals:
  left_hip: degrees(obs[4])                   # forward is positive
  left_knee: degrees(obs[6] - 1)              # 0 would be straight
  left_down: info["left_contact"]
  right_hip: degrees(obs[9])
  right_knee: degrees(obs[11] - 1)
  right_down: info["right_contact"]
  hips_apart: left_hip - right_hip
  clearance: min(info["left_foot_y"], info["right_foot_y"])
  airborne: not (left_down or right_down)
actions: [gait, left_hip, left_knee, right_hip, right_knee]
selector: gait
joints:
  left_hip: {limits: [-46, 63], gain: 0.8}
  right_hip: {limits: [-46, 63], gain: 0.8}
  left_knee: {limits: [-92, -6], gain: 2}
  right_knee: {limits: [-92, -6], gain: 2}
phases:
  bend:                                       # land, and sink
    angles: {left_hip: [10, 60], right_hip: [10, 60], left_knee: [-90, -50], right_knee: [-90, -50]}
    next:
      push: {must: left_knee + right_knee < -130 or steps >= 8}
  push:                                       # straighten both legs
    angles: {left_hip: [-30, 30], right_hip: [-30, 30], left_knee: [-40, -10], right_knee: [-40, -10]}
    next:
      fly: {must: (airborne and steps >= 3) or steps >= 10}
  fly:                                        # bring the feet forward
    angles: {left_hip: [10, 60], right_hip: [10, 60], left_knee: [-70, -30], right_knee: [-70, -30]}
    goals: {clearance: [0.2, 0.4]}
    next:
      bend: {must: not airborne and steps >= 3}
rules:                                        # in every phase
  - goals: {hips_apart: {range: [-10, 10], advice: strict}}
