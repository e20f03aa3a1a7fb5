# A walk for Walker2d: it keeps a foot on the ground. All above `phases` is what `maskteach init Walker2d-v5` writes.
format: 2
name: walker2d_walk
env: "Walker2d-v5"
config: walker2d-walk
signals:
  right_thigh: info["right_thigh"]
  right_leg: info["right_leg"]
  right_foot: info["right_foot"]
  left_thigh: info["left_thigh"]
  left_leg: info["left_leg"]
  left_foot: info["left_foot"]
  right_down: info["right_down"]
  left_down: info["left_down"]
  height: info["height"]       # of the trunk, in metres
  pitch: info["pitch"]         # degrees; leaning forward is positive
  tilt: info["tilt"]           # degrees from upright, whichever way
  speed: info["speed"]         # forward, in metres a second
actions: [right_thigh, right_leg, right_foot, left_thigh, left_leg, left_foot]
roles: {swinging: right, planted: left}
mirror:                        # both sides learn the same step
  swap: ["2:5", "5:8", "11:14", "14:17"]
joints:                        # in degrees; `targets` are what the commands -1 and 1 ask for
  thigh: {limits: [-150, 0], targets: [-100, 80]}
  leg: {limits: [-150, 0], targets: [-100, 80]}
  foot: {limits: [-45, 45], targets: [-90, 90]}
end: tilt > 80                 # in training, an episode ends once it has toppled
phases:
  lift:
    angles: {swinging_thigh: [-15, 0], swinging_leg: [-70, -45], planted_thigh: [-30, -10], planted_leg: [-20, 0]}
    goals: {swinging_down: false, planted_down: {range: true, advice: strict}}
    next: {plant: {must: seconds >= 0.15}}
  plant:
    angles: {swinging_thigh: [-15, 0], swinging_leg: [-20, 0], planted_thigh: [-50, -25], planted_leg: [-25, 0]}
    goals: {planted_down: {range: true, advice: strict}}
    next: {lift: {must: seconds >= 0.15, swap_roles: true}}
rules:                         # the env pays for speed, so without this it jogs
  - when: not (left_down or right_down)
    goals: {left_down: {range: true, advice: strict}, right_down: {range: true, advice: strict}}
