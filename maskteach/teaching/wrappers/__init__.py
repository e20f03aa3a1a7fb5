"""Taught envs. Other packages import `teach`, `env`, `vec_env` and `shaping`; only `vec_env` loads torch."""
