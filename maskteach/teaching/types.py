"""What can teach an env: a lesson, Python code, or nothing but the env's own mask."""

import json
import os
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeAlias

from maskteach.errors import LessonError
from maskteach.lesson.formats import oldest_data
from maskteach.lesson.loading import load_lesson
from maskteach.lesson.schema import Lesson

Info = Mapping[str, Any]
Rows = list[int]
"""Some envs of a batch, by their numbers."""
Tally = Counter[tuple[str, ...]]
"""Counts under ("phase", name), ("transition", source, target), ("skipped", rule) and STEPS."""
STEPS = ("physics_steps",)
OWN_MASK = "the env's own mask"


class TeacherObject(Protocol):
    """A Python teacher with state. It may also have `reset(obs, info)`, `observe(action, obs, info)` and `state`."""

    def action_mask(self, obs: Any, info: Any, /) -> Any:
        """One flag for each choice, True where it is allowed."""


PythonTeacher: TypeAlias = Callable[..., Any] | TeacherObject | type[TeacherObject]
Teaching: TypeAlias = Lesson | PythonTeacher | None
"""None leaves the masks to the env."""
OneLesson: TypeAlias = Teaching | str | os.PathLike[str] | Mapping[str, Any]
LessonLike: TypeAlias = OneLesson | list[OneLesson] | tuple[OneLesson, ...]
"""What users give: also a shipped lesson's name, a path or a dict; or a list, whose masks all hold."""


_BLANK = Lesson.model_construct(actions=())


def declared(teaching: Teaching) -> Lesson:
    """The lesson, to read its keys. A Python teacher, or none, declares nothing: no phase, order or mirror."""
    return teaching if isinstance(teaching, Lesson) else _BLANK


def written(teaching: Teaching) -> Lesson | None:
    """The lesson, if it is one that a file can hold."""
    return teaching if isinstance(teaching, Lesson) else None


def as_lesson(lesson: LessonLike) -> Teaching:
    """A Lesson for a name, a path or a dict. A Python teacher, or None, stays as it is."""
    if isinstance(lesson, list | tuple):
        raise LessonError("give one lesson here; the Python teachers beside it stay as they are")
    return load_lesson(lesson) if isinstance(lesson, str | os.PathLike | Mapping) else lesson


def split(given: LessonLike) -> tuple[Teaching, tuple[PythonTeacher, ...]]:
    """The one that leads, which is the lesson if there is any, and the Python teachers beside it."""
    parts = [as_lesson(each) for each in (given if isinstance(given, list | tuple) else [given])]
    lessons = [each for each in parts if isinstance(each, Lesson)]
    code = [each for each in parts if not isinstance(each, Lesson | None)]
    if len(lessons) > 1:
        raise LessonError("a list takes one lesson, and any number of Python teachers; merge the lessons")
    return (lessons[0], tuple(code)) if lessons else (code[0] if code else None, tuple(code[1:]))


def mark_of(lesson: Teaching) -> str:
    """Words that tell a lesson from others, however far it has widened."""
    return marks_of(lesson)[0]


def marks_of(lesson: Teaching) -> list[str]:
    """Its mark, and the one that it would have without its rules of goals alone, which change no mask.

    One that states no format means the same in format 1, under which a model may have been trained.
    """
    if lesson is None:
        return [""]
    if not isinstance(lesson, Lesson):
        return [f"the teacher {getattr(lesson, '__qualname__', type(lesson).__qualname__)}"]
    data = oldest_data(lesson)
    data.get("widen", {}).pop("at", None)
    rules = [rule for rule in data.get("rules", ()) if set(rule) - {"name", "when", "goals"}]
    bare = {key: value for key, value in (data | {"rules": rules}).items() if key != "rules" or rules}
    return [
        f"the lesson {lesson.name} ({zlib.crc32(json.dumps(each, sort_keys=True).encode()):08x})"
        for each in (data, bare, *([] if lesson._states_format else [data | {"format": 1}]))
    ]
