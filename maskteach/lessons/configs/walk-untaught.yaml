# The walker with no lesson, on the network and schedules of walk: the best of the settings tried for that.
format: 1
base: walk
lesson: none
show: []
