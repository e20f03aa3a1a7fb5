# Level ground, from perfectly smooth to the bumps of Gymnasium's walker.
format: 1
name: flat
settings:
  roughness: [0, 0.5, 1]
seeds: {first: 3_000_000, count: 10}
