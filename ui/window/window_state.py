"""window.json, in a run's folder: what the window takes up again with --resume."""

import os
import warnings
from pathlib import Path

from pydantic import BaseModel

from maskteach.errors import InputError
from maskteach.files.writing import set_aside, write_file
from maskteach.lesson.loading import lesson_from_text, lesson_text
from maskteach.lesson.schema import Lesson
from maskteach.runs.record import MAX_BYTES, reading
from maskteach.ui.window.lesson_file import LessonFile

NAME = "window.json"
MOST_KEPT = 100  # steps to undo that are saved with a run


class WindowState(BaseModel):
    format: int = 1
    path: str | None = None
    """Of the lesson's file, from the run's folder."""
    text: str = ""
    """What that file held when it was last opened or saved."""
    saved: str | None = None
    widened: float = 0.0
    past: list[str] = []
    future: list[str] = []


def read_window_state(run: Path) -> WindowState | None:
    """A damaged one costs only Undo. It is set aside, since the window would write over it."""
    if not (file := run / NAME).exists():
        return None
    try:
        with reading(file, MAX_BYTES, "Undo starts empty"):
            window_state = WindowState.model_validate_json(file.read_bytes())
            lessons([*window_state.past, *window_state.future, *filter(None, [window_state.saved])], "")
    except InputError as error:
        warnings.warn(f"{error}. The file is kept as {set_aside(file).name}", stacklevel=2)
        return None
    return window_state


def lessons(texts: list[str], name: str) -> list[Lesson]:
    return [lesson_from_text(text, name or "lesson") for text in texts]


class WindowStateWriter:
    def __init__(self, run: Path) -> None:
        self._run = run
        self._texts: dict[int, tuple[Lesson, str]] = {}

    def texts(self, lessons: list[Lesson]) -> list[str]:
        for lesson in lessons:
            if id(lesson) not in self._texts:
                self._texts[id(lesson)] = lesson, lesson_text(lesson)
        return [self._texts[id(lesson)][1] for lesson in lessons]

    def write(self, file: LessonFile, past: list[Lesson], future: list[Lesson]) -> None:
        window_state = WindowState(
            path=_from(self._run, file.path) if file.path else None,
            text=file.text,
            saved=self.texts([file.saved])[0] if file.saved else None,
            widened=file.widened,
            past=self.texts(past[-MOST_KEPT:]),
            future=self.texts(future[-MOST_KEPT:]),
        )
        write_file(self._run / NAME, window_state.model_dump_json().encode())


def _from(run: Path, path: Path) -> str:
    """Relative, so that a project can be moved as a whole."""
    run, path = run.resolve(), path.resolve()
    return Path(os.path.relpath(path, run) if path.anchor == run.anchor else path).as_posix()
