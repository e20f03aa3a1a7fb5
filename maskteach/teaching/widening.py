"""Ranges that widen as training goes on. Each widening is a new lesson, so a model is kept with its own."""

import math
from collections import deque
from collections.abc import Sequence
from statistics import fmean
from typing import TypeVar

from maskteach.lesson.loading import edit_lesson
from maskteach.lesson.schema import Lesson
from maskteach.teaching.env_teacher import EnvTeacher
from maskteach.teaching.masker import STEPS
from maskteach.teaching.types import Teaching, declared

NOTCHES = 10
RECENT = 20
Taught = TypeVar("Taught", bound=Teaching)


def widened(lesson: Taught, steps: int, returns: Sequence[float]) -> Taught | Lesson:
    """The lesson as wide as its schedule says, or the same object. Ranges never narrow again."""
    if (widen := declared(lesson).widen) is None:
        return lesson
    if widen.steps is not None:
        (start, stop), reached = widen.steps, float(steps)
    elif widen.returns is not None and returns:
        (start, stop), reached = widen.returns, fmean(returns[-RECENT:])
    else:
        return lesson
    share = 1.0 if reached >= stop else 0.0 if reached <= start else (reached - start) / (stop - start)
    at = math.floor(share * NOTCHES) / NOTCHES
    return edit_lesson(declared(lesson), ("widen", "at"), at) if at > widen.at else lesson


def progress(lesson: Teaching) -> float:
    """How far its ranges have widened, from 0 to 1."""
    return widen.at if (widen := declared(lesson).widen) else 0.0


def unwidened(lesson: Taught, at: float = 0.0) -> Taught | Lesson:
    """The lesson, no wider than `at`."""
    return edit_lesson(declared(lesson), ("widen", "at"), at) if progress(lesson) > at else lesson


class Widener:
    """Widens the lesson of teachers that neither a callback nor a trainer looks after."""

    def __init__(self) -> None:
        self._returns: deque[float] = deque(maxlen=RECENT)

    def follow(
        self, lesson: Teaching, teachers: Sequence[EnvTeacher], ended: Sequence[EnvTeacher]
    ) -> Teaching:
        """The lesson after a step, in which the episodes of some teachers ended."""
        if declared(lesson).widen is None:
            return lesson
        self._returns.extend(teacher.last_return for teacher in ended)
        return widened(lesson, sum(teacher.tally[STEPS] for teacher in teachers), list(self._returns))
