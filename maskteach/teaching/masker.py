"""What a teacher asks of whatever drives it: a lesson, Python code, or nothing."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from maskteach.errors import LessonError
from maskteach.files.document import Key
from maskteach.masks.layout import Layout

Info = Mapping[str, Any]
Tally = Counter[tuple[str, ...]]
"""Counts under ("phase", name), ("transition", source, target), ("skipped", rule) and STEPS."""
STEPS = ("physics_steps",)
OWN_MASK = "the env's own mask"


class Allowance(NamedTuple):
    """What one rule allows a dimension now."""

    label: str
    bits: int
    key: Key = ()
    """Where the rule stands in its lesson, if it does."""


@dataclass(frozen=True, slots=True)
class RangeReading:
    """A joint's angle in degrees, a signal or a command, against the range that holds now."""

    key: Key
    name: str
    """The action or signal, with its side in place of its role."""
    value: float
    low: float
    high: float
    firm: bool
    sign: int = 1
    """-1 if all three are the negatives of the joint's own angles, as a role has them for an opposite joint."""

    @property
    def kind(self) -> str:
        """The key that the range stands under: "angles", "commands" or "goals"."""
        return str(self.key[-2])

    @property
    def off(self) -> float:
        """How far the value lies above the range; negative if it lies below."""
        return min(self.value - self.low, 0.0) or max(self.value - self.high, 0.0)

    @property
    def inside(self) -> bool:
        return not self.off


class Masker:
    """The state of one env's episode. This base class allows everything."""

    phase = ""
    swapped = False
    reads_env = False
    fired: tuple[str, str] | None = None
    """The source and the target of the transition that the latest step made, if it made one."""
    cost = 0.0
    """What the latest step cost for straying from advice. It stays 0 outside training."""
    env_reward: float | None = None
    """What the env paid for the step that it is about to take in; None where nothing is scored."""
    earned: float | None = None
    """The lesson's `reward` for the latest step, if it has one."""

    def __init__(self, layout: Layout, tally: Tally) -> None:
        self.layout, self.tally = layout, tally

    def reset(self, obs: Any, info: Info) -> None:
        """Starts an episode."""

    def step(self, action: Sequence[int], obs: Any, info: Info) -> tuple[float, bool]:
        """Takes in a step, and returns its bonus and whether the episode ends."""
        return 0.0, False

    def mask(self, own: Sequence[int]) -> int:
        """The packed mask, within the bits that the env allows."""
        return self.layout.pack(own)

    def allowances(self, dimension: int, earlier: Sequence[int]) -> list[Allowance]:
        """Each rule that holds for a dimension now, with the bits that it allows."""
        return []

    def advice(self, dimension: int, earlier: Sequence[int]) -> list[Allowance]:
        """Each piece of advice that holds for a dimension now, with the band that it leaves of the rules' bits."""
        return []

    def take_over(self, old: "Masker", obs: Any, info: Info) -> None:
        """Goes on in the middle of an episode that another has followed so far."""
        self.reset(obs, info)

    def go_to(self, phase: str) -> None:
        raise LessonError("only a lesson has phases to go to")

    def roles(self) -> dict[str, str]:
        return {}

    def signals(self) -> dict[str, float]:
        return {}

    def shown(self, name: str) -> Any:
        """The value of that name for a policy to see; None if it has none."""

    def ages(self, action: str) -> Sequence[float]:
        """If it reads any `since`, that of each of the policy's choices; -1 for one that has not been made."""
        return ()

    def take_orders(self) -> None:
        """Call when its orders have been set."""

    def following(self) -> dict[str, tuple[float, float]]:
        """For each order that the reward holds a value against, that value and its target at the latest step."""
        return {}

    def recalled(self) -> dict[str, float]:
        """What it remembers of the episode, by name."""
        return {}

    def ranges(self, action: Sequence[int] = ()) -> list[RangeReading]:
        """The angles and goals against their ranges; with an action, also its advised commands."""
        return []
