"""What can teach an env: a lesson, Python code, or nothing but the env's own mask."""

import os
from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeAlias

from maskteach.lesson.loading import load_lesson
from maskteach.lesson.schema import Lesson


class TeacherObject(Protocol):
    """A Python teacher with state. It may also have `reset(obs, info)`, `observe(action, obs, info)` and `state`."""

    def action_mask(self, obs: Any, info: Any, /) -> Any:
        """One flag for each choice, True where it is allowed."""


PythonTeacher: TypeAlias = Callable[[Any, Mapping[str, Any]], Any] | TeacherObject | type[TeacherObject]
Teaching: TypeAlias = Lesson | PythonTeacher | None
"""None leaves the masks to the env."""
LessonLike: TypeAlias = Teaching | str | os.PathLike[str]
"""What users give: also a shipped lesson's name, or a path."""


def as_lesson(lesson: LessonLike) -> Teaching:
    """A Lesson for a name or a path. A Python teacher, or None, stays as it is."""
    return load_lesson(lesson) if isinstance(lesson, str | os.PathLike) else lesson
