"""What a lesson adds to the reward in training, and how scores are kept free of it."""

import math
from typing import Any, Self

import numpy as np

from maskteach.errors import MaskError
from maskteach.masks.layout import Array

HORIZON = 50
"""The decisions over which rewards are summed to find their size."""
ADVICE_WEIGHT = 4.0
"""What a cost of 1 comes to, in the rewards of so many decisions."""
BONUS = "bonus"
COST = "advice_cost"


def shaping(info: dict[str, Any]) -> float:
    """What the lesson added to the reward of the step that gave this info."""
    return float(info.get(BONUS, 0.0) - info.get(COST, 0.0))


def is_auto(reward_scale: object) -> bool:
    if reward_scale not in ("auto", None):
        raise MaskError(f'reward_scale is {reward_scale!r}; give "auto", or leave it out')
    return reward_scale == "auto"


class RewardSize:
    """How large an env's returns are: the root mean square of its discounted sums of rewards so far.

    `sums` holds all that it has learned, in sums that can be saved, and added up over processes.
    """

    def __init__(self, envs: int, sums: dict[str, Any]) -> None:
        self._returns, self._sums = np.zeros(envs), sums
        sums |= {"reward_squares": 0.0, "reward_count": 0}

    def reset(self) -> None:
        self._returns[:] = 0

    def add(self, rewards: Array, dones: Array) -> None:
        """Takes in one step of every env."""
        self._returns = self._returns * (1 - 1 / HORIZON) + rewards
        self._sums["reward_squares"] += float(self._returns @ self._returns)
        self._sums["reward_count"] += len(rewards)
        self._returns[dones] = 0

    @property
    def of_returns(self) -> float:
        """1 until the env has paid anything."""
        return math.sqrt(self._sums["reward_squares"] / max(self._sums["reward_count"], 1)) or 1.0

    @property
    def of_steps(self) -> float:
        """What one decision pays, which the cost of advice is measured in.

        While episodes are short this is less than their steps pay, so advice never makes ending them pay.
        """
        return ADVICE_WEIGHT * self.of_returns / HORIZON


class FinalInfo(dict[str, Any]):
    """The last info of an episode whose rewards a lesson changed.

    A monitor outside the teacher, such as the one that SB3 adds by itself, sums the changed rewards into
    `info["episode"]`. This puts the env's own return there instead, so that `ep_rew_mean` is a score.
    """

    own_return: float | None = None  # None while pickle fills in the items

    @classmethod
    def of(cls, info: dict[str, Any], own_return: float) -> Self:
        final = cls(info)
        final.own_return = own_return
        return final

    def __setitem__(self, key: str, value: Any) -> None:
        if key == "episode" and self.own_return is not None:
            value["r"] = self.own_return  # in place, since VecMonitor goes on to write it to its file
        super().__setitem__(key, value)

    def copy(self) -> Self:
        return self | {}

    def __or__(self, other: Any) -> Self:  # type: ignore[override]
        merged = type(self)(super().__or__(other))
        merged.own_return = self.own_return
        return merged
