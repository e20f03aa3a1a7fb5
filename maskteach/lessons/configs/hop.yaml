format: 1
base: walk
lesson: hop
steps: 400_000
