# A walk to order, for the shipped humanoid. All above `phases` is what `maskteach init tot` writes.
format: 2
name: tot_walk
env: "maskteach/Robot-v0"
config: tot-walk
signals:                       # obs[0:3] is gravity's direction, and obs[3:6] the gyroscope
  left_hip_pitch: degrees(obs[6])
  left_hip_roll: degrees(obs[7])
  left_hip_yaw: degrees(obs[8])
  left_knee: degrees(obs[9])
  left_ankle_pitch: degrees(obs[10])
  left_ankle_roll: degrees(obs[11])
  right_hip_pitch: degrees(obs[12])
  right_hip_roll: degrees(obs[13])
  right_hip_yaw: degrees(obs[14])
  right_knee: degrees(obs[15])
  right_ankle_pitch: degrees(obs[16])
  right_ankle_roll: degrees(obs[17])
  waist: info["waist"]
  left_shoulder_pitch: info["left_shoulder_pitch"]
  left_shoulder_roll: info["left_shoulder_roll"]
  left_elbow: info["left_elbow"]
  right_shoulder_pitch: info["right_shoulder_pitch"]
  right_shoulder_roll: info["right_shoulder_roll"]
  right_elbow: info["right_elbow"]
  left_down: info["left_down"]
  right_down: info["right_down"]
  height: info["height"]       # of the trunk, in metres
  pitch: info["pitch"]         # degrees; leaning forward is positive
  tilt: info["tilt"]           # degrees from upright, whichever way
  speed: info["speed"]         # forward, in metres a second
  sideways_speed: info["sideways_speed"] # to its left
  turn_speed: info["turn_speed"] # to its left, in radians a second
  wear: info["wear"]           # of joints at their stops and limits, slips, impacts and touches
actions: [left_hip_pitch, left_hip_roll, left_hip_yaw, left_knee, left_ankle_pitch, left_ankle_roll,
          right_hip_pitch, right_hip_roll, right_hip_yaw, right_knee, right_ankle_pitch, right_ankle_roll]
# These hold their stance, and cost the policy nothing, unless a phase names them.
held: [waist, left_shoulder_pitch, left_shoulder_roll, left_elbow, right_shoulder_pitch, right_shoulder_roll,
       right_elbow]
roles: {swinging: left, planted: right}
mirror:                        # both sides learn the same step
  swap: ["6:12", "12:18", "18:24", "24:30", "30:36", "36:42", "46:47", "47:48"]
  flip: [1, 3, 5, 7, 8, 11, 13, 14, 17, 19, 20, 23, 25, 26, 29, 31, 32, 35, 37, 38, 41, 43, left_hip_roll,
         left_hip_yaw, left_ankle_roll, right_hip_roll, right_hip_yaw, right_ankle_roll, waist,
         left_shoulder_roll, right_shoulder_roll, sideways, turn]
joints:                        # in degrees; `targets` are what the commands -1 and 1 ask for
  hip_pitch: {limits: [-115, 57], targets: [-64, 26]}
  left_hip_roll: {limits: [-29, 52], targets: [-25, 25]}
  left_hip_yaw: {limits: [-46, 46], targets: [-25, 25]}
  knee: {limits: [-3, 138], targets: [-2, 88]}
  ankle_pitch: {limits: [-63, 40], targets: [-63, 15]}
  left_ankle_roll: {limits: [-26, 26], targets: [-25, 25]}
  right_hip_roll: {limits: [-52, 29], targets: [-25, 25], opposite: true}
  right_hip_yaw: {limits: [-46, 46], targets: [-25, 25], opposite: true}
  right_ankle_roll: {limits: [-26, 26], targets: [-25, 25], opposite: true}
  waist: {limits: [-57, 57], targets: [-45, 45]}
  shoulder_pitch: {limits: [-172, 69], targets: [-45, 45]}
  left_shoulder_roll: {limits: [-17, 115], targets: [-17.2, 17.2], opposite: true}
  elbow: {limits: [-69, 92], targets: [-45, 45]}
  right_shoulder_roll: {limits: [-115, 17], targets: [-17.2, 17.2]}
orders:                        # drawn in training; set by agent.order() or evaluate --order
  forward: {range: [-0.35, 0.7]}
  sideways: {range: [-0.25, 0.25]}
  turn: {range: [-0.8, 0.8]}
reward: near(speed, forward, 0.35) * near(sideways_speed, sideways, 0.35) + 0.5 * near(turn_speed, turn, 0.5)
  - 0.02 * command_change - 0.0006 * tilt * tilt - wear + 0.5
phases:
  lift:
    angles: {swinging_hip_pitch: [-45, -20], swinging_knee: [55, 80], planted_knee: [20, 45]}
    goals: {swinging_down: false, planted_down: true}
    next: {land: {must: seconds >= 0.16}}
  land:
    angles: {swinging_hip_pitch: [-35, -10], swinging_knee: [20, 45], planted_knee: [20, 45]}
    goals: {planted_down: true}
    next: {lift: {must: seconds >= 0.16, swap_roles: true}}
