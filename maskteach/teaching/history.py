"""The choices made so far in an episode, for `last` and `since`."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from maskteach.masks.layout import Array

KEPT = 1000
"""How far back a `since` can see that an edit has only just added."""


class History:
    """Choices are in the env's order, and count from 0."""

    def __init__(self, sizes: Sequence[int], starts: Sequence[int]) -> None:
        self.sizes, self.starts, self.now = sizes, starts, 0
        self.recent: deque[Sequence[Any]] = deque(maxlen=KEPT)
        self._made: dict[int, Array] = {}

    def add(self, choices: Sequence[Any]) -> None:
        self.recent.append(choices)
        for dimension, made in self._made.items():
            made[round(choices[dimension])] = self.now
        self.now += 1

    def last(self, dimension: int) -> float:
        return float(self.recent[-1][dimension] + self.starts[dimension]) if self.recent else -1.0

    def change(self, but: int | None) -> float:
        """The squared change of each command, from -1 to 1, at the latest decision: summed, but for one dimension."""
        if len(self.recent) < 2:
            return 0.0
        moves = [
            (now - then) / max(size - 1, 1)
            for now, then, size in zip(self.recent[-1], self.recent[-2], self.sizes, strict=True)
        ]
        if but is not None:
            del moves[but]
        return 4 * math.hypot(*moves) ** 2

    def made(self, dimension: int) -> tuple[int, Array]:
        """The number of a dimension's first choice, and the decision at which each was last made."""
        if dimension not in self._made:
            made = self._made[dimension] = np.full(self.sizes[dimension], -np.inf)
            for decision, choices in enumerate(self.recent, self.now - len(self.recent)):
                made[round(choices[dimension])] = decision
        return self.starts[dimension], self._made[dimension]


class Recalling(list[float]):
    """The values of a lesson that reads `since`. A plain list is quicker to index."""

    history: History
