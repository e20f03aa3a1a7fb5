# DoorKey with no lesson: the best of the settings tried for that.
format: 1
env: minigrid:MiniGrid-DoorKey-6x6-v0
steps: 120_000
envs: 32
policy: {layers: [64, 64]}
ppo: {n_steps: 64, batch_size: 256, n_epochs: 4, learning_rate: 1e-3, gamma: 0.99, gae_lambda: 0.95, ent_coef: 0.01}
reward: {scale: 3}
validation: {every: 5_000, episodes: 20, sample: true}
