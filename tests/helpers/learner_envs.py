"""Small envs for the learners: each counts, by its own means, the actions that broke its rule."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from maskteach.lesson.loading import lesson_from_text

BATTERY = """
format: 2
signals: {charge: "obs[0]"}
actions: [power]
rules: [{commands: {power: ["-charge / 0.25", "(1 - charge) / 0.25"]}}]
"""
CHARGING = lesson_from_text(BATTERY)


class Battery(gym.Env):
    """The action is the change of the charge, which must stay from 0 to 1. Charging pays."""

    observation_space = spaces.Box(0, 1, (1,), np.float64)
    metadata = {"has_time_limit": True}  # noqa: RUF012

    def __init__(self, gives_bounds=False, dtype="float32"):
        self.action_space = spaces.Box(-0.25, 0.25, (1,), dtype)
        self.gives_bounds, self.powers, self.overshoots = gives_bounds, [], []

    def _seen(self):
        bounds = {"action_bounds": (-self.charge, 1 - self.charge)} if self.gives_bounds else {}
        return np.array([self.charge]), bounds

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.charge, self.time = float(self.np_random.choice([0.03, 0.93])), 0
        return self._seen()

    def step(self, action):
        assert self.action_space.contains(action)
        power = float(action[0])
        self.powers.append(power)
        self.overshoots.append(max(power - (1 - self.charge), -self.charge - power))
        self.charge, self.time = min(max(self.charge + power, 0), 1), self.time + 1
        obs, info = self._seen()
        return obs, power, False, self.time == 8, info


class Recall(gym.Env):
    """A cue is shown once. Three steps later, the door of that number pays. Until then only waiting is allowed."""

    observation_space, action_space = spaces.Box(0, 1, (3,)), spaces.Discrete(3)
    metadata = {"has_time_limit": True}  # noqa: RUF012

    def action_masks(self):
        return np.array([self.time == 3, self.time == 3, self.time < 3])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.time = int(self.np_random.integers(2)), 0
        return np.eye(3, dtype=np.float32)[self.cue], {}

    def step(self, action):
        assert self.action_masks()[action]
        self.time += 1
        return np.float32([0, 0, self.time == 3]), float(action == self.cue), self.time == 4, False, {}


gym.register("LearnerBattery-v0", Battery)
gym.register("LearnerRecall-v0", Recall)


class Knapsack(gym.Env):
    """Each choice packs an item, and the last stops. It raises at an item that does not fit."""

    metadata = {"has_time_limit": True}  # noqa: RUF012

    def __init__(self, items=6):
        row = spaces.Box(0, 10, (items,))
        self.observation_space = spaces.Dict(
            {"weight": row, "worth": row, "room": spaces.Box(0, 10**5, (1,))}
        )
        self.action_space = spaces.Discrete(items + 1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        items = self.action_space.n - 1
        self.obs = {
            key: self.np_random.uniform(1, 10, items).astype(np.float32) for key in ("weight", "worth")
        }
        self.obs["room"] = np.float32([2 * items])
        return dict(self.obs), {"packed": 0}

    def step(self, action):
        if action == self.action_space.n - 1:
            return dict(self.obs), 0.0, True, False, {"packed": 0, "why": "stopped"}
        assert self.obs["weight"][action] <= self.obs["room"][0]
        self.obs["room"] = self.obs["room"] - self.obs["weight"][action]
        return dict(self.obs), float(self.obs["worth"][action]), False, False, {"packed": 1}


PACKING = """
format: 2
memory: {count: {next: 'count + info["packed"]'}}
actions: [item]
rules:
  - only:
      item: choice == 6 or obs["weight"][choice] <= obs["room"][0] and since(item) > 100
"""

gym.register("LearnerKnapsack-v0", Knapsack, disable_env_checker=True)
