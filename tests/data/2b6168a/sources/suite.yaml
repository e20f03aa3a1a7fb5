format: 1
name: short
seeds: [5]
success_return: -1000
