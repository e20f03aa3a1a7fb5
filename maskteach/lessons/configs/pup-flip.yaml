# What `maskteach init pup --move` writes, and where its episodes end.
format: 1
env: maskteach/Robot-v0
env_kwargs:
  robot: pup
  ends_at: touch
  seconds: 5
  whole_range: true
lesson: pup-flip
show: [phase]
bins: 81
steps: 700_000
reward: {scale: auto}
envs: 64
actors: 2
policy: {layers: [128, 128], layer_norm: true, spread: 0.2}
ppo:
  n_steps: 24
  batch_size: 384
  n_epochs: 3
  optimizer: soap
  learning_rate: 1.4e-3
  final_learning_rate: 1e-4
  gamma: 0.97
  gae_lambda: 0.9
  clip_range: 0.3
  coach: true
validation: {every: 100_000, episodes: 20}
