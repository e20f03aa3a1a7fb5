# The default run: the walker under the walk lesson. Any format-2 walker lesson learns under these settings.
format: 1
env: maskteach/Walker-v0
env_kwargs: {frame_skip: 2}
lesson: walk
show: [phase, steps]
steps: 250_000
envs: 64
actors: 2
policy: {layers: [64, 64], critic_layers: [128, 128], layer_norm: true, spread: 0.6, min_spread: 0.4}
ppo:
  n_steps: 16
  batch_size: 256
  n_epochs: 3
  optimizer: soap
  learning_rate: 3e-3
  final_learning_rate: 3e-5
  weight_decay: 0.3
  gamma: 0.97
  final_gamma: 0.995
  gae_lambda: 0.55
  clip_range: 0.3
  coach: true
# A fall is cheap at first, or the walker learns to stand still. Scores are the env's own reward.
reward: {scale: 0.1, fall_cost: 8, final_fall_cost: 120, final_effort_cost: 0.1}
validation: {every: 50_000, episodes: 20, playoff: 100}
