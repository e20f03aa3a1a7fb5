# A walk for Humanoid. All above `phases` is what `maskteach init Humanoid-v5` writes.
format: 2
name: humanoid_walk
env: "Humanoid-v5"
config: humanoid-walk
signals:
  abdomen_y: info["abdomen_y"]
  abdomen_z: info["abdomen_z"]
  abdomen_x: info["abdomen_x"]
  right_hip_x: info["right_hip_x"]
  right_hip_z: info["right_hip_z"]
  right_hip_y: info["right_hip_y"]
  right_knee: info["right_knee"]
  left_hip_x: info["left_hip_x"]
  left_hip_z: info["left_hip_z"]
  left_hip_y: info["left_hip_y"]
  left_knee: info["left_knee"]
  right_shoulder1: info["right_shoulder1"]
  right_shoulder2: info["right_shoulder2"]
  right_elbow: info["right_elbow"]
  left_shoulder1: info["left_shoulder1"]
  left_shoulder2: info["left_shoulder2"]
  left_elbow: info["left_elbow"]
  right_down: info["right_down"]
  left_down: info["left_down"]
  height: info["height"]       # of the trunk, in metres
  pitch: info["pitch"]         # degrees; leaning forward is positive
  tilt: info["tilt"]           # degrees from upright, whichever way
  speed: info["speed"]         # forward, in metres a second
actions: [abdomen_y, abdomen_z, abdomen_x, right_hip_x, right_hip_z, right_hip_y, right_knee, left_hip_x,
          left_hip_z, left_hip_y, left_knee, right_shoulder1, right_shoulder2, right_elbow, left_shoulder1,
          left_shoulder2, left_elbow]
roles: {swinging: right, planted: left}
mirror:                        # both sides learn the same step
  swap: ["8:12", "12:16", "16:19", "19:22", "31:35", "35:39", "39:42", "42:45"]
  flip: [2, 4, 5, 7, 16, 17, 19, 20, 23, 25, 27, 28, 30, 39, 40, 42, 43, abdomen_z, abdomen_x,
         right_shoulder1, right_shoulder2, left_shoulder1, left_shoulder2]
joints:                        # in degrees; `targets` are what the commands -1 and 1 ask for
  abdomen_y: {limits: [-75, 30], targets: [-90, 90]}
  abdomen_z: {limits: [-45, 45], targets: [-90, 90]}
  abdomen_x: {limits: [-35, 35], targets: [-70, 70]}
  hip_x: {limits: [-25, 5], targets: [-30, 30]}
  hip_z: {limits: [-60, 35], targets: [-90, 90]}
  hip_y: {limits: [-110, 20], targets: [-90, 90]}
  knee: {limits: [-160, -2], targets: [-102, 78]}
  right_shoulder1: {limits: [-85, 60], targets: [-90, 90]}
  right_shoulder2: {limits: [-85, 60], targets: [-90, 90]}
  elbow: {limits: [-90, 50], targets: [-90, 90]}
  left_shoulder1: {limits: [-60, 85], targets: [-90, 90], opposite: true}
  left_shoulder2: {limits: [-60, 85], targets: [-90, 90], opposite: true}
end: tilt > 80                 # in training, an episode ends once it has toppled
phases:
  lift:
    angles: {swinging_hip_y: [-45, -20], swinging_knee: [-75, -45], planted_hip_y: [-15, 5], planted_knee: [-25, -5]}
    goals: {swinging_down: false, planted_down: true}
    next: {plant: {must: seconds >= 0.2}}
  plant:
    angles: {swinging_hip_y: [-35, -15], swinging_knee: [-25, -5], planted_hip_y: [-5, 15], planted_knee: [-25, -5]}
    goals: {planted_down: true}
    next: {lift: {must: seconds >= 0.2, swap_roles: true}}
