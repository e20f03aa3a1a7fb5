# MuJoCo's Ant with no lesson: the best of the settings tried for that.
format: 1
env: Ant-v5
env_kwargs: {include_cfrc_ext_in_observation: false}
steps: 300_000
envs: 32
policy: {layers: [64, 64], critic_layers: [128, 128], layer_norm: true, spread: 0.2}
ppo: {n_steps: 32, batch_size: 256, n_epochs: 4, optimizer: soap, learning_rate: 2e-3, final_learning_rate: 3e-5, weight_decay: 0.1, gamma: 0.97, gae_lambda: 0.8, clip_range: 0.3}
reward: {scale: 0.05}
validation: {every: 25_000, episodes: 5}
