"""Teachers around a Gymnasium Env or an SB3 VecEnv."""
