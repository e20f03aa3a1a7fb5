"""PettingZoo's games and teams, as Gymnasium envs with one agent each."""
