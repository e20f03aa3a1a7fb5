format: 1
base: pup-trot
lesson: pup-gaits
steps: 1_200_000
validation: {every: 300_000}
