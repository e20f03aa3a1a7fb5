"""A knapsack as a plain Gymnasium env."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Knapsack(gym.Env):
    """An action packs an item, and pays its value. The episode ends when nothing more fits.

    Weights are whole numbers from 1 to 100, and so are values. The knapsack holds an eighth of 100 for each item.
    """

    def __init__(self, items: int = 50) -> None:
        self.items, self.capacity = items, max(round(12.5 * items), 100)
        self.action_space = spaces.Discrete(items)
        each = spaces.Box(0, 100, (items,))
        self.observation_space = spaces.Dict(
            weight=each, value=each, packed=each, room=spaces.Box(0, np.inf, (1,))
        )

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        super().reset(seed=seed)
        self.weight, self.value = self.np_random.integers(1, 101, (2, self.items)).astype(np.float32)
        self.packed, self.room = np.zeros(self.items, np.float32), float(self.capacity)
        return self._observation(), {}

    def step(self, action: Any) -> Any:
        self.packed[action] = 1
        self.room -= float(self.weight[action])
        return self._observation(), float(self.value[action]), not self.action_masks().any(), False, {}

    def action_masks(self) -> np.ndarray:
        return (self.packed == 0) & (self.weight <= self.room)

    def _observation(self) -> dict[str, np.ndarray]:
        parts = {"weight": self.weight, "value": self.value, "packed": self.packed, "room": [self.room]}
        return {key: np.array(part, np.float32) for key, part in parts.items()}


gym.register("Knapsack-v0", Knapsack)
