format: 1
env: "metaworld:Meta-World/MT1"
env_kwargs:                    # passed to gymnasium.make
  env_name: "pick-place-v3"
  seed: 1
  max_episode_steps: 150
  disable_env_checker: true
wrappers: []                   # such as [{ActionRepeat: {repeat: 4}}], or module:Name
lesson: lesson.yaml            # beside this file; `none` trains without one
bins: 21                       # choices for each continuous action
steps: 100_000                 # of the env, summed over all its copies
# timeout: 60                  # seconds until a reset or step that hangs is an error

# The rest suits most small envs. docs/runs.md describes each key.
reward: {scale: auto}          # so the size of the env's rewards does not matter
envs: 16
# actors: 2                    # processes that share those, which pays unless the env is very quick
policy: {layers: [64, 64], layer_norm: true, spread: 0.7, min_spread: 0.5}
ppo:
  n_steps: 64
  batch_size: 256
  n_epochs: 8
  optimizer: soap
  learning_rate: 3e-3
  final_learning_rate: 1e-4
  gamma: 0.98
  gae_lambda: 0.9
  ent_coef: 0.01
  coach: true                  # a lesson that works is trained gently, and wrong ranges give way
validation: {every: 20_000, episodes: 20}
