"""What a teacher asks of whatever drives it: a lesson, Python code, or nothing."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from maskteach.lesson.document import Key
from maskteach.masks.layout import Layout

Info = Mapping[str, Any]
Tally = Counter[tuple[str, ...]]
"""Counts under ("phase", name), ("transition", source, target) and ("skipped", rule)."""
OWN_MASK = "the env's own mask"


@dataclass(frozen=True, slots=True)
class RangeReading:
    """A joint's angle against the range that holds now, in degrees."""

    key: Key
    action: str
    angle: float
    low: float
    high: float
    firm: bool

    @property
    def inside(self) -> bool:
        return self.low <= self.angle <= self.high


class Script:
    """The state of one env's episode. This base class allows everything."""

    phase = ""
    swapped = False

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

    def verdicts(self, dimension: int, earlier: Sequence[int]) -> list[tuple[str, int]]:
        """Each rule that holds for a dimension now, with the bits that it allows."""
        return []

    def ranges(self) -> list[RangeReading]:
        return []
