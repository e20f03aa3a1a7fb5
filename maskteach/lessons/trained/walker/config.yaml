format: 1
env: maskteach/Walker-v0
env_kwargs:
  frame_skip: 2
wrappers: []
bins: 21
lesson: lessons/000.yaml
mirror: true
show: []
tasks: []
sample_tasks: false
stages: []
steps: 200000
seed: 1
envs: 16
num_workers: 0
timeout:
threads: 1
normalize: true
policy:
  kind: taught
  layers: [64, 64]
  spread: 0.15
  ordered: [1, 2, 3, 4]
ppo:
  n_steps: 64
  batch_size: 512
  n_epochs: 6
  learning_rate: 0.0001
  final_learning_rate: 1e-05
  gamma: 0.99
  gae_lambda: 0.95
  clip_range: 0.2
  ent_coef: 0.0
  vf_coef: 0.5
  max_grad_norm: 0.5
  target_kl:
reward:
  scale: 0.05
  fall_cost: 300.0
validation:
  every: 50000
  episodes: 20
  seed: 1000000
  stop_at:
checkpoint_seconds: 5.0
tensorboard: false
