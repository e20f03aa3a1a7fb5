# Higher bumps than Gymnasium's: downhill, level and uphill.
format: 1
name: rough
settings:
  roughness: [1.5, 2, 3]
  slope: [-4, 0, 4]
seeds: {first: 3_100_000, count: 10}
