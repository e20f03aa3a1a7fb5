format: 1
base: pup-flip
lesson: pup-jump
