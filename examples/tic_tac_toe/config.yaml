# maskteach train --config examples/tic_tac_toe/config.yaml
format: 1
env: tic_tac_toe:TicTacToe-v0                 # tic_tac_toe.py, beside this file
lesson: lesson.yaml
steps: 20_000
envs: 32
policy: {layers: [64, 64], layer_norm: true}
ppo: {n_steps: 16, batch_size: 128, n_epochs: 4, optimizer: soap, learning_rate: 2e-3, final_learning_rate: 1e-4, gae_lambda: 0.8, ent_coef: 0.01}
validation: {every: 4_000, episodes: 200}
