# The walker under the walker lesson.
# That lesson starts near a good gait, so these settings stray little. Discounting favours speed,
# which the score does not pay for, so falls and effort cost more in training than the env charges.
format: 1
env: maskteach/Walker-v0
env_kwargs: {frame_skip: 2}
lesson: walker
steps: 100_000
envs: 32
policy: {layers: [64, 64], spread: 0.13}
ppo:
  n_steps: 32
  batch_size: 512
  n_epochs: 6
  learning_rate: 5e-4
  final_learning_rate: 1e-5
  warmup_steps: 120_000
  gamma: 0.985
  gae_lambda: 0.92
  ent_coef: -0.002                        # below 0, it narrows the spread
reward: {scale: 0.1, fall_cost: 70, effort_cost: 0.2}       # scores are the env's own reward
validation: {every: 50_000, episodes: 20, tolerance: 3}
