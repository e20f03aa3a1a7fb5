# Hardcore's obstacles, by kind and size. The last setting is BipedalWalkerHardcore's course.
format: 1
name: hardcore
settings:
  obstacles: [[stump], [stairs], [pit], [stump, stairs, pit]]
  obstacle_size: [0.25, 0.5, 1]
seeds: {first: 3_400_000, count: 10}
endings: [obstacle]                 # count what the walker fell at, or stood before
