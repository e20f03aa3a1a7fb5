# Hardcore with advice, learned by SAC. It takes about 35 minutes.
format: 1
env: maskteach/Walker-v0
env_kwargs: {frame_skip: 2, hardcore: true}
lesson: walk-hardcore
show: [phase, steps]
steps: 2_800_000
envs: 32
learner: sac
policy: {layers: [128, 128], critic_layers: [256, 256]}
sac:
  optimizer: soap
  learning_rate: 2e-3
  final_learning_rate: 1e-4
  weight_decay: 0.03
  batch_size: 256
  updates: 0.0625
  actor_every: 2
  tau: 0.05
  pessimism: 0.3
  gamma: 0.98
  final_gamma: 0.99
  final_entropy: -1.5
reward: {fall_cost: 3, final_fall_cost: 50}
validation: {every: 400_000, episodes: 20, playoff: 100}
checkpoint_seconds: 60
