format: 1
base: walk
lesson: crouch
steps: 400_000
