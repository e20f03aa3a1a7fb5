"""Advice: a pull that leans the mask towards a range, and a price for straying from it.

The mask is the only way from a teacher to a policy, and TaughtPolicy aims at its centre. So advice keeps
the widest band of the allowed commands that is centred on the pull. It never empties a mask.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from maskteach.files.document import Key
from maskteach.lesson.expressions import Term, function_from
from maskteach.lesson.schema import Joint, RangeKind, Strictness
from maskteach.teaching.compiler.rules import as_command, summed
from maskteach.teaching.masker import Info


@dataclass(frozen=True, slots=True)
class Level:
    """What a strictness means."""

    reach: float
    """How far the band's centre can move from the middle of what the rules allow, as a share of the way."""
    cost: float
    """Multiplies the price of straying."""


LEVELS: dict[Strictness, Level] = {
    "loose": Level(reach=0.25, cost=0.3),
    "normal": Level(reach=0.5, cost=1.0),
    "strict": Level(reach=0.6, cost=3.0),
}
COSTS: dict[RangeKind, str] = {
    # By the square, so that balancing just outside is cheap, and another gait altogether is dear.
    "angles": "0.0003 * off * off",
    "commands": "0.12 * off",
    # It levels off, or a goal that starts far away would make ending the episode pay.
    "goals": "0.2 * off / (off + 2 * abs(high - low))",
}
"""Source for the cost of a decision whose value lies `off` outside the range from `low` to `high`."""
WRONG_FLAG = 0.2
"""The cost of a decision in which a goal of `true` or `false` is missed."""
PULL = 2.0
"""Times a joint's gain."""
TARGET_REACH = 0.9
"""`Level.reach` where commands are target angles. With less, a pose near the end of their span is never asked for."""


@dataclass(frozen=True)
class Pull:
    """The command that advice leans one dimension's mask towards."""

    key: Key
    label: str
    dimension: int
    command: str
    """Source for it."""
    terms: Sequence[Term]
    size: int
    reach: float
    slack: float
    """By how much both ends of the band have widened, in commands."""
    when: tuple[Term, ...] = ()
    given: tuple[int, int] | None = None

    @property
    def line(self) -> str:
        """A statement that narrows the int `allowed`."""
        half = (self.size - 1) / 2
        return (
            f"allowed = lean(allowed, ({self.command}) * {half} + {half}, {self.reach}, {self.slack * half})"
        )

    @cached_property
    def aim(self) -> Callable[[list[float], Any, Info], float]:
        return function_from("v, obs, info", [f"return {self.command}"])

    @cached_property
    def narrow(self) -> Callable[[list[float], Any, Info, int], int]:
        return function_from("v, obs, info, allowed", [self.line, "return allowed"], lean=lean)


def lean(allowed: int, target: float, reach: float, slack: float) -> int:
    """Of the bins in `allowed`, those in the widest band around the bin `target`, as far as it can reach."""
    first, last = (allowed & -allowed).bit_length() - 1, allowed.bit_length() - 1
    most = (last - first) * reach
    cut = 2 * target - first - last  # cutting two bins off one end moves the centre by one
    cut = most if cut > most else -most if cut < -most else cut
    if cut > slack:
        return allowed & -1 << first + int(cut - slack + 0.5) or allowed
    if cut >= -slack:
        return allowed
    return allowed & (2 << last - int(0.5 - cut - slack)) - 1 or allowed


def lean_interval(low: float, high: float, target: float, reach: float, slack: float) -> tuple[float, float]:
    """`lean` without bins."""
    most = (high - low) * reach
    cut = min(max(2 * target - low - high, -most), most)
    return low + max(cut - slack, 0.0), high + min(cut + slack, 0.0)


def angle_pull(low: Term, high: Term, slot: int, joint: Joint, reflexes: Sequence[Term]) -> str:
    """The command that pulls to the middle of the range: that target, or a spring's. `slot` holds the angle."""
    if joint.targets:
        return f"{joint.sign} * ({command_pull(as_command(low, joint), as_command(high, joint), ())}) + {summed(reflexes)}"
    middle = f"({low.source} + {high.source}) / 2"
    return f"{math.radians(joint.sign * joint.gain * PULL)!r} * ({middle} - v[{slot}]) + {summed(reflexes)}"


def command_pull(low: Term, high: Term, reflexes: Sequence[Term]) -> str:
    return f"({low.source} + {high.source}) / 2 + {summed(reflexes)}"


@dataclass(frozen=True, slots=True)
class BoundRange:
    """Where to find a range's ends and the value that it speaks of, to show them or to charge for straying."""

    key: Key
    kind: RangeKind
    name: str
    """The action or signal, with its side in place of its role."""
    index: int
    """The slot of the signal; for a command, its dimension."""
    low: Term
    high: Term
    when: tuple[Term, ...]
    firm: bool
    strictness: Strictness | None
    flag: bool | None = None
    """What a goal of `true` or `false` asks for."""
    sign: int = 1
    """-1 for a command that is flipped on its way to the env, and for an opposite joint's angle."""

    def charge(self, value: str) -> list[str]:
        """Statements that add the cost of this value to `cost`."""
        assert self.strictness is not None
        if self.flag is not None:
            return [f"if ({value} != 0) != {self.flag}: cost += {LEVELS[self.strictness].cost * WRONG_FLAG}"]
        return [
            f"value, low, high = {value}, {self.low.source}, {self.high.source}",
            "off = value - high if value >= low else low - value",
            f"if not off <= 0: cost += {LEVELS[self.strictness].cost} * {COSTS[self.kind]}",
        ]
