"""A teacher that is fed observations by hand."""

from pathlib import Path

import numpy as np
from gymnasium import spaces

from maskteach import Teacher
from maskteach.lesson.loading import lesson_from_text

DATA = Path(__file__).parent.parent / "data"
WALKER = (DATA / "plain-walker.yaml").read_text(encoding="utf-8")


def started(text, sizes, obs=(0, 0), info=None, starts=None, **options):
    teacher = Teacher(lesson_from_text(text, "my.yaml"), spaces.MultiDiscrete(sizes, start=starts), **options)
    teacher.reset(obs, info or {})
    return teacher


def allowed(teacher):
    """The allowed choices of each dimension."""
    ends = np.cumsum(teacher.layout.sizes)[:-1]
    return [np.flatnonzero(flags).tolist() for flags in np.split(teacher.mask, ends)]


def bins(first, last):
    return list(range(first, last + 1))
