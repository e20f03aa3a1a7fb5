# Hardcore in three stages: small obstacles, middling ones, then Gymnasium's own course.
format: 1
env: maskteach/Walker-v0
env_kwargs: {frame_skip: 2, hardcore: true}
lesson: walker-hardcore
show: [phase, swinging_down, planted_down]
stages:
  - name: small
    tasks: [{obstacle_size: 0.15}, {obstacle_size: 0.3}]
    promote_at: 60
  - name: middling
    tasks: [{obstacle_size: 0.4}, {obstacle_size: 0.7}]
    promote_at: 20
  - name: hardcore
steps: 1_500_000
envs: 16
policy: {layers: [64, 64], spread: 0.3}
ppo:
  n_steps: 128
  batch_size: 512
  n_epochs: 8
  learning_rate: 7e-4
  final_learning_rate: 5e-5
  gamma: 0.99
  gae_lambda: 0.92
reward: {scale: 0.1, fall_cost: 20}
validation: {every: 150_000, episodes: 20}
