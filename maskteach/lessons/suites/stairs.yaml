# For a robot: eight stairs up and eight down, by the rise of each in metres.
format: 1
name: stairs
settings:
  stairs: [0.02, 0.04, 0.06, 0.08, 0.1, 0.12, 0.14]
seeds: {first: 3_500_000, count: 10}
