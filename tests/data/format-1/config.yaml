format: 1
env: maskteach/Walker-v0
env_kwargs: {frame_skip: 2}
wrappers: [{TimeLimit: {max_episode_steps: 30}}]
lesson: lesson.yaml
show: [phase, pitch]
steps: 256
seed: 3
envs: 2
policy: {layers: [8], spread: 0.3}
ppo: {n_steps: 32, batch_size: 32, n_epochs: 2, learning_rate: 1e-2, final_learning_rate: 1e-3}
reward: {scale: 0.1, fall_cost: 10}
validation: {every: 128, episodes: 2}
