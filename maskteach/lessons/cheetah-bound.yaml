# A bound for HalfCheetah: gather the legs, and stretch. All above `phases` is what `maskteach init HalfCheetah-v5` writes.
format: 2
name: cheetah_bound
env: "HalfCheetah-v5"
config: cheetah-bound
signals:
  back_thigh: info["back_thigh"]
  back_shin: info["back_shin"]
  back_foot: info["back_foot"]
  front_thigh: info["front_thigh"]
  front_shin: info["front_shin"]
  front_foot: info["front_foot"]
  back_down: info["back_down"]
  front_down: info["front_down"]
  height: info["height"]       # of the trunk, in metres
  pitch: info["pitch"]         # degrees; leaning forward is positive
  tilt: info["tilt"]           # degrees from upright, whichever way
  speed: info["speed"]         # forward, in metres a second
actions: [back_thigh, back_shin, back_foot, front_thigh, front_shin, front_foot]
joints:                        # in degrees; `targets` are what the commands -1 and 1 ask for
  back_thigh: {limits: [-30, 60], targets: [-57, 57]}
  back_shin: {limits: [-45, 45], targets: [-57, 57]}
  back_foot: {limits: [-23, 45], targets: [-57, 57]}
  front_thigh: {limits: [-57, 40], targets: [-76, 76]}
  front_shin: {limits: [-69, 50], targets: [-57, 57]}
  front_foot: {limits: [-29, 29], targets: [-57, 57]}
end: tilt > 80                 # in training, an episode ends once it has toppled
phases:
  gather:
    angles: {back_thigh: [-30, -5], back_shin: [-30, 0], front_thigh: [5, 35], front_shin: [0, 30]}
    next: {stretch: {must: seconds >= 0.15}}
  stretch:
    angles: {back_thigh: [10, 40], back_shin: [0, 30], front_thigh: [-40, -10], front_shin: [-30, 0]}
    goals: {front_down: false}
    next: {gather: {must: seconds >= 0.15}}
