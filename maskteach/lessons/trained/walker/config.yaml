format: 1
env: maskteach/Walker-v0
env_kwargs:
  frame_skip: 2
wrappers: []
bins: 21
lesson: lessons/000.yaml
task_only: false
teachers: []
mirror: true
show: [phase, steps]
history: []
numbers_only: false
onboard: false
tasks: []
sample_tasks: false
curriculum: false
stages: []
retry: 0.0
steps: 250000
seed: 101
envs: 64
actors: 1
num_workers: 0
timeout:
threads: 1
normalize: true
learner: ppo
policy:
  kind: taught
  layers: [64, 64]
  critic_layers: [128, 128]
  layer_norm: true
  board: false
  spread: 0.6
  min_spread: 0.4
  memory: 64
  ordered: [1, 2, 3, 4]
ppo:
  batch_size: 256
  learning_rate: 0.003
  final_learning_rate: 3.0e-05
  warmup_steps: 0
  gamma: 0.97
  final_gamma: 0.995
  optimizer: soap
  weight_decay: 0.3
  n_steps: 16
  n_epochs: 3
  gae_lambda: 0.55
  clip_range: 0.3
  ent_coef: 0.0
  final_ent_coef:
  vf_coef: 0.5
  max_grad_norm: 0.5
  target_kl:
  coach: true
sac:
  batch_size: 128
  learning_rate: 0.001
  final_learning_rate:
  warmup_steps: 0
  gamma: 0.98
  final_gamma:
  optimizer: adam
  weight_decay: 0.0
  buffer_size: 1000000
  learning_starts: 1000
  updates: 0.5
  n_steps: 3
  tau: 0.02
  actor_every: 2
  temperature: 0.05
  entropy: -1.0
  final_entropy:
  pessimism: 1.0
dqn:
  batch_size: 128
  learning_rate: 0.001
  final_learning_rate:
  warmup_steps: 0
  gamma: 0.99
  final_gamma:
  optimizer: adam
  weight_decay: 0.0
  buffer_size: 1000000
  learning_starts: 1000
  updates: 0.25
  n_steps: 3
  tau: 0.02
  exploration_fraction: 0.3
  exploration_final_eps: 0.05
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
  sample: false
checkpoint_seconds: 5.0
tensorboard: false
