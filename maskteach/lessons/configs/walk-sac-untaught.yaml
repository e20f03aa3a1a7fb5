# The walker with no lesson, learned by SAC: the baseline for walk-sac, with the best of the settings tried for it.
format: 1
base: walk-sac
lesson: none
mirror: false
show: []
steps: 60_000
sac: {optimizer: adam, weight_decay: 0, temperature: 0.05, updates: 0.25, learning_starts: 1000, gamma: 0.97, final_gamma: 0.985, tau: 0.04, pessimism: 1}
reward: {fall_cost: 2, final_fall_cost: 30, final_effort_cost: 0.15}
validation: {every: 10_000}
