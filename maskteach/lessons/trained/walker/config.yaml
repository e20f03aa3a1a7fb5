format: 1
env: maskteach/Walker-v0
env_kwargs:
  frame_skip: 2
wrappers: []
bins: 21
lesson: lessons/000.yaml
mirror: true
show: [phase, steps]
tasks: []
sample_tasks: false
stages: []
steps: 250000
seed: 101
envs: 64
num_workers: 0
timeout:
threads: 1
normalize: true
policy:
  kind: taught
  layers: [64, 64]
  critic_layers: [128, 128]
  layer_norm: true
  spread: 0.6
  min_spread: 0.4
  ordered: [1, 2, 3, 4]
ppo:
  n_steps: 16
  batch_size: 256
  n_epochs: 3
  learning_rate: 0.003
  final_learning_rate: 3e-05
  warmup_steps: 0
  gamma: 0.97
  final_gamma: 0.995
  gae_lambda: 0.55
  clip_range: 0.3
  ent_coef: 0.0
  vf_coef: 0.5
  max_grad_norm: 0.5
  target_kl:
  optimizer: soap
  weight_decay: 0.3
reward:
  scale: 0.1
  fall_cost: 8.0
  final_fall_cost: 120.0
  effort_cost: 0.0
  final_effort_cost: 0.1
validation:
  every: 50000
  episodes: 20
  seed: 1000000
  stop_at:
  tolerance: 0.0
  playoff: 100
checkpoint_seconds: 5.0
tensorboard: false
