"""The lesson in the window, and its edits: each is shown in the view, sent to the trainer and kept for Undo."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from maskteach.errors import InputError
from maskteach.files.document import Key
from maskteach.lesson import widening
from maskteach.lesson.editable import place_words
from maskteach.lesson.loading import edit_lesson, is_same
from maskteach.lesson.schema import Lesson
from maskteach.runs.config import Config
from maskteach.runs.snapshot import Metadata, Snapshot
from maskteach.ui.window.feedback import Feedback
from maskteach.ui.window.lesson_file import LessonFile
from maskteach.ui.window.link import Restart
from maskteach.ui.window.question import Question
from maskteach.ui.window.run import Run
from maskteach.ui.window.saved_models import Item, SavedModels
from maskteach.ui.window.viewer import MisfitError, Viewer

WELCOME = "Drag or click on the right, and watch what it does. Press Start to train; you can go on editing while it learns."


class Editing:
    """The lesson that the view and the trainer follow, and every way to change it."""

    def __init__(self, run: Run, feedback: Feedback, out: Path) -> None:
        self.run, self.feedback, self.out = run, feedback, out
        self.config = run.opened.config
        self.lesson = self.shown = run.opened.snapshot.lesson
        """`shown` differs from `lesson` during a drag, which only the view follows. None without a lesson file."""
        self.past: list[Lesson] = []
        self.future: list[Lesson] = []
        self.last_key: Key = ()
        """That of the latest edit."""
        self.has_changed = True
        """Since the window's state was last written."""
        self.refusal: tuple[Key, str] | None = None
        self.question: Question | None = None
        self.note = WELCOME if self.lesson else "Press Start to train."
        self.file = LessonFile(
            self.lesson,
            Path(self.lesson._source.name) if self.lesson else None,
            0.0 if run.progress.steps else widening.progress(self.lesson),
        )
        self.models = SavedModels(out, self.config)
        self.viewer = Viewer(self.config, run.opened.snapshot)

    @property
    def view(self) -> Viewer:
        """What is on show: a snapshot that is being watched, else the newest policy."""
        return self.models.viewer or self.viewer

    @property
    def is_saved(self) -> bool:
        return self.file.holds(self.lesson)

    def attempt(self, action: Callable[..., object], *arguments: Any) -> None:
        """Bad input only sets `refusal`."""
        try:
            action(*arguments)
        except InputError as error:
            self.refuse((), error)

    def edit(self, key: Key, value: Any, is_final: bool = True) -> None:
        self.change(lambda lesson: edit_lesson(lesson, key, value), key, is_final)

    def change(self, make: Callable[[Lesson], Lesson], key: Key = (), is_final: bool = True) -> None:
        """Shows an edit in the view, and if it is final, makes it. A bad one only sets `refusal`."""
        assert self.lesson is not None
        try:
            edited = make(self.lesson)
            if is_final:
                self.make(edited, key, self.remember)
            else:
                self._show(edited)
        except InputError as error:
            self.impose(self.lesson)
            self.refuse(key, error)
        else:
            self.viewer.gauges.pop(tuple(key), None)

    def remember(self) -> None:
        self.past += [self.lesson] if self.lesson else []
        self.future.clear()

    def make(
        self, lesson: Lesson, key: Key, record: Callable[[], None], done: Callable[[], None] = lambda: None
    ) -> None:
        """`record` notes the edit for Undo. If the policy cannot take it, that waits for the person's answer."""

        def commit(restart_under: Config | None, keeps_policy: bool = False) -> None:
            before = self.lesson
            assert before is not None
            if not is_same(lesson, before):
                self.feedback.note_edit(
                    restart_under or self.config,
                    before,
                    lesson,
                    0 if restart_under else self.run.progress.steps,
                )
                record()
            self.last_key, self.has_changed = tuple(key), True
            if restart_under:
                self.start_again(lesson, restart_under, keeps_policy)
            else:
                self.lesson = self.shown = lesson
                if lesson != before:
                    self.run.edit(lesson)
            done()

        try:
            self._show(lesson)
        except MisfitError as misfit:
            if misfit.can_carry_over or not self.run.steps:
                return commit(misfit.config, misfit.can_carry_over)
            text = f"The policy that is training cannot take this edit: {misfit}.\n\nA fresh one can. The present one stays in History."
            self.question = Question(text, {"Start a fresh policy": partial(commit, misfit.config)})
        else:
            commit(None)

    def refuse(self, key: Key, error: InputError) -> None:
        """Beneath its own field, a message need not say where its fault lies."""
        is_at_the_field = bool(key) and error.key[: len(key)] == tuple(key)
        words = str(error)
        if self.lesson and error.key and words.startswith(self.lesson._source.name or self.lesson.name):
            key, words = key or error.key, f"{place_words(self.lesson, error.key)}: {error.detail}"
        self.refusal = key, error.detail if is_at_the_field else words
        self.note = f"Refused, so the last good lesson stays: {words}"

    def _show(self, lesson: Lesson) -> None:
        if lesson != self.shown:
            self.viewer.set_lesson(lesson)
            self.models.stop_watching()
        self.dismiss()
        if not is_same(lesson, self.shown):
            self.shown = lesson

    def dismiss(self) -> None:
        if self.refusal is not None:
            self.note, self.refusal = "", None

    def impose(self, lesson: Lesson) -> None:
        """Shows the lesson that training follows, even if the episode in view cannot go on under it."""
        try:
            self._show(lesson)
        except InputError:
            self.shown = lesson
            self.renew_viewer(self.viewer.agent.snapshot)

    def renew_viewer(self, snapshot: Snapshot) -> None:
        view = self.viewer.look_from()
        self.viewer.env.close()
        self.viewer = Viewer(self.config, replace(snapshot, lesson=self.shown))
        self.viewer.look_from(view)
        self.models.restart_rival(self.view)

    def undo(self) -> None:
        self._travel(self.past, self.future)

    def redo(self) -> None:
        self._travel(self.future, self.past)

    def _travel(self, source: list[Lesson], target: list[Lesson]) -> None:
        left = self.lesson
        if source and left is not None:

            def done() -> None:
                source.pop()
                target.append(left)
                self.viewer.gauges.clear()

            self.make(source[-1], (), lambda: None, done)

    def start_again(
        self, lesson: Lesson | None = None, config: Config | None = None, keeps_policy: bool = False
    ) -> None:
        """With a fresh policy, or with the present one carried over to what it is now shown."""
        lesson = widening.unwidened(lesson or self.lesson, self.file.widened)
        config, was_trained = config or self.config, bool(self.run.steps)
        kept_as = "before the phases changed" if keeps_policy else "before the fresh start"
        self._restart(
            config,
            Snapshot(Metadata(), lesson, {}),
            Restart(0, kept_as, lesson, config, keeps_policy=keeps_policy),
        )
        said = (
            "The policy keeps what it has learned. The run"
            if keeps_policy
            else "The policy is fresh. The one"
        )
        self.note = f"{said} before is in History." * was_trained

    def restore(self, item: Item) -> None:
        config, snapshot = item.open()
        if not is_same(snapshot.lesson, self.lesson):
            self.remember()
        if (
            snapshot.lesson
            and self.file.saved
            and snapshot.lesson.name not in {self.file.saved.name, *self.file.former_names}
        ):
            self.file = LessonFile(None, None)  # that file holds another gait
        self.feedback.drop_trial()
        self._restart(
            config,
            snapshot,
            Restart(0, f"before going back to {item.name}", None, None, item.path, item.which),
        )
        self.note = f"Restored {item.name}. What was here before is in History."

    def _restart(self, config: Config, snapshot: Snapshot, order: Restart) -> None:
        self.models.stop_watching()
        self.feedback.forget_policy()
        self.config, self.lesson, self.shown, self.refusal = config, snapshot.lesson, snapshot.lesson, None
        self.renew_viewer(snapshot)
        self.has_changed = True
        self.run.restart(order, snapshot.metadata.steps)
