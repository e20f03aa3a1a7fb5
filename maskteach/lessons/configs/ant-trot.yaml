# MuJoCo's Ant under the ant-trot lesson.
format: 1
base: ant-untaught
lesson: ant-trot
show: [phase, steps]
steps: 130_000
