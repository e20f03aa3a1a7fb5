# What `maskteach init maskteach/Paths-v0` writes.
format: 1
env: "maskteach/Paths-v0"
lesson: paths
steps: 250_000
reward: {scale: auto}
envs: 128
actors: 2
policy: {layers: [128, 128], layer_norm: true, spread: 0.5}
ppo:
  n_steps: 32
  batch_size: 512
  n_epochs: 3
  optimizer: soap
  learning_rate: 2e-3
  final_learning_rate: 1e-4
  gamma: 0.97
  gae_lambda: 0.8
  ent_coef: 0.01
validation: {every: 25_000, episodes: 40}
