# The walker under the walk lesson, learned by SAC, in a third of the steps that PPO takes.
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
  updates: 0.5
  optimizer: soap
  weight_decay: 0.03
  temperature: 0.02
  learning_starts: 500
  learning_rate: 2e-3
  final_learning_rate: 1e-4
  gamma: 0.96
  final_gamma: 0.98
  tau: 0.05
  entropy: -0.3
# A fall is cheap at first, or the walker learns to stand still. Scores are the env's own reward.
reward: {fall_cost: 5, final_fall_cost: 40, final_effort_cost: 0.2}
validation: {every: 10_000, episodes: 10, playoff: 50}
