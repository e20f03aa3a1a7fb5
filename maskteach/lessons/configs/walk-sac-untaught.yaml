# The walker with no lesson, learned by SAC: the baseline for walk-sac.
format: 1
base: walk-sac
lesson: none
mirror: false
show: []
