"""Ranges that widen as training goes on. Each widening is a new lesson, so a model is kept with its own."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import TypeVar

from maskteach.lesson.loading import edit_lesson
from maskteach.lesson.schema import Lesson

NOTCHES = 10
RECENT = 20
Taught = TypeVar("Taught")
"""A lesson; or a Python teacher or None, which stay as they are."""


def widened(lesson: Taught, steps: int, returns: Sequence[float]) -> Taught | Lesson:
    """The lesson as wide as its schedule says, or the same object. Ranges never narrow again."""
    if not isinstance(lesson, Lesson) or lesson.widen is None:
        return lesson
    widen = lesson.widen
    if widen.steps is not None:
        (start, stop), reached = widen.steps, float(steps)
    elif widen.returns is not None and returns:
        (start, stop), reached = widen.returns, fmean(returns[-RECENT:])
    else:
        return lesson
    share = 1.0 if reached >= stop else 0.0 if reached <= start else (reached - start) / (stop - start)
    at = math.floor(share * NOTCHES) / NOTCHES
    return edit_lesson(lesson, ("widen", "at"), at) if at > widen.at else lesson


def progress(lesson: object) -> float:
    """How far its ranges have widened, from 0 to 1."""
    return lesson.widen.at if isinstance(lesson, Lesson) and lesson.widen else 0.0


def unwidened(lesson: Taught, at: float = 0.0) -> Taught | Lesson:
    """The lesson, no wider than `at`."""
    return (
        edit_lesson(lesson, ("widen", "at"), at)
        if isinstance(lesson, Lesson) and progress(lesson) > at
        else lesson
    )
