# What `maskteach init Pendulum-v1` writes, with twice the steps.
format: 1
env: "Pendulum-v1"
lesson: pendulum-spin
bins: 21
steps: 200_000
reward: {scale: auto}
envs: 16
policy: {layers: [64, 64], layer_norm: true, spread: 0.7, min_spread: 0.5}
ppo:
  n_steps: 64
  batch_size: 256
  n_epochs: 8
  optimizer: soap
  learning_rate: 3e-3
  final_learning_rate: 1e-4
  gamma: 0.98
  gae_lambda: 0.9
  ent_coef: 0.01
  coach: true
validation: {every: 20_000, episodes: 20}
