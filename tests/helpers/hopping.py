"""An env whose scores can be worked out by hand: ten steps, and a point for each hop."""

from pathlib import Path
from typing import ClassVar

import gymnasium as gym
import numpy as np


class Hopping(gym.Env):
    metadata: ClassVar = {"render_modes": [], "episode_metrics": {"slips": "sum", "hops": "mean"}}
    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self):
        self.pay = 1

    def sample_tasks(self, count):
        return [{}] * count

    def reset_task(self, task):
        self.pay = task.get("pay", 1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = self.hops = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        self.hops += int(action)
        info = {"slips": self.steps - self.hops, "hops": self.hops}
        return np.array([self.steps / 10], np.float32), self.pay * int(action), self.steps == 10, False, info


gym.register("Hopping-v0", Hopping)

CONFIG = """\
env: Hopping-v0
lesson: hop.yaml
steps: 120
envs: 2
ppo: {n_steps: 20, batch_size: 40, n_epochs: 1}
validation: {episodes: 2}
"""


def write_lesson(path: Path, move: str) -> None:
    path.write_text(
        "format: 1\nenv: Hopping-v0\nactions: [{move: [slip, hop]}]\nstart: go\n"
        f"phases:\n  go:\n    allow: {{move: [{move}]}}\n"
    )
