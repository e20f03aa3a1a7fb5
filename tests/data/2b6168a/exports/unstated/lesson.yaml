# No `format:`, which this release read as format 1.
env: maskteach/Walker-v0
signals:
  pitch: obs[0]
  left_hip: degrees(obs[4])
  right_hip: degrees(obs[9])
actions: [gait, left_hip, left_knee, right_hip, right_knee]
selector: gait
roles: {swinging: right, planted: left}
mirror: {swap: ["4:9", "9:14"]}
joints:
  hip: {limits: [-46, 63], gain: 0.8}
phases:
  lift:
    angles: {swinging_hip: [20, 60]}
    commands: {planted_knee: [-0.26, 0.26]}
    next: {plant: {may: steps > 3, must: steps >= 8}}
  plant:
    commands: {swinging_knee: [0.02, 0.04]}
    next: {lift: {must: steps >= 5, swap_roles: true}}
reflexes: {planted_hip: 2 * pitch, planted_knee: pitch}
