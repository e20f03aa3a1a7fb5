# Less grip than Gymnasium's, which is 1.
format: 1
name: slippery
settings:
  friction: [0.9, 0.75, 0.6, 0.4]
seeds: {first: 3_200_000, count: 10}
