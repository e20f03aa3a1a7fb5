# MuJoCo's Swimmer under the swimmer-wave lesson.
format: 1
base: swimmer-untaught
lesson: swimmer-wave
show: [phase]
steps: 120_000
policy: {spread: 0.3}
