# What `maskteach init Walker2d-v5` writes.
format: 1
env: "Walker2d-v5"
wrappers: [Body]
lesson: walker2d-walk
show: [phase, steps, swinging_down, planted_down]
bins: 41
steps: 600_000
reward: {scale: auto}
envs: 16
actors: 2
policy: {layers: [64, 64], critic_layers: [128, 128], layer_norm: true, spread: 0.35, min_spread: 0.2}
ppo:
  n_steps: 32
  batch_size: 256
  n_epochs: 4
  optimizer: soap
  learning_rate: 2.2e-3
  final_learning_rate: 1e-4
  weight_decay: 0.2
  gamma: 0.98
  final_gamma: 0.99
  gae_lambda: 0.9
  clip_range: 0.3
  coach: true
validation: {every: 75_000, episodes: 5, playoff: 15}
