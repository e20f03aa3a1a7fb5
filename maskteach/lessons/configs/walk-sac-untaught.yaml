# The walker with no lesson, learned by SAC: the baseline for walk-sac, whose settings did best of those tried for it.
format: 1
base: walk-sac
lesson: none
mirror: false
show: []
