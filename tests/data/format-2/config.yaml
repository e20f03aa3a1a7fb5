format: 1
base: walk
lesson: lesson.yaml
steps: 256
envs: 2
policy: {layers: [8], critic_layers: [12]}
ppo: {n_steps: 32, batch_size: 32, n_epochs: 2, learning_rate: 0.05, final_learning_rate: 0.01}
validation: {episodes: 1, playoff: 2}
