"""What a lesson adds to the reward in training, and how scores are kept free of it."""

from typing import Any, Self

BONUS = "bonus"
COST = "advice_cost"


def shaping(info: dict[str, Any]) -> float:
    """What the lesson added to the reward of the step that gave this info."""
    return float(info.get(BONUS, 0.0) - info.get(COST, 0.0))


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
