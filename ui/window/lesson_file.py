"""The person's lesson file: where Save writes, and whether anything else has written there."""

import os
import time
from contextlib import suppress
from pathlib import Path

from maskteach.errors import LessonError
from maskteach.files.document import read_text
from maskteach.files.fields import MAX_NAME, fold
from maskteach.lesson import widening
from maskteach.lesson.loading import SHIPPED, is_same, lesson_from_data, save_lesson
from maskteach.lesson.schema import Lesson
from maskteach.runs.config import load_config

LOOK_EVERY = 0.25


def is_kept(path: Path) -> bool:
    """A shipped lesson and a run's own copies are never overwritten."""
    folder = path.resolve().parent
    return folder.is_relative_to(SHIPPED.resolve()) or (
        folder.name == "lessons" and (folder.parent / "run.json").exists()
    )


def saved_as(lesson: Lesson, path: Path, config_file: str) -> Lesson:
    """Named after its new file, and naming the config that it has been taught under, as seen from there."""
    config, data = Path(config_file), lesson.to_data() | {"name": fold(path.stem)[:MAX_NAME]}
    if config.is_file() and config.resolve().is_relative_to(SHIPPED.resolve()):
        data["config"] = config.stem
    elif config.is_file() and not (config.parent / "run.json").exists() and not load_config(config).imports():
        with suppress(ValueError):  # on another drive
            data["config"] = Path(os.path.relpath(config, path.parent)).as_posix()
    return lesson_from_data(data, lesson._source)


class LessonFile:
    def __init__(
        self, lesson: Lesson | None, path: Path | None, widened: float = 0.0, text: str | None = None
    ) -> None:
        self.path = path if path and path.is_file() and not is_kept(path) else None
        self.saved = lesson
        """The lesson as it was last opened or saved."""
        self.text = (lesson._source.text if lesson else "") if text is None else text
        """What the file held then."""
        self.widened = widened
        """How wide the file starts. What training adds belongs to the run, and Save leaves it out."""
        self.former_names: set[str] = set()
        """Those that the lesson had before it was saved under another."""
        self._seen, self._reported, self._due = self.text, self.text, 0.0

    def holds(self, lesson: Lesson | None) -> bool:
        return is_same(lesson, self.saved)

    def on_disk(self) -> str:
        """A file that is gone, as while an editor saves it, counts as unchanged."""
        try:
            return read_text(self.path, LessonError) if self.path else self.text
        except LessonError:
            return self.text

    def has_news(self) -> bool:
        """True once for each change, when it has stayed the same for a moment."""
        if time.monotonic() < self._due:
            return False
        self._due, before, self._seen = time.monotonic() + LOOK_EVERY, self._seen, self.on_disk()
        if self._seen != before or self._seen in (self.text, self._reported):
            return False
        self._reported = self._seen
        return True

    def save(self, lesson: Lesson, path: Path) -> None:
        if is_kept(path):
            raise LessonError(f"{path}: this folder belongs to maskteach or to a run; choose another")
        save_lesson(widening.unwidened(lesson, self.widened), path)
        self.path, self.saved = path, lesson
        self.text = self._reported = self.on_disk()
