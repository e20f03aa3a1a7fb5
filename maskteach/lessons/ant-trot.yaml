# A trot for MuJoCo's Ant: diagonal legs move together. It needs the extra `mujoco`.
format: 2
name: ant_trot
env: Ant-v5
params:                                       # for `maskteach tune`
  stiffness: {value: 0.572, range: [0.1, 1]}
  damping: {value: 0.0509, range: [0, 0.1]}
  stride: {value: 13.3, range: [5, 30]}
  lifted: {value: 35.2, range: [25, 60]}
  down: {value: 56.9, range: [35, 75]}
  beat: {value: 2.68, range: [0.5, 5]}           # decisions in each phase
signals:                                      # a hip is positive forwards, and an ankle downwards
  front_left_hip: -degrees(obs[5])
  front_left_ankle: degrees(obs[6])
  back_left_hip: -degrees(obs[7])
  back_left_ankle: -degrees(obs[8])
  back_right_hip: degrees(obs[9])
  back_right_ankle: -degrees(obs[10])
  front_right_hip: degrees(obs[11])
  front_right_ankle: degrees(obs[12])
  front_left_hip_speed: -degrees(obs[19])
  front_left_ankle_speed: degrees(obs[20])
  back_left_hip_speed: -degrees(obs[21])
  back_left_ankle_speed: -degrees(obs[22])
  back_right_hip_speed: degrees(obs[23])
  back_right_ankle_speed: -degrees(obs[24])
  front_right_hip_speed: degrees(obs[25])
  front_right_ankle_speed: degrees(obs[26])
actions: [front_right_hip, front_right_ankle, front_left_hip, front_left_ankle,
          back_left_hip, back_left_ankle, back_right_hip, back_right_ankle]
roles: {swinging: [front_left, back_right], planted: [front_right, back_left]}
mirror:                                       # left for right, so whatever turns or moves sideways changes its sign
  swap: ["5:7", "11:13", "7:9", "9:11", "19:21", "25:27", "21:23", "23:25"]
  flip: [2, 4, 14, 16, 18, 5, 7, 9, 11, 19, 21, 23, 25, swinging_hip]
joints:
  hip: {limits: [-30, 30], gain: stiffness, damping: damping}
  ankle: {limits: [30, 70], gain: stiffness, damping: damping}
  front_left_hip: {limits: [-30, 30], gain: stiffness, damping: damping, sign: -1}
  back_left_hip: {limits: [-30, 30], gain: stiffness, damping: damping, sign: -1}
  back_left_ankle: {limits: [30, 70], gain: stiffness, damping: damping, sign: -1}
  back_right_ankle: {limits: [30, 70], gain: stiffness, damping: damping, sign: -1}
phases:
  swing:                                      # one pair forwards through the air, the other back on the ground
    angles:
      swinging_ankle: [lifted - 10, lifted + 10]
      planted_ankle: [down - 10, down + 10]
    next:
      land: {must: steps >= beat}
  land:
    angles:
      swinging_ankle: [down - 10, down + 10]
      planted_ankle: [down - 10, down + 10]
    next:
      swing: {must: steps >= beat, swap_roles: true}
rules:
  - angles: {swinging_hip: [stride - 15, stride + 15], planted_hip: [-stride - 15, 15 - stride]}
