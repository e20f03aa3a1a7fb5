# Train with: maskteach train --config config.yaml
format: 1
env: maskteach/Robot-v0
env_kwargs: {robot: prepared.xml}
# sample_tasks: true           # vary mass, friction, strength, delay, sensor noise, pushes and the ground
# onboard: true                # act only by what the robot can sense
lesson: lesson.yaml            # beside this file; `none` trains without one
show: [phase, steps]
bins: 41
steps: 400_000                 # of the env, summed over all its copies
# timeout: 60                  # seconds until a reset or step that hangs is an error

# The rest suits most robots. docs/runs.md describes each key.
reward: {scale: auto}          # so the size of the env's rewards does not matter
envs: 64
actors: 2                      # processes that share those and collect rollouts; as many as you have cores
policy: {layers: [128, 128], layer_norm: true, spread: 0.25}
ppo:
  n_steps: 24
  batch_size: 384
  n_epochs: 3
  optimizer: soap
  learning_rate: 2e-3
  final_learning_rate: 1e-4
  gamma: 0.95
  gae_lambda: 0.8
  clip_range: 0.3
validation: {every: 100_000, episodes: 20}
