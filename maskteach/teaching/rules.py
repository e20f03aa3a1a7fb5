"""One rule on one action dimension, as a function from the signals to the choices it allows."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from maskteach.lesson.document import Key
from maskteach.lesson.expressions import Formula
from maskteach.lesson.schema import Joint

Bits = Callable[[list[float], Any, Mapping[str, Any]], int]
End = float | Formula


@dataclass(frozen=True, slots=True)
class AngleRange:
    """Where to find a joint's angle and its range, for those who show them."""

    action: str
    slot: int
    low: End
    high: End
    firm: bool


@dataclass(frozen=True, slots=True)
class BoundRule:
    key: Key
    label: str
    dimension: int
    bits: Bits
    when: tuple[Formula, ...] = ()
    given: tuple[int, int] | None = None
    """The dimension that this rule depends on, and the bits of its choices under which it holds."""
    angle: AngleRange | None = None
    is_fixed: bool = False
    """Whether it allows the same choices at every step."""

    def holds(self, values: list[float], obs: Any, info: Mapping[str, Any]) -> bool:
        return all(condition(values, obs, info) for condition in self.when)


def fixed(bits: int) -> Bits:
    return lambda values, obs, info: bits


def command_band(size: int, low: End, high: End, reflex: Formula | None, slack: float) -> Bits:
    """The bins nearest to the commands from `low` to `high`, both moved by the reflex."""
    return _band(size, low, high, reflex, slack, slot=None, gain=1.0, cap=1.0)


def angle_band(
    size: int, span: AngleRange, joint: Joint, reflex: Formula | None, slack: float, past: int
) -> Bits:
    """The commands that a spring pulling to some angle in the range would give.

    A firm range also looks one decision ahead, at the joint's latest speed (`past` is the slot of its
    angle one decision ago), and if that lies outside allows only strong commands back.
    """
    low, high, slot = span.low, span.high, span.slot
    spring = _band(
        size, low, high, reflex, 0 if span.firm else slack, slot, math.radians(joint.gain), joint.cap
    )
    if not span.firm:
        return spring
    strong = math.floor((1 - joint.firm_command) * (size - 1) / 2 + 1e-9) + 1
    down = (1 << strong) - 1
    up = down << (size - strong)

    def firm(values: list[float], obs: Any, info: Mapping[str, Any]) -> int:
        ahead = 2 * values[slot] - values[past]
        if ahead < end_value(low, values, obs, info):
            return up
        return down if ahead > end_value(high, values, obs, info) else spring(values, obs, info)

    return firm


def end_value(end: End, values: list[float], obs: Any, info: Mapping[str, Any]) -> float:
    return end if isinstance(end, float) else end(values, obs, info)


def _band(
    size: int,
    low: End,
    high: End,
    reflex: Formula | None,
    slack: float,
    slot: int | None,
    gain: float,
    cap: float,
) -> Bits:
    half = (size - 1) / 2
    middle = half + 0.5

    # This runs for every joint at every step, hence plain comparisons in place of min, max and round.
    def band(values: list[float], obs: Any, info: Mapping[str, Any]) -> int:
        start = low if isinstance(low, float) else low(values, obs, info)
        stop = high if isinstance(high, float) else high(values, obs, info)
        if start > stop:
            return 0
        shift = 0.0 if reflex is None else reflex(values, obs, info)
        if slot is not None:
            shift -= gain * values[slot]
        start = gain * start + shift - slack
        stop = gain * stop + shift + slack
        start = cap if start > cap else -1.0 if start < -1.0 else start
        stop = -cap if stop < -cap else 1.0 if stop > 1.0 else stop
        return (2 << int(stop * half + middle)) - (1 << int(start * half + middle))

    return band
