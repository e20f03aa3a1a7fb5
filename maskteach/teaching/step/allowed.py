"""What one dimension is allowed: an interval of commands, and flags where its choices have been listed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maskteach.graph.nodes import (
    Node,
    Value,
    clip,
    constant,
    equal,
    floor,
    greatest,
    least,
    maximum,
    minimum,
    summary,
    where,
)
from maskteach.graph.operations import Op
from maskteach.lesson.formats import ON_A_BIN

ROUNDING = 1e-6
_LOWEST, _HIGHEST = constant(-1.0), constant(1.0)


@dataclass(frozen=True)
class Allowed:
    """What the rules leave. The interval is cut into bins last, and for a continuous action never."""

    size: int
    is_exact: bool
    can_clip: bool
    """Whether the env takes any value, so that an interval between two bins can be kept by moving the nearer into it."""
    low: Node = _LOWEST
    high: Node = _HIGHEST
    flags: Node = _HIGHEST

    @property
    def half(self) -> float:
        return (self.size - 1) / 2

    def within(self, low: Value = -1.0, high: Value = 1.0) -> "Allowed":
        return replace(self, low=constant(low), high=constant(high), flags=_HIGHEST)

    def listing(self, flags: Node) -> "Allowed":
        """Only these choices. A continuous action gets all from the first to the last."""
        if not self.is_exact:
            return replace(self.within(), flags=flags)
        first, last = _hull(flags, self.size)
        return self.within(first / self.half - 1.0, last / self.half - 1.0)

    def __and__(self, other: "Allowed") -> "Allowed":
        low = other.low if self.low is _LOWEST else maximum(self.low, other.low)
        high = other.high if self.high is _HIGHEST else minimum(self.high, other.high)
        return replace(self, low=low, high=high, flags=self.flags & other.flags)

    def unless(self, test: Node, other: "Allowed") -> "Allowed":
        """The other where the test holds."""
        low, high, flags = (
            own if own is theirs else where(test, theirs, own)
            for own, theirs in ((self.low, other.low), (self.high, other.high), (self.flags, other.flags))
        )
        return replace(self, low=low, high=high, flags=flags)

    @cached_property
    def _bins(self) -> tuple[Node, Node]:
        half = self.half
        return -floor((ON_A_BIN - half) - self.low * half), floor(self.high * half + (half + ON_A_BIN))

    @property
    def is_between_bins(self) -> Node:
        return (self._bins[0] > self._bins[1]) & (self.low <= self.high)

    @cached_property
    def band(self) -> "Band":
        if self.is_exact:
            high = where(self.low <= self.high + ROUNDING, maximum(self.low, self.high), self.high)
            return Band(self.size, True, self.low, high, _HIGHEST)
        first, last = self._bins
        if self.can_clip:
            nearest = floor((self.low + self.high) * (self.half / 2) + (self.half + 0.5))
            first, last = (where(self.is_between_bins, nearest, end) for end in (first, last))
        return Band(
            self.size, False, first, where(self.low <= self.high + ROUNDING, last, -1.0), self.flags
        ).tight()


@dataclass(frozen=True)
class Band:
    """What the policy chooses from: its first and last bin, or for a continuous action, its lowest and highest command."""

    size: int
    is_exact: bool
    first: Node
    last: Node
    listed: Node

    @property
    def is_open(self) -> Node:
        return self.first <= self.last

    @property
    def flags(self) -> Node:
        """For a continuous action they are only for show: the bins nearest to its interval."""
        places, half = constant(np.arange(self.size)), (self.size - 1) / 2
        if self.is_exact:
            first, last = (floor((end + 1.0) * half + 0.5) for end in (self.first, self.last))
            return (places >= first) & (places <= where(self.is_open, last, -1.0))
        return (places >= self.first) & (places <= self.last) & self.listed

    @property
    def ends(self) -> tuple[Node, Node]:
        """The lowest and the highest command."""
        half = max(self.size - 1, 1) / 2
        return (
            (self.first, self.last)
            if self.is_exact
            else ((self.first - half) / half, (self.last - half) / half)
        )

    def tight(self) -> "Band":
        """With its ends on choices that are allowed."""
        if self.listed is _HIGHEST:
            return self
        first, last = _hull(self.flags, self.size)
        return replace(self, first=first, last=last)

    def leaned(self, holds: Node, command: Node, reach: Node, slack: float) -> "Band":
        """The widest band that is centred on the command, as far as it can reach. It never empties a mask.

        The mask is the only way from a teacher to a policy, and TaughtPolicy aims at its centre.
        """
        half = 1.0 if self.is_exact else (self.size - 1) / 2
        target, most = command if self.is_exact else command * half + half, (self.last - self.first) * reach
        cut = where(
            holds, clip(2.0 * target - self.first - self.last, -most, most), 0.0
        )  # twice the centre's move
        below, above = cut - slack * half, -cut - slack * half
        if not self.is_exact:
            below, above = floor(below + 0.5), floor(above + 0.5)
        return replace(
            self, first=self.first + maximum(below, 0.0), last=self.last - maximum(above, 0.0)
        ).tight()


def _hull(flags: Node, size: int) -> tuple[Node, Node]:
    """The first and the last choice; with none, the first lies above the last."""
    places = constant(np.arange(size))
    return least(where(flags, places, size)), greatest(where(flags, places, -1.0))


def has_no_gap(flags: Node) -> Node:
    first, last = _hull(flags, flags.width)
    return equal(summary(Op.SUM_OF, flags), maximum(last - first + 1.0, 0.0))
