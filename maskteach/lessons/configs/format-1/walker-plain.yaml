# The walker under the walker-plain lesson, which needs a wider search than `walker`.
format: 1
env: maskteach/Walker-v0
env_kwargs: {frame_skip: 2}
lesson: walker-plain
steps: 200_000
envs: 16
policy: {layers: [64, 64], spread: 0.3}
ppo:
  n_steps: 64
  batch_size: 256
  n_epochs: 10
  learning_rate: 1e-3
  final_learning_rate: 1e-4
  gamma: 0.98
  gae_lambda: 0.9
reward: {scale: 0.1, fall_cost: 10}       # in training only; scores are the env's own reward
validation: {every: 25_000, episodes: 20}
