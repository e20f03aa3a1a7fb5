format: 1
base: pup-flip
lesson: pup-up
env_kwargs: {robot: pup, seconds: 5, whole_range: true, ends_at: never, start: {tilt: [80, 180]}}
