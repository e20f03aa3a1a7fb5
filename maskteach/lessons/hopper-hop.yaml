# Hopper lands, pushes off and flies. All above `phases` is what `maskteach init Hopper-v5` writes.
format: 2
name: hopper_hop
env: "Hopper-v5"
config: hopper-hop
signals:
  thigh: info["thigh"]
  leg: info["leg"]
  foot: info["foot"]
  foot_down: info["foot_down"]
  height: info["height"]       # of the trunk, in metres
  pitch: info["pitch"]         # degrees; leaning forward is positive
  tilt: info["tilt"]           # degrees from upright, whichever way
  speed: info["speed"]         # forward, in metres a second
actions: [thigh, leg, foot]
joints:                        # in degrees; `targets` are what the commands -1 and 1 ask for
  thigh: {limits: [-150, 0], targets: [-100, 80]}
  leg: {limits: [-150, 0], targets: [-100, 80]}
  foot: {limits: [-45, 45], targets: [-90, 90]}
end: tilt > 80                 # in training, an episode ends once it has toppled
phases:
  land:
    angles: {thigh: [-20, 0], leg: [-40, -15], foot: [5, 35]}
    goals: {foot_down: true}
    next: {push: {must: seconds >= 0.2}}
  push:
    angles: {thigh: [-20, 0], leg: [-15, 0], foot: [-40, -10]}
    next: {fly: {must: not foot_down or seconds >= 0.2}}
  fly:
    angles: {thigh: [-15, 0], leg: [-25, 0], foot: [-10, 20]}
    goals: {foot_down: false}
    next: {land: {must: (foot_down and seconds >= 0.1) or seconds >= 0.5}}
