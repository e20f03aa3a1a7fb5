# maskteach train --config examples/doorkey/config.yaml
format: 1
env: minigrid:MiniGrid-DoorKey-6x6-v0
lesson: lesson.yaml
show: [has_key, has_opened]
steps: 30_000
envs: 32
policy: {layers: [64, 64], layer_norm: true}
ppo: {n_steps: 32, batch_size: 256, n_epochs: 4, optimizer: soap, learning_rate: 1e-3, gamma: 0.97, gae_lambda: 0.9, ent_coef: 0.01}
reward: {scale: 3}
validation: {every: 5_000, episodes: 20, sample: true}   # the view is partial, so a deterministic policy can go in circles
