"""What can teach an env: a lesson, Python code, or nothing but the env's own mask."""

import json
import os
import zlib
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

from maskteach.lesson.loading import load_lesson
from maskteach.lesson.schema import Lesson


class TeacherObject(Protocol):
    """A Python teacher with state. It may also have `reset(obs, info)`, `observe(action, obs, info)` and `state`."""

    def action_mask(self, obs: Any, info: Any, /) -> Any:
        """One flag for each choice, True where it is allowed."""


PythonTeacher: TypeAlias = Callable[..., Any] | TeacherObject | type[TeacherObject]
Teaching: TypeAlias = Lesson | PythonTeacher | None
"""None leaves the masks to the env."""
LessonLike: TypeAlias = Teaching | str | os.PathLike[str]
"""What users give: also a shipped lesson's name, or a path."""


def as_lesson(lesson: LessonLike) -> Teaching:
    """A Lesson for a name or a path. A Python teacher, or None, stays as it is."""
    return load_lesson(lesson) if isinstance(lesson, str | os.PathLike) else lesson


def mark_of(lesson: Teaching) -> str:
    """Words that tell a lesson from others, however far it has widened."""
    if not isinstance(lesson, Lesson):
        return (
            ""
            if lesson is None
            else f"the teacher {getattr(lesson, '__qualname__', type(lesson).__qualname__)}"
        )
    data = lesson.to_data()
    data.get("widen", {}).pop("at", None)
    return f"the lesson {lesson.name} ({zlib.crc32(json.dumps(data, sort_keys=True).encode()):08x})"
