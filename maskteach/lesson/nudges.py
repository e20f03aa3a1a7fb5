"""Whether an edit only nudges a lesson's numbers."""

import math
import re
from typing import Any

from maskteach.lesson.schema import Lesson

NUDGE = 0.1
"""As a share of a range's width, or of any other number's size."""
_NUMBER = re.compile(r"(?<![\w.\[])(\d+\.?\d*)")  # not a part of a name, nor an index


def is_nudge(before: Lesson, after: Lesson) -> bool:
    return _is_near(before.to_data(), after.to_data())


def _is_near(old: Any, new: Any) -> bool:
    match old, new:
        case dict(), dict():
            return list(old) == list(new) and all(
                old[key] == new[key] if key in ("allow", "forbid", "given") else _is_near(old[key], new[key])
                for key in old
            )
        case [int() | float() as low, int() | float() as high], [int() | float(), int() | float()]:
            return bool(max(abs(new[0] - low), abs(new[1] - high)) <= NUDGE * (high - low))
        case list(), list():
            return len(old) == len(new) and all(map(_is_near, old, new))
        case int() | float(), int() | float():
            return math.isclose(old, new, rel_tol=NUDGE)
        case str(), str():
            was, now = _NUMBER.split(old), _NUMBER.split(new)
            return was[::2] == now[::2] and all(map(_is_near, map(float, was[1::2]), map(float, now[1::2])))
    return bool(old == new)
