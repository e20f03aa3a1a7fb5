# The walker starts in the middle of a level course, so that it can go either way.
format: 1
base: walk
lesson: walk-to-order
tasks: [{start: 35, roughness: 0}]
steps: 600_000
ppo: {gae_lambda: 0.8, final_gamma: 0.98}
reward: {scale: auto, fall_cost: null, final_fall_cost: null, final_effort_cost: null}
validation: {every: 100_000, episodes: 10, playoff: 0}
