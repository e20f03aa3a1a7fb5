format: 1
env: maskteach/Walker-v0
env_kwargs:
  frame_skip: 2
wrappers:
  - TimeLimit:
      max_episode_steps: 30
bins: 21
lesson: lessons/000.yaml
mirror: true
show: [phase, pitch]
tasks: []
sample_tasks: false
stages: []
steps: 256
seed: 3
envs: 2
num_workers: 0
timeout:
threads: 1
normalize: true
policy:
  kind: taught
  layers: [8]
  spread: 0.3
  ordered: [1, 2, 3, 4]
ppo:
  n_steps: 32
  batch_size: 32
  n_epochs: 2
  learning_rate: 0.01
  final_learning_rate: 0.001
  gamma: 0.99
  gae_lambda: 0.95
  clip_range: 0.2
  ent_coef: 0.0
  vf_coef: 0.5
  max_grad_norm: 0.5
  target_kl:
reward:
  scale: 0.1
  fall_cost: 10.0
validation:
  every: 128
  episodes: 2
  seed: 1000000
  stop_at:
checkpoint_seconds: 5.0
tensorboard: false
