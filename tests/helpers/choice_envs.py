"""Problems of choice: the examples, and an env with a job, a machine for it, and perhaps a speed."""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

EXAMPLES = Path(__file__).parents[2] / "examples"
sys.path += [str(EXAMPLES / "job_shop"), str(EXAMPLES / "knapsack")]

WORKSHOP = """\
format: 2
actions: [job, machine]
signals: {cost: 'obs["cost"]'}
rules:
  - only: {job: 'not obs["done"]', machine: 'cost[job, choice] < 9'}
features:
  job: {cheapest: 'min(cost[choice])', usual: 'mean(cost[choice])', is_next: 'choice == last(job) + 1'}
  machine: {cost: 'cost[job, choice]', is_best: 'choice == argmin(cost[job])'}
prefer: {machine: '-cost[job, choice]'}
"""


class Workshop(gym.Env):
    """Each job is done once, on a machine of its choice. The first machine always costs under 9."""

    def __init__(self, jobs=4, machines=3, has_speed=False):
        self.shape, self.has_speed = (jobs, machines), has_speed
        self.observation_space = spaces.Dict(
            cost=spaces.Box(0, 10, self.shape), done=spaces.Box(0, 1, (jobs,))
        )
        parts = spaces.Discrete(jobs), spaces.Discrete(machines), spaces.Box(0, 2, (1,))
        self.action_space = spaces.Tuple(parts) if has_speed else spaces.MultiDiscrete(self.shape)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cost = self.np_random.uniform(0, 10, self.shape).astype(np.float32)
        self.cost[:, 0] *= 0.8
        self.done = np.zeros(self.shape[0], np.float32)
        return self._observation(), {}

    def _observation(self):
        return {"cost": self.cost.copy(), "done": self.done.copy()}

    def step(self, action):
        job, machine = action[:2]
        assert self.action_space.contains(action) and not self.done[job] and self.cost[job, machine] < 9
        self.done[job] = 1
        cost = self.cost[job, machine] + (10 * abs(action[2][0] - 1.6) if self.has_speed else 0)
        return self._observation(), -float(cost), bool(self.done.all()), False, {}


gym.register("Workshop-v0", Workshop, max_episode_steps=100)
