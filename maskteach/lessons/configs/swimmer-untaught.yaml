# MuJoCo's Swimmer with no lesson: the best of the settings tried for that. A stroke pays late, so gamma is high.
format: 1
env: Swimmer-v5
steps: 300_000
envs: 8
policy: {layers: [64, 64], critic_layers: [128, 128], layer_norm: true, spread: 0.6}
ppo: {n_steps: 256, batch_size: 256, n_epochs: 4, optimizer: soap, learning_rate: 1e-3, final_learning_rate: 3e-5, weight_decay: 0.1, gamma: 0.9999, gae_lambda: 0.98, clip_range: 0.3}
reward: {scale: 0.02}
validation: {every: 25_000, episodes: 3}
