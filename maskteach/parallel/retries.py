"""`retry`: more practice at what fails, by playing a failed episode again from the same seed."""

from collections import deque
from collections.abc import Mapping
from statistics import fmean
from typing import Any

import numpy as np

TRAINING_SEEDS = 2**31
"""Training envs are seeded from here up; seeds for validation and scoring lie below."""
COMPARED = 20
"""Where an env does not say what a failure is, it is a return below the mean of so many before it."""


class Retries:
    """The seeds of one env's episodes. A seed fixes the course and the task, while the policy's draws differ."""

    def __init__(self, share: float, seed: int | None) -> None:
        self._share, self._seed, self._rng = share, seed, np.random.default_rng(seed)
        self._returns: deque[float] = deque(maxlen=COMPARED)

    def next_seed(self, info: Mapping[str, Any], total: float) -> int:
        """Call with an episode's last info, and its return."""
        is_low = bool(self._returns) and total < fmean(self._returns)
        has_failed = not info["is_success"] if "is_success" in info else info.get("fell", is_low)
        self._returns.append(total)
        if self._seed is None or not (has_failed and self._rng.random() < self._share):
            self._seed = TRAINING_SEEDS + int(self._rng.integers(2**30))
        return self._seed
