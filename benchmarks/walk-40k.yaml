# The best settings found for walk in 40,000 steps.
format: 1
base: walk-sac
steps: 40_000
envs: 4
sac:
  optimizer: soap
  updates: 0.5
  learning_starts: 200
  learning_rate: 3e-3
  weight_decay: 0.1
  gamma: 0.93
  final_gamma: 0.985
  n_steps: 4
  temperature: 0.1
  entropy: -0.7
  pessimism: 0.5
reward: {fall_cost: 2, final_fall_cost: 25, final_effort_cost: 0.1}
validation: {every: 40_000, episodes: 2, playoff: 0}
