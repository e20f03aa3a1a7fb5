"""A legged robot from its MJCF or URDF file, as an env. Importing this registers it; making it needs MuJoCo."""

import gymnasium as gym

__all__ = ["ROBOT_ID"]

ROBOT_ID = "maskteach/Robot-v0"

# It keeps its own time limit, so `gym.make` need add no wrapper, and many can be stepped in one call.
gym.register(ROBOT_ID, "maskteach.robots.env:Robot", order_enforce=False, disable_env_checker=True)
