format: 2                                     # A pendulum that spins as fast as it is told, either way.
config: pendulum-spin
actions: [torque]
orders: {spin: {range: [-7, 7]}}
reward: near(obs[2], spin, 3)
