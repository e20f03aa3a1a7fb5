# The walker under the blank lesson, from which the teaching window starts a new gait.
format: 1
base: walk
lesson: blank
steps: 400_000
