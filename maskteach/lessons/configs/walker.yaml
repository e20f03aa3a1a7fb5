# The default run: the walker under the walker lesson.
# That lesson starts near a good gait, so these settings stray little and make a fall dear:
# discounting favours speed, and a policy that learns fast buys speed with falls.
format: 1
env: maskteach/Walker-v0
env_kwargs: {frame_skip: 2}
lesson: walker
steps: 100_000
envs: 16
policy: {layers: [64, 64], spread: 0.2}
ppo:
  n_steps: 64
  batch_size: 512
  n_epochs: 6
  learning_rate: 2.5e-4
  final_learning_rate: 1e-5
  gamma: 0.99
  gae_lambda: 0.95
reward: {scale: 0.1, fall_cost: 70}       # in training only; scores are the env's own reward
validation: {every: 50_000, episodes: 20}
