format: 1
env: Taxi-v4
env_kwargs: {}
wrappers: []
bins: 21
lesson: lessons/000.yaml
task_only: false
teachers: []
mirror: false
show: [turns, last(move), since(move)]
history: []
onboard: false
tasks: []
sample_tasks: false
stages: []
retry: 0.0
steps: 128
seed: 0
envs: 2
actors: 0
num_workers: 0
timeout:
threads: 1
normalize: true
learner: ppo
policy:
  kind: taught
  layers: [4]
  critic_layers:
  layer_norm: false
  board: false
  spread: 0.3
  min_spread:
  memory: 64
  ordered: []
ppo:
  batch_size: 32
  learning_rate: 0.02
  final_learning_rate:
  warmup_steps: 0
  gamma: 0.99
  final_gamma:
  optimizer: adam
  weight_decay: 0.0
  n_steps: 16
  n_epochs: 2
  gae_lambda: 0.95
  clip_range: 0.2
  ent_coef: 0.0
  final_ent_coef:
  vf_coef: 0.5
  max_grad_norm: 0.5
  target_kl:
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
  scale: 1.0
  fall_cost:
  final_fall_cost:
  effort_cost: 0.0
  final_effort_cost:
validation:
  every: 20000
  episodes: 1
  seed: 1000000
  stop_at:
  tolerance: 10000.0
  playoff: 0
  sample: false
checkpoint_seconds: 5.0
tensorboard: false
