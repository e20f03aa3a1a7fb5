"""What the window reads from disk and writes there: lesson files, and its own state for --resume."""

import os
import warnings
from functools import partial
from pathlib import Path

from maskteach.errors import LessonError
from maskteach.lesson import widening
from maskteach.lesson.editable import place_words
from maskteach.lesson.loading import load_lesson
from maskteach.runs.plan import Plan
from maskteach.training.observers import looks_cut
from maskteach.ui.window.editing import Editing
from maskteach.ui.window.lesson_file import LessonFile, saved_as
from maskteach.ui.window.question import Question
from maskteach.ui.window.window_state import WindowStateWriter, lessons, read_window_state


class Saving:
    def __init__(self, editing: Editing, config_file: str) -> None:
        self._editing, self._config_file = editing, config_file
        self._window_state = WindowStateWriter(editing.out)

    def take_up_window_state(self, plan: Plan) -> None:
        editing = self._editing
        window_state = read_window_state(editing.out) if plan.resume and editing.lesson else None
        if window_state:
            path = window_state.path and Path(os.path.relpath(editing.out.resolve() / window_state.path))
            editing.past, editing.future = (
                lessons(texts, str(path or "")) for texts in (window_state.past, window_state.future)
            )
            if plan.lesson is None and window_state.saved:
                editing.file = LessonFile(
                    lessons([window_state.saved], str(path or ""))[0],
                    path or None,
                    window_state.widened,
                    window_state.text,
                )

    def write_window_state(self) -> None:
        editing = self._editing
        if editing.has_changed and editing.lesson:
            editing.has_changed = False
            editing.attempt(self._window_state.write, editing.file, editing.past, editing.future)

    def open(self, path: Path, note: str = "Opened {}.") -> None:
        editing = self._editing
        if editing.lesson is None:
            raise LessonError("only a lesson file can replace a lesson file in a run; start a new run")
        with warnings.catch_warnings(record=True, action="always") as caught:
            lesson = load_lesson(path)

        def done() -> None:
            editing.viewer.gauges.clear()
            editing.file = LessonFile(lesson, path, widening.progress(lesson))
            editing.note = " ".join([note.format(path), *(str(warning.message) for warning in caught)])

        editing.make(lesson, (), editing.remember, done)

    def save(self, path: Path) -> None:
        editing = self._editing
        assert editing.lesson is not None
        file = editing.file
        if (
            file.path is None
            or path.resolve() != file.path.resolve()
            or editing.lesson.name in file.former_names
        ):
            renamed = saved_as(editing.lesson, path, self._config_file)
            file.save(renamed, path)
            file.former_names = (file.former_names | {editing.lesson.name}) - {renamed.name}
            editing.viewer.set_lesson(renamed)
            editing.lesson = editing.shown = renamed
            editing.run.edit(renamed, is_renaming=True)
        else:
            editing.file.save(editing.lesson, path)
        editing.note, editing.has_changed = f"Saved {path}.", True

    def take_up_file(self) -> None:
        """What an editor has saved becomes an edit, unless that would cost edits made here."""
        editing = self._editing
        assert editing.file.path and editing.file.saved
        path = editing.file.path
        with warnings.catch_warnings(action="ignore"):
            new, old = load_lesson(path)._source, editing.file.saved._source
        take_up = partial(self.open, path, "Took up what was saved in {}.")
        if editing.is_saved and not (looks_cut(new, old) and len(new.lines) < len(old.lines)):
            return take_up()
        lost = place_words(editing.file.saved, next((key for key in old.lines if key not in new.lines), ()))
        why = (
            f"It is shorter, and no longer has {lost}"
            if editing.is_saved
            else "There are edits here that are not saved"
        )
        text = f"{path} has been changed outside the window. {why}.\n\nIf you take the file's lesson, Undo brings yours back."
        editing.question = Question(text, {"Take the file's": take_up, "Keep mine": lambda: None})
