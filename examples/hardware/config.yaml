# The shipped quadruped's trot, for a world that differs from its file, on the sensors that a robot has.
base: pup-trot
sample_tasks: true
onboard: true
steps: 600_000
