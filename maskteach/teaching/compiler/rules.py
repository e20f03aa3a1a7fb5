"""Rules as Python source. A rule on commands yields an interval, which is cut into bins last.

The source holds only numbers and checked expressions. A rule's own function serves those who ask why a
choice is forbidden; at every step, all the rules of a phase run as one function, which is much quicker.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from maskteach.files.document import Key
from maskteach.lesson.expressions import Term, function_from
from maskteach.lesson.formats import ON_A_BIN
from maskteach.lesson.schema import Joint
from maskteach.masks.layout import reversed_bits
from maskteach.teaching.masker import Info

BETWEEN_BINS = "no bin lies inside this range, so the rule cannot be kept; widen it, or use more bins"


@dataclass(frozen=True, slots=True)
class Code:
    """Statements that leave the choices which a rule allows in the int `bits`."""

    lines: Sequence[str]
    terms: Sequence[Term] = ()
    """The expressions in the lines. Run alone, one that fails names itself."""
    scope: Mapping[str, Any] = field(default_factory=dict)
    """The functions that the lines call."""


@dataclass(frozen=True, slots=True)
class Interval:
    """Statements that leave the lowest and highest allowed command in `start` and `stop`.

    Both lie within -1 to 1. With `start` above `stop`, nothing is allowed.
    """

    lines: Sequence[str]
    terms: Sequence[Term]
    is_limit: str = "False"
    """Source that says whether a command just outside the interval would break the rule."""


@dataclass(frozen=True)
class BoundRule:
    key: Key
    label: str
    dimension: int
    code: Code
    when: tuple[Term, ...] = ()
    given: tuple[int, int] | None = None
    """The dimension that this rule depends on, and the bits of its choices under which it holds."""
    is_fixed: bool = False
    """Whether it allows the same choices at every step."""
    interval: Interval | None = None
    """What it allows before that is cut into bins; None for a rule that lists choices."""

    @cached_property
    def ends(self) -> Callable[[list[float], Any, Info], tuple[float, float]]:
        assert self.interval is not None
        return function_from("v, obs, info", [*self.interval.lines, "return start, stop"])

    @cached_property
    def bits(self) -> Callable[[list[float], Any, Info], int]:
        return function_from("v, obs, info", [*self.code.lines, "return bits"], **self.code.scope)

    def is_between_bins(self, values: list[float], obs: Any, info: Info) -> bool:
        if self.interval is None or self.bits(values, obs, info):
            return False
        start, stop = self.ends(values, obs, info)
        return start <= stop


def fixed(bits: int) -> Code:
    return Code([f"bits = {bits:#x}"])


def called(function: Callable[..., int]) -> Code:
    name = f"only_{id(function)}"
    return Code([f"bits = {name}(v, obs, info)"], scope={name: function})


def reversed_code(code: Code, size: int) -> Code:
    """The same rule for choices that count from the other end."""
    return Code(
        [*code.lines, f"bits = reverse(bits, {size})"], code.terms, {**code.scope, "reverse": reversed_bits}
    )


def negated(interval: Interval) -> Interval:
    return Interval([*interval.lines, "start, stop = -stop, -start"], interval.terms, interval.is_limit)


def binned(interval: Interval, size: int) -> Code:
    """The bins inside an interval that is a limit. The ends of any other go to the nearest bin."""
    half = (size - 1) / 2
    nearest = (
        f"bits = (2 << floor(stop * {half} + {half + 0.5})) - (1 << floor(start * {half} + {half + 0.5}))"
    )
    inside = (
        f"bits = (2 << floor(stop * {half} + {half + ON_A_BIN})) "
        f"- (1 << -floor({ON_A_BIN - half} - start * {half}))"
    )
    lines = ["if start > stop: bits = 0", f"elif {interval.is_limit}: {inside}", f"else: {nearest}"]
    return Code([*interval.lines, *lines], interval.terms)


def command_limit(low: Term, high: Term) -> Interval:
    """The commands from `low` to `high`, and no others. A range that lies beyond them all allows nothing."""
    interval = command_band(low, high, (), 0.0)
    beyond = f"if {low.source} > 1.000001 or {high.source} < -1.000001: start, stop = 1.0, -1.0"
    return Interval([*interval.lines, beyond], interval.terms, is_limit="True")


def command_band(low: Term, high: Term, reflexes: Sequence[Term], slack: float) -> Interval:
    """The commands from `low` to `high`, both moved by the reflexes, and outwards by `slack`."""
    return _band(low, high, reflexes, slack, slot=None, gain=1.0, cap=1.0)


def spring_band(
    low: Term, high: Term, slot: int, joint: Joint, reflexes: Sequence[Term], slack: float
) -> Interval:
    """The commands that a spring pulling to some angle in the range would give. `slot` holds the angle."""
    if joint.targets:
        return command_band(as_command(low, joint), as_command(high, joint), reflexes, slack)
    return _band(low, high, reflexes, slack, slot, math.radians(joint.gain), joint.cap)


def as_command(angle: Term, joint: Joint) -> Term:
    """The command whose target is that angle, for a joint whose sign is 1."""
    assert joint.targets
    middle, half = sum(joint.targets) / 2, (joint.targets[1] - joint.targets[0]) / 2
    return replace(
        angle,
        source=f"(({angle.source} - {middle!r}) / {half!r})",
        run=lambda *state: (angle.run(*state) - middle) / half,
    )


def firm_band(
    low: Term, high: Term, slot: int, joint: Joint, reflexes: Sequence[Term], past: int
) -> Interval:
    """A spring's commands, or only strong ones back if the joint is about to leave the range.

    It looks one decision ahead, at the joint's latest speed: `past` is the slot of the angle before.
    """
    spring = spring_band(low, high, slot, joint, reflexes, 0.0)
    up, down = repr(joint.firm_command), repr(-joint.firm_command)
    if joint.targets:  # a target at the range's far end, or beyond
        up, down = (f"clip({as_command(end, joint).source}, -1.0, 1.0)" for end in (high, low))
    lines = [
        f"ahead, leaves = 2 * v[{slot}] - v[{past}], True",
        f"if ahead < {low.source}: start, stop = {up}, 1.0",
        f"elif ahead > {high.source}: start, stop = -1.0, {down}",
        "else:",
        *indented(["leaves = False", *spring.lines]),
    ]
    return Interval(lines, spring.terms, is_limit="leaves")


def _band(
    low: Term, high: Term, reflexes: Sequence[Term], slack: float, slot: int | None, gain: float, cap: float
) -> Interval:
    is_known = low.is_constant and high.is_constant and low.run([], None, {}) <= high.run([], None, {})
    start, stop = (low.source, high.source) if is_known else ("start", "stop")  # Python folds constants
    band = [
        f"shift = {summed(reflexes)}" + ("" if slot is None else f" - {gain!r} * v[{slot}]"),
        f"start = {gain!r} * {start} + shift" + (f" - {slack!r}" if slack else ""),
        f"stop = {gain!r} * {stop} + shift" + (f" + {slack!r}" if slack else ""),
        f"start = {cap!r} if start > {cap!r} else -1.0 if start < -1.0 else start",
        f"stop = {-cap!r} if stop < {-cap!r} else 1.0 if stop > 1.0 else stop",
    ]
    ends = [f"start, stop = {low.source}, {high.source}", "if not start > stop:"]
    return Interval(band if is_known else [*ends, *indented(band)], [low, high, *reflexes])


def summed(terms: Sequence[Term]) -> str:
    return " + ".join(term.source for term in terms) or "0.0"


def indented(lines: Sequence[str]) -> list[str]:
    return [f" {line}" for line in lines]


def guarded(lines: Sequence[str], conditions: Sequence[Term]) -> Sequence[str]:
    """Statements that run only while all the conditions hold."""
    for condition in reversed(conditions):
        lines = [f"if {condition.source}:", *indented(lines)]
    return lines
