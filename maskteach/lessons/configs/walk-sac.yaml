# The walker under the walk lesson, learned by SAC. Any format-2 walker lesson learns under these settings.
format: 1
env: maskteach/Walker-v0
env_kwargs: {frame_skip: 2}
lesson: walk
show: [phase, steps]
steps: 80_000
envs: 16
learner: sac
policy: {layers: [64, 64], critic_layers: [128, 128]}
sac:
  learning_rate: 1e-3
  updates: 0.25
  gamma: 0.98
reward: {scale: 1, fall_cost: 10}
validation: {every: 20_000, episodes: 10}
