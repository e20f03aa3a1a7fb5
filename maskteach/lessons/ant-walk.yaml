# Ant swings its legs in diagonal pairs. All above `phases` is what `maskteach init Ant-v5` writes.
format: 2
name: ant_walk
env: "Ant-v5"
config: ant-walk
signals:
  front_right_hip: info["front_right_hip"]
  front_right_ankle: info["front_right_ankle"]
  front_left_hip: info["front_left_hip"]
  front_left_ankle: info["front_left_ankle"]
  back_left_hip: info["back_left_hip"]
  back_left_ankle: info["back_left_ankle"]
  back_right_hip: info["back_right_hip"]
  back_right_ankle: info["back_right_ankle"]
  front_right_down: info["front_right_down"]
  front_left_down: info["front_left_down"]
  back_left_down: info["back_left_down"]
  back_right_down: info["back_right_down"]
  height: info["height"]       # of the trunk, in metres
  pitch: info["pitch"]         # degrees; leaning forward is positive
  tilt: info["tilt"]           # degrees from upright, whichever way
  speed: info["speed"]         # forward, in metres a second
actions: [front_right_hip, front_right_ankle, front_left_hip, front_left_ankle, back_left_hip,
          back_left_ankle, back_right_hip, back_right_ankle]
roles: {swinging: [front_right, back_left], planted: [front_left, back_right]}
mirror:                        # both sides learn the same step
  swap: ["5:7", "11:13", "7:9", "9:11", "19:21", "25:27", "21:23", "23:25"]
  flip: [2, 4, 5, 7, 9, 11, 14, 16, 18, 19, 21, 23, 25, front_right_hip, front_left_hip, back_left_hip,
         back_right_hip]
joints:                        # in degrees; `targets` are what the commands -1 and 1 ask for
  front_right_hip: {limits: [-30, 30], targets: [-60, 60]}
  front_right_ankle: {limits: [30, 70], targets: [10, 90]}
  front_left_hip: {limits: [-30, 30], targets: [-60, 60], opposite: true}
  front_left_ankle: {limits: [30, 70], targets: [10, 90]}
  back_left_hip: {limits: [-30, 30], targets: [-60, 60], opposite: true}
  back_left_ankle: {limits: [-70, -30], targets: [-90, -10], opposite: true}
  back_right_hip: {limits: [-30, 30], targets: [-60, 60]}
  back_right_ankle: {limits: [-70, -30], targets: [-90, -10], opposite: true}
end: tilt > 80                 # in training, an episode ends once it has toppled
phases:
  swing:
    angles: {swinging_hip: [0, 25], swinging_ankle: [30, 45], planted_hip: [-25, 0], planted_ankle: [50, 65]}
    goals: {swinging_down: false}
    next: {land: {must: seconds >= 0.1}}
  land:
    angles: {swinging_hip: [5, 30], swinging_ankle: [50, 65], planted_hip: [-30, -5], planted_ankle: [50, 65]}
    next: {swing: {must: seconds >= 0.1, swap_roles: true}}
