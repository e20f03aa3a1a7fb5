format: 1
env: LunarLander-v3
lesson: lunar-lander
steps: 100_000
envs: 16
ppo: {n_steps: 128, batch_size: 256, n_epochs: 10, learning_rate: 1e-3, gamma: 0.995, gae_lambda: 0.95, ent_coef: 0.01}
reward: {scale: 0.05}
validation: {every: 20_000, episodes: 20}
