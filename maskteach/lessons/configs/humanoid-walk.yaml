# What `maskteach init Humanoid-v5` writes.
format: 1
env: "Humanoid-v5"
env_kwargs:
  include_cinert_in_observation: false
  include_cvel_in_observation: false
  include_qfrc_actuator_in_observation: false
  include_cfrc_ext_in_observation: false
wrappers: [Body]
lesson: humanoid-walk
show: [phase, steps, swinging_down, planted_down]
bins: 41
steps: 2_700_000
reward: {scale: auto}
envs: 48
actors: 2
policy: {layers: [128, 128], critic_layers: [128, 128], layer_norm: true, spread: 0.35, min_spread: 0.2}
ppo:
  n_steps: 64
  batch_size: 512
  n_epochs: 4
  optimizer: soap
  learning_rate: 1.3e-3
  final_learning_rate: 1e-4
  weight_decay: 0.2
  gamma: 0.98
  final_gamma: 0.99
  gae_lambda: 0.9
  clip_range: 0.3
  coach: true
validation: {every: 337_500, episodes: 5, playoff: 15}
