format: 1
base: walk
lesson: march
steps: 400_000
