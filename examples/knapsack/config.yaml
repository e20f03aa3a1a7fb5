# Train with: maskteach train --config config.yaml
format: 1
env: "knapsack:Knapsack-v0"
env_kwargs: {max_episode_steps: 50000} # passed to gymnasium.make
wrappers: []                   # such as [{ActionRepeat: {repeat: 4}}], or module:Name
lesson: lesson.yaml            # beside this file; `none` trains without one
steps: 200_000                 # of the env, summed over all its copies
# timeout: 60                  # seconds until a reset or step that hangs is an error

# The rest suits most problems of choice. docs/runs.md describes each key.
reward: {scale: auto}          # so the size of the env's rewards does not matter
envs: 128
actors: 2                      # processes that share those and collect rollouts; as many as you have cores
policy: {layers: [64, 64], layer_norm: true}
ppo:
  n_steps: 50
  batch_size: 1024
  n_epochs: 4
  optimizer: soap
  learning_rate: 4e-3
  final_learning_rate: 1e-4
  gamma: 1
  gae_lambda: 0.9
  ent_coef: 0
validation: {every: 50_000, episodes: 100}
