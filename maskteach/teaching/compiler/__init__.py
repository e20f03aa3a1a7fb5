"""From a lesson to Python functions, made once for all envs."""
