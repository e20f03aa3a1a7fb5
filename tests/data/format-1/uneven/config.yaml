format: 1
env: TeachingUneven-v0
env_kwargs: {}
wrappers: []
bins: 21
lesson:
mirror: false
show: []
tasks: []
sample_tasks: false
stages: []
steps: 32
seed: 0
envs: 1
num_workers: 0
timeout:
threads: 1
normalize: true
policy:
  kind: taught
  layers: [2]
  spread: 0.3
  ordered: [41]
ppo:
  n_steps: 16
  batch_size: 16
  n_epochs: 2
  learning_rate: 0.05
  final_learning_rate:
  warmup_steps: 0
  gamma: 0.99
  gae_lambda: 0.95
  clip_range: 0.2
  ent_coef: 0.0
  vf_coef: 0.5
  max_grad_norm: 0.5
  target_kl:
reward:
  scale: 1.0
  fall_cost:
  effort_cost: 0.0
validation:
  every: 20000
  episodes: 1
  seed: 1000000
  stop_at:
  tolerance: 0.0
checkpoint_seconds: 5.0
tensorboard: false
