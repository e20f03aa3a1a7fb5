# A wave for MuJoCo's Swimmer: each bend starts at the neck, and runs to the tail. It needs the extra `mujoco`.
format: 2
name: swimmer_wave
env: Swimmer-v5
params:                                       # for `maskteach tune`
  push: {value: 0.53, range: [0, 1]}           # the weakest command that a phase allows
  tail_push: {value: 0.709, range: [0, 1]}
  follow: {value: -47, range: [-70, 70]}        # the neck's angle at which the tail follows it
  turn: {value: 14, range: [-70, 70]}          # the tail's angle at which the neck turns back
signals:
  neck: degrees(obs[1])
  tail: degrees(obs[2])
actions: [neck, tail]
phases:
  neck_left:
    commands: {neck: [push, 1], tail: [-1, -tail_push]}
    next:
      tail_left: {must: neck > follow}
  tail_left:
    commands: {neck: [push, 1], tail: [tail_push, 1]}
    next:
      neck_right: {must: tail > turn}
  neck_right:
    commands: {neck: [-1, -push], tail: [tail_push, 1]}
    next:
      tail_right: {must: neck < -follow}
  tail_right:
    commands: {neck: [-1, -push], tail: [-1, -tail_push]}
    next:
      neck_left: {must: tail < -turn}
