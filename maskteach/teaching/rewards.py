"""What a lesson adds to the reward in training, and how scores are kept free of it."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from maskteach.envs.infos import Infos
from maskteach.errors import MaskError
from maskteach.masks.layout import Array
from maskteach.teaching.table import Table
from maskteach.teaching.types import Rows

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

    def add(self, rewards: Array, dones: Array, rows: Rows | slice = slice(None)) -> None:
        """Takes in one step of these envs."""
        returns = self._returns[rows] * (1 - 1 / HORIZON) + rewards
        self._sums["reward_squares"] += float(returns @ returns)
        self._sums["reward_count"] += len(rewards)
        self._returns[rows] = returns * ~dones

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


class Outcome(NamedTuple):
    """What the lesson makes of one step of some envs."""

    table: Array
    """In the shape (envs, 5): the columns below, in their order."""
    over: Rows
    """The rows whose episodes have ended, by the env or by the lesson."""
    infos: Any
    """With the bonus and the cost in them."""

    @property
    def earned(self) -> Array:
        """The reward that the lesson states, or else the env's own."""
        return self.table[:, 0]

    @property
    def bonuses(self) -> Array:
        return self.table[:, 1]

    @property
    def costs(self) -> Array:
        return self.table[:, 2]

    @property
    def added(self) -> Array:
        """What to add to the env's reward, for training."""
        return self.table[:, 3]

    @property
    def ends(self) -> Array:
        """FAILED where the lesson ends the episode, FINISHED where it cuts it short, and else 0."""
        return self.table[:, 4]

    @classmethod
    def of_nothing(cls, rewards: Any, infos: Sequence[Any]) -> "Outcome":
        table = np.zeros((len(infos), 5))
        table[:, 0] = 0.0 if rewards is None else rewards
        return cls(table, [], list(infos))

    def among(self, places: list[int], others: "Outcome") -> "Outcome":
        others.table[places] = self.table
        for place, info in zip(places, self.infos, strict=True):
            others.infos[place] = info
        return others._replace(over=self.over)


class Payer:
    """With `is_scaled`, it divides rewards by their running size, and measures the cost of advice by that."""

    def __init__(self, count: int, is_scaled: bool) -> None:
        self.is_scaled, self._size = is_scaled, RewardSize(count, {})
        self.last_returns = np.zeros(count)
        """For each row, the return of its latest episode that has ended."""

    def pay(self, table: Table, rows: Rows, dones: Any, infos: Any, is_shaped: bool) -> Outcome:
        values = table.get("outcome", rows).copy()
        is_over = np.logical_or(dones, values[:, 4]) if table.bound.can_end else np.asarray(dones)
        places = is_over.nonzero()[0].tolist()
        if self.is_scaled:
            size, paid = self._size, table.get("paid", rows)[:, 0]
            size.add(values[:, 0], is_over, rows)
            values[:, 1:3] *= np.array([1, size.of_steps]) / size.of_returns
            values[:, 3] = values[:, 0] / size.of_returns - paid + values[:, 1] - values[:, 2]
        infos = infos if isinstance(infos, Infos) else list(infos)
        for key, column in ((BONUS, 1), (COST, 2)) if table.bound.shapes_rewards else ():
            infos = _with(infos, key, values[:, column])
        for (
            place
        ) in places:  # a monitor beneath the teacher stands beneath any wrapper that reshapes rewards, too
            info, total = infos[place], table.number("return", rows[place])
            if "episode" in info and table.bound.states_reward:
                info = info | {"episode": info["episode"] | {"r": total}}
            self.last_returns[rows[place]] = total = (
                float(info["episode"]["r"]) if "episode" in info else total
            )
            infos[place] = FinalInfo.of(info, total) if is_shaped else info
        return Outcome(values, [rows[place] for place in places], infos)


def _with(infos: Any, key: str, values: Array) -> Any:
    if not np.count_nonzero(values):
        return infos
    if isinstance(infos, Infos):
        infos.add(key, values)
        return infos
    return [
        info | {key: value} if value else info for info, value in zip(infos, values.tolist(), strict=True)
    ]
