"""Rules as Python source: statements that leave the choices a rule allows in the int `bits`.

The source holds only numbers and checked expressions. A rule's own function serves those who ask why a
choice is forbidden; at every step, all the rules of a phase run as one function, which is much quicker.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from maskteach.lesson.document import Key
from maskteach.lesson.expressions import Term, function_from
from maskteach.lesson.schema import Joint
from maskteach.teaching.script import Info


@dataclass(frozen=True, slots=True)
class Code:
    lines: Sequence[str]
    terms: Sequence[Term] = ()
    """The expressions in the lines. Run alone, one that fails names itself."""


@dataclass(frozen=True, slots=True)
class AngleRange:
    """Where to find a joint's angle and its range, for those who show them."""

    action: str
    slot: int
    low: Term
    high: Term
    firm: bool


@dataclass(frozen=True)
class BoundRule:
    key: Key
    label: str
    dimension: int
    code: Code
    when: tuple[Term, ...] = ()
    given: tuple[int, int] | None = None
    """The dimension that this rule depends on, and the bits of its choices under which it holds."""
    angle: AngleRange | None = None
    is_fixed: bool = False
    """Whether it allows the same choices at every step."""

    def holds(self, values: list[float], obs: Any, info: Info) -> bool:
        return all(condition.run(values, obs, info) for condition in self.when)

    @cached_property
    def bits(self) -> Callable[[list[float], Any, Info], int]:
        return function_from("v, obs, info", [*self.code.lines, "return bits"])


def fixed(bits: int) -> Code:
    return Code([f"bits = {bits:#x}"])


def command_band(size: int, low: Term, high: Term, reflexes: Sequence[Term], slack: float) -> Code:
    """The bins nearest to the commands from `low` to `high`, both moved by the reflexes."""
    return _band(size, low, high, reflexes, slack, slot=None, gain=1.0, cap=1.0)


def angle_band(
    size: int, span: AngleRange, joint: Joint, reflexes: Sequence[Term], slack: float, past: int
) -> Code:
    """The commands that a spring pulling to some angle in the range would give.

    A firm range also looks one decision ahead, at the joint's latest speed (`past` is the slot of its
    angle one decision ago), and if that lies outside allows only strong commands back.
    """
    low, high, slot = span.low, span.high, span.slot
    spring = _band(
        size, low, high, reflexes, 0.0 if span.firm else slack, slot, math.radians(joint.gain), joint.cap
    )
    if not span.firm:
        return spring
    strong = math.floor((1 - joint.firm_command) * (size - 1) / 2 + 1e-9) + 1
    down = (1 << strong) - 1
    lines = [
        f"ahead = 2 * v[{slot}] - v[{past}]",
        f"if ahead < {low.source}: bits = {down << (size - strong):#x}",
        f"elif ahead > {high.source}: bits = {down:#x}",
        "else:",
        *indented(spring.lines),
    ]
    return Code(lines, spring.terms)


def _band(
    size: int,
    low: Term,
    high: Term,
    reflexes: Sequence[Term],
    slack: float,
    slot: int | None,
    gain: float,
    cap: float,
) -> Code:
    half = (size - 1) / 2
    shift = " + ".join(reflex.source for reflex in reflexes) or "0.0"
    is_known = low.is_constant and high.is_constant and low.run([], None, {}) <= high.run([], None, {})
    start, stop = (low.source, high.source) if is_known else ("start", "stop")  # Python folds constants
    band = [
        f"shift = {shift}" + ("" if slot is None else f" - {gain!r} * v[{slot}]"),
        f"start = {gain!r} * {start} + shift" + (f" - {slack!r}" if slack else ""),
        f"stop = {gain!r} * {stop} + shift" + (f" + {slack!r}" if slack else ""),
        f"start = {cap!r} if start > {cap!r} else -1.0 if start < -1.0 else start",
        f"stop = {-cap!r} if stop < {-cap!r} else 1.0 if stop > 1.0 else stop",
        f"bits = (2 << floor(stop * {half} + {half + 0.5})) - (1 << floor(start * {half} + {half + 0.5}))",
    ]
    ends = [f"start, stop = {low.source}, {high.source}", "if start > stop: bits = 0", "else:"]
    return Code(band if is_known else [*ends, *indented(band)], [low, high, *reflexes])


def indented(lines: Sequence[str]) -> list[str]:
    return [f" {line}" for line in lines]
