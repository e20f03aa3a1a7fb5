format: 1
base: pup-flip
lesson: pup-jump
ppo: {learning_rate: 2e-3}
