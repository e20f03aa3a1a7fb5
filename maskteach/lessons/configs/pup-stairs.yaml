# What `maskteach init pup --stairs` writes.
format: 1
env: maskteach/Robot-v0
env_kwargs:
  robot: pup
  seconds: 16
  whole_range: true
  sees_ground: true
tasks: [{stairs: 0.01}, {stairs: 0.03}, {stairs: 0.04}, {stairs: 0.06}, {stairs: 0.07}, {stairs: 0.09}]
curriculum: true
lesson: pup-stairs
show: [phase, steps]
bins: 81
steps: 1_200_000
reward: {scale: auto}
envs: 64
actors: 2
policy: {layers: [128, 128], layer_norm: true, spread: 0.2}
ppo:
  n_steps: 24
  batch_size: 384
  n_epochs: 3
  optimizer: soap
  learning_rate: 7e-4
  final_learning_rate: 1e-4
  gamma: 0.97
  gae_lambda: 0.9
  clip_range: 0.3
validation: {every: 300_000, episodes: 20}
