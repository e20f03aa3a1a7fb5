env: Pendulum-v1
env_kwargs: {max_episode_steps: 10}
lesson: lesson.yaml
steps: 48
envs: 2
policy: {layers: [4], memory: 4}
ppo: {n_steps: 8, batch_size: 16, n_epochs: 2, learning_rate: 0.05}
sac: {learning_starts: 8, batch_size: 8, learning_rate: 0.05}
dqn: {learning_starts: 8, batch_size: 8, learning_rate: 0.05}
validation: {episodes: 1}
