"""Where a lesson fights its learner, and the lesson moved to what the learner does."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from maskteach.files.document import Key
from maskteach.lesson.loading import edit_lesson
from maskteach.lesson.names import Names
from maskteach.lesson.schema import Lesson, Range

OFTEN = 1 / 3
"""A range is fought if more than this share of its settled readings lie beyond one end."""
MOSTLY, FAR_OFF = 0.8, 20.0
"""One yields if that share is more than this, and they lie more than so many degrees off on average."""


@dataclass(frozen=True)
class Hint:
    """A range that the policy keeps leaving, and where it could go."""

    key: Key
    side: str
    """"above" or "below"."""
    share: float
    off: float
    """How far the settled readings lie outside, on average."""
    asked: tuple[float, float]
    fitted: tuple[float, float]
    is_passed: bool
    """Whether the joint mostly lags behind the range, and gets to that side only later in its swing."""
    is_written_out: bool
    """Whether both ends are numbers. Expressions are left for their author to move."""


def find_hints(lesson: Lesson, ranges: Iterable[Mapping[str, Any]]) -> list[Hint]:
    """The fought ranges, worst first. `ranges` are a score's figures under this lesson."""
    spans, found = _spans(lesson), []
    for figures in ranges:
        key, settled = tuple(figures["key"]), figures["settled"]
        side = "above" if settled["above"] > settled["below"] else "below"
        if settled[side] <= OFTEN or spans[key].firm or spans[key].flag is not None:
            continue
        low, high = figures["asked"]
        limits, step = _scale(lesson, key, high - low)
        beyond = settled["observed"][1] - high if side == "above" else settled["observed"][0] - low
        by = math.trunc(beyond / step) * step
        # The near end follows only as far as the values have left it behind.
        behind = settled["observed"][0] - low if side == "above" else settled["observed"][1] - high
        near = sorted([0.0, math.trunc(behind / step) * step, by])[1]
        moved = (low + near, high + by) if side == "above" else (low + by, high + near)
        first, last = (round(min(max(end, limits[0]), limits[1]), 9) for end in moved)
        if last > high if side == "above" else first < low:
            is_written_out = not any(isinstance(end, str) for end in spans[key].range)
            is_passed = settled["passing"] > settled[side] / 2
            hint = Hint(
                key,
                side,
                settled[side],
                settled["off"],
                (low, high),
                (first, last),
                is_passed,
                is_written_out,
            )
            found.append((settled["off"] * settled["decisions"] / step, hint))
    return [hint for _, hint in sorted(found, key=lambda pair: -pair[0])]


def fitted_lesson(lesson: Lesson, hints: Sequence[Hint]) -> Lesson:
    """The lesson with each hinted range moved. Its other keys and comments stay."""
    spans = _spans(lesson)
    for hint in hints:
        if hint.is_written_out:
            moved = spans[hint.key].model_copy(update={"range": hint.fitted})
            lesson = edit_lesson(lesson, hint.key, moved.model_dump(mode="json"))
    return lesson


def at_odds(lesson: Lesson, hints: Sequence[Hint]) -> list[Hint]:
    """Those about ranges of angles that are plainly at odds with the policy, unless they are strict."""
    spans = _spans(lesson)
    return [
        hint
        for hint in hints
        if hint.key[-2] == "angles"
        and hint.is_written_out
        and not hint.is_passed
        and hint.share > MOSTLY
        and hint.off > FAR_OFF
        and lesson.strictness("angles", spans[hint.key]) in ("loose", "normal")
    ]


def normal_angles(lesson: Lesson) -> dict[Key, Range]:
    """The ranges of angles that are advice of normal strictness."""
    return {
        key: span
        for key, span in _spans(lesson).items()
        if key[-2] == "angles" and lesson.strictness("angles", span) == "normal"
    }


def loosened(lesson: Lesson) -> Lesson:
    """The lesson with its normal advice about angles made loose."""
    for key, span in normal_angles(lesson).items():
        loose = span.model_copy(update={"advice": "loose"})
        lesson = edit_lesson(lesson, key, loose.model_dump(mode="json"))
    return lesson


def _spans(lesson: Lesson) -> dict[Key, Range]:
    return {(*key, kind, name): span for key, block in lesson.limits() for kind, name, span in block.ranges()}


def _scale(lesson: Lesson, key: Key, width: float) -> tuple[tuple[float, float], float]:
    """The limits of a range's ends, and the round step that they move by."""
    if key[-2] == "angles":
        return Names(lesson).joint(str(key[-1]), key).limits, 5.0
    if key[-2] == "commands":
        return (-1.0, 1.0), 0.1
    return (-math.inf, math.inf), 10.0 ** math.floor(math.log10(abs(width) / 2 or 1))
