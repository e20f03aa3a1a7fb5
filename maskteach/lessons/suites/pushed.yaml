# A shove every 1 to 3 seconds, with whole and with weakened motors.
format: 1
name: pushed
settings:
  push: [0.5, 1, 2]
  motor_strength: [1, 0.8]
seeds: {first: 3_300_000, count: 10}
