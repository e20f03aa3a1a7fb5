format: 1
env: Pendulum-v1
lesson: pendulum
steps: 40_000
envs: 8
policy: {spread: 0.5}
ppo: {n_steps: 128, batch_size: 128, n_epochs: 10, learning_rate: 2e-3, gamma: 0.95, gae_lambda: 0.9}
reward: {scale: 0.1}
validation: {every: 10_000, episodes: 50}
