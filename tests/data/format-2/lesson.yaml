# Every key that format 2 added.
format: 2
name: format-2
env: maskteach/Walker-v0
advice: loose
signals:
  left_hip: degrees(obs[4])
  right_hip: degrees(obs[9])
  pitch: obs[0]
actions: [gait, left_hip, left_knee, right_hip, right_knee]
selector: gait
roles: {swinging: right, planted: left}
mirror: {swap: ["4:9", "9:14"]}
joints:
  hip: {limits: [-46, 63], gain: 0.8}
phases:
  lift:
    angles: {swinging_hip: {range: [30, 60], advice: strict}, planted_hip: [-10, 0]}
    commands: {swinging_knee: [-0.56, 0.26], planted_knee: {range: [0.5, 1], advice: true}}
    goals: {pitch: [0.1, 0.2]}
    next: {reach: {must: steps >= 3}}
  reach: {next: {plant: {must: true}}}
  plant: {next: {push: {may: true, must: steps >= 2}}}
  push: {next: {lift: {may: true, must: steps >= 2, swap_roles: true}}}
reflexes: {swinging_knee: 0.1 - pitch}
