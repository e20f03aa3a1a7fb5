"""One machine, and jobs that cost by how late they are. It has no lesson but the one that `init` writes."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Tardiness(gym.Env):  # type: ignore[type-arg]
    """A job's row holds how long it takes, its cost for each unit of lateness, the time until it is due, and 1 if it is done."""

    def __init__(self, jobs: int = 20) -> None:
        self.action_space, self.observation_space = (
            spaces.Discrete(jobs),
            spaces.Box(-np.inf, np.inf, (jobs, 4)),
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        jobs, rng = self.observation_space.shape[0], self.np_random  # type: ignore[index]
        takes = rng.integers(1, 101, jobs)
        due = rng.uniform(0.1, 0.7, jobs) * takes.sum()
        self.rows = np.stack([takes, rng.integers(1, 11, jobs), due, np.zeros(jobs)], 1).astype(np.float32)
        return self.rows.copy(), {}

    def step(self, job: Any) -> Any:
        self.rows[:, 2] -= self.rows[job, 0]
        self.rows[job, 3] = 1
        cost = float(self.rows[job, 1] * max(-self.rows[job, 2], 0))
        return self.rows.copy(), -cost, bool(self.rows[:, 3].all()), False, {}

    def action_masks(self) -> Any:
        return self.rows[:, 3] == 0


gym.register("Tardiness-v0", Tardiness)
