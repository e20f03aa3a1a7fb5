# Hardcore in two stages: obstacles of mixed sizes, then Gymnasium's own course. About 25 minutes.
format: 1
env: maskteach/Walker-v0
env_kwargs: {frame_skip: 2, hardcore: true}
lesson: walker-hardcore
show: [phase, swinging_down, planted_down, near, middle, sag]
stages:
  - name: mixed
    tasks: [{obstacle_size: 0.3}, {obstacle_size: 0.6}, {}]
    promote_at: 60
  - name: hardcore
steps: 5_000_000
envs: 64
policy: {layers: [128, 128], spread: 0.45}
ppo:
  n_steps: 64
  batch_size: 512
  n_epochs: 5
  learning_rate: 7e-4
  final_learning_rate: 2e-5
  gamma: 0.985
  gae_lambda: 0.9
reward: {scale: 0.1, fall_cost: 15}
validation: {every: 1_000_000, episodes: 100}
