format: 1
env: Taxi-v4
lesson: taxi
steps: 60_000
envs: 16
ppo: {n_steps: 64, batch_size: 256, n_epochs: 10, learning_rate: 2e-3, gamma: 0.95, gae_lambda: 0.8, ent_coef: 0.01}
reward: {scale: 0.1}
validation: {every: 10_000, episodes: 100}
