"""What the window shows and what its controls do: the lesson with its edits, the view and the trainer."""

import os
import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from maskteach.errors import InputError, LessonError
from maskteach.files.document import Key
from maskteach.lesson import widening
from maskteach.lesson.check import static_findings
from maskteach.lesson.editable import place_words
from maskteach.lesson.loading import edit_lesson, is_same, load_lesson, with_params
from maskteach.lesson.schema import Lesson
from maskteach.runs.config import Config
from maskteach.runs.plan import Plan
from maskteach.runs.snapshot import Metadata, Snapshot
from maskteach.teaching import Given
from maskteach.training.observers import looks_cut
from maskteach.ui.window.feedback import Feedback
from maskteach.ui.window.lesson_file import LessonFile, saved_as
from maskteach.ui.window.link import Kept, Opened, Overruled, Progress, Restart, Taken
from maskteach.ui.window.question import Question
from maskteach.ui.window.run import Run
from maskteach.ui.window.saved_models import Item, SavedModels
from maskteach.ui.window.viewer import MisfitError, Viewer
from maskteach.ui.window.window_state import WindowStateWriter, lessons, read_window_state

WELCOME = "Drag or click on the right, and watch what it does. Press Start to train; you can go on editing while it learns."
_KEY = re.compile(r"\b(phases|rules)(\.\w+)+")
NOTES = {
    "training": "Training. The view plays the newest policy, and edits take effect at once.",
    "stopping": "Scoring and saving the last model.",
    "stopped": "Saved in {out}. Start goes on from here.",
    "finished": "Saved in {out}. Start trains for {steps:,} steps more.",
    "failed": "Training stopped on a fault in the lesson.",
    "gone": "You can still save the lesson. Go on with: maskteach teach --resume --out {out}",
}


class Session:
    def __init__(self, plan: Plan, gives_verdicts: bool = True) -> None:
        self.out = plan.out
        self.run = Run(plan)
        self.feedback = Feedback(gives_verdicts)
        torch.set_num_threads(1)
        opened = self.run.opened
        self.config = opened.config
        self.lesson = self.shown = opened.snapshot.lesson
        """`shown` differs from `lesson` during a drag, which only the view follows. None without a lesson file."""
        self.past: list[Lesson] = []
        self.future: list[Lesson] = []
        self.refusal: tuple[Key, str] | None = None
        self.question: Question | None = None
        self.note, self.tip = WELCOME if self.lesson else "Press Start to train.", ""
        self.is_paused = self.shows_formulas = False
        self.is_held = False
        """Whether the view stands still. `is_paused` speaks of the training."""
        self.orders: Given | None = None
        """Those that the person has set for the view; None while they are drawn."""
        self._config_file = plan.config._source.name
        self._checked: tuple[Lesson | None, list[str]] = None, []
        has_angles = self.lesson and any(block.angles for _, block in self.lesson.limits())
        self.tabs = {
            "side": "form",
            "detail": "orders"
            if self.lesson and self.lesson.orders
            else "gait"
            if has_angles or (self.lesson and self.lesson.joints)
            else "mask",
        }
        self._key: Key = ()
        self._window_state, self._is_window_state_stale = WindowStateWriter(self.out), True
        self.file = LessonFile(
            self.lesson,
            Path(self.lesson._source.name) if self.lesson else None,
            0.0 if self.run.progress.steps else widening.progress(self.lesson),
        )
        try:
            self._take_up_window_state(plan)
            self.models = SavedModels(self.out, self.config)
            self.viewer = Viewer(self.config, opened.snapshot)
        except BaseException:
            self._is_window_state_stale = False
            self.close()
            raise

    def _take_up_window_state(self, plan: Plan) -> None:
        if plan.resume and self.lesson and (window_state := read_window_state(self.out)):
            path = window_state.path and Path(os.path.relpath(self.out.resolve() / window_state.path))
            self.past, self.future = (
                lessons(texts, str(path or "")) for texts in (window_state.past, window_state.future)
            )
            if plan.lesson is None and window_state.saved:
                self.file = LessonFile(
                    lessons([window_state.saved], str(path or ""))[0],
                    path or None,
                    window_state.widened,
                    window_state.text,
                )

    def close(self) -> None:
        self.feedback.close()
        self._write_window_state()
        self.run.close()

    def _write_window_state(self) -> None:
        if self._is_window_state_stale and self.lesson:
            self._is_window_state_stale = False
            self.attempt(self._window_state.write, self.file, self.past, self.future)

    @property
    def view(self) -> Viewer:
        """What is on show: a snapshot that is being watched, else the newest policy."""
        return self.models.viewer or self.viewer

    def attempt(self, action: Callable[..., object], *arguments: Any) -> None:
        """Bad input only sets `refusal`."""
        try:
            action(*arguments)
        except InputError as error:
            self.refuse((), error)

    def start(self) -> None:
        self.pause(False)
        self.run.order("start")

    def order(self, name: str, value: float) -> None:
        self.orders = (self.orders or {}) | {name: [value]}

    def draw_orders(self) -> None:
        self.orders = None

    @property
    def findings(self) -> list[str]:
        """Those of the lesson's text, and of the latest diagnosis: the window's own, or that of a validation."""
        if self.shown is not None and self._checked[0] is not self.shown:
            found = static_findings(self.shown)
            self._checked = (
                self.shown,
                [re.sub(r"^.*?(?=phases\.|rules)", "", each.message, count=1) for each in found],
            )
        rows = [row for row in self.run.rows if "validation" in row][-1:]
        latest = self.feedback.diagnosis or next(
            (row for row in rows if row["steps"] > max(self.run.edits, default=0)), {}
        )
        return [_KEY.sub(self._place, each) for each in (*self._checked[1], *latest.get("findings", ()))]

    def _place(self, key: re.Match[str]) -> str:
        parts = [int(part) if part.isdecimal() else part for part in key[0].split(".")]
        return place_words(self.shown, parts) if self.shown else key[0]

    def pause(self, is_paused: bool) -> None:
        if is_paused != self.is_paused:
            self.is_paused = is_paused
            if self.run.progress.state == "training":
                self.note = "Training is paused; the view goes on." if is_paused else NOTES["training"]
            self.run.order("pause" if is_paused else "resume")

    def edit(self, key: Key, value: Any, is_final: bool = True) -> None:
        self.change(lambda lesson: edit_lesson(lesson, key, value), key, is_final)

    def change(self, make: Callable[[Lesson], Lesson], key: Key = (), is_final: bool = True) -> None:
        """Shows an edit in the view, and if it is final, makes it. A bad one only sets `refusal`."""
        assert self.lesson is not None
        try:
            edited = make(self.lesson)
            if is_final:
                self._make(edited, key, self._remember)
            else:
                self._show(edited)
        except InputError as error:
            self._impose(self.lesson)
            self.refuse(key, error)
        else:
            self.viewer.gauges.pop(tuple(key), None)

    def _remember(self) -> None:
        self.past += [self.lesson] if self.lesson else []
        self.future.clear()

    def _make(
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
            self._key, self._is_window_state_stale = tuple(key), True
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
            if misfit.can_carry_over or not self.run.progress.steps:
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

    def _impose(self, lesson: Lesson) -> None:
        """Shows the lesson that training follows, even if the episode in view cannot go on under it."""
        try:
            self._show(lesson)
        except InputError:
            self.shown = lesson
            self._renew_viewer(self.viewer.agent.snapshot)

    def _renew_viewer(self, snapshot: Snapshot) -> None:
        view = self.viewer.look_from()
        self.viewer.env.close()
        self.viewer = Viewer(self.config, replace(snapshot, lesson=self.shown))
        self.viewer.look_from(view)
        self.models.restart_beside(self.view)

    def undo(self) -> None:
        self._travel(self.past, self.future)

    def redo(self) -> None:
        self._travel(self.future, self.past)

    def _travel(self, source: list[Lesson], target: list[Lesson]) -> None:
        if source and (left := self.lesson) is not None:

            def done() -> None:
                source.pop()
                target.append(left)
                self.viewer.gauges.clear()

            self._make(source[-1], (), lambda: None, done)

    def open(self, path: Path, note: str = "Opened {}.") -> None:
        if self.lesson is None:
            raise LessonError("only a lesson file can replace a lesson file in a run; start a new run")
        with warnings.catch_warnings(record=True, action="always") as caught:
            lesson = load_lesson(path)

        def done() -> None:
            self.viewer.gauges.clear()
            self.file = LessonFile(lesson, path, widening.progress(lesson))
            self.note = " ".join([note.format(path), *(str(warning.message) for warning in caught)])

        self._make(lesson, (), self._remember, done)

    @property
    def is_saved(self) -> bool:
        return self.file.holds(self.lesson)

    def save(self, path: Path) -> None:
        assert self.lesson is not None
        if self.file.path is None or path.resolve() != self.file.path.resolve():
            renamed = saved_as(self.lesson, path, self._config_file)
            self.file.save(renamed, path)
            self.viewer.set_lesson(renamed)
            self.lesson = self.shown = renamed
            self.run.edit(renamed)
        else:
            self.file.save(self.lesson, path)
        self.note, self._is_window_state_stale = f"Saved {path}.", True

    def _take_up_file(self) -> None:
        """What an editor has saved becomes an edit, unless that would cost edits made here."""
        assert self.file.path and self.file.saved
        path = self.file.path
        with warnings.catch_warnings(action="ignore"):
            new, old = load_lesson(path)._source, self.file.saved._source
        take_up = partial(self.open, path, "Took up what was saved in {}.")
        if self.is_saved and not (looks_cut(new, old) and len(new.lines) < len(old.lines)):
            return take_up()
        lost = place_words(self.file.saved, next((key for key in old.lines if key not in new.lines), ()))
        why = (
            f"It is shorter, and no longer has {lost}"
            if self.is_saved
            else "There are edits here that are not saved"
        )
        text = f"{path} has been changed outside the window. {why}.\n\nIf you take the file's lesson, Undo brings yours back."
        self.question = Question(text, {"Take the file's": take_up, "Keep mine": lambda: None})

    def start_again(
        self, lesson: Lesson | None = None, config: Config | None = None, keeps_policy: bool = False
    ) -> None:
        """With a fresh policy, or with the present one carried over to what it is now shown."""
        lesson = widening.unwidened(lesson or self.lesson, self.file.widened)
        config, was_trained = config or self.config, bool(self.run.progress.steps)
        kept_as = "before the phases changed" if keeps_policy else "before the fresh start"
        self._restart(
            config,
            Snapshot(Metadata(), lesson, {}),
            Restart(0, kept_as, lesson, config, keeps_policy=keeps_policy),
        )
        said = (
            "The policy keeps what it has learned, and the steps count anew. The run"
            if keeps_policy
            else "The policy is fresh. The one"
        )
        self.note = f"{said} before is in History." * was_trained

    def restore(self, item: Item) -> None:
        config, snapshot = item.open()
        if not is_same(snapshot.lesson, self.lesson):
            self._remember()
        if snapshot.lesson and self.file.saved and snapshot.lesson.name != self.file.saved.name:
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
        self._renew_viewer(snapshot)
        self._is_window_state_stale = True
        self.run.restart(order, snapshot.metadata.steps)

    def _reopen(self, opened: Opened) -> None:
        self.config = opened.config
        self.models.refresh()
        if opened.fault:
            self.lesson = self.shown = opened.snapshot.lesson
            self._renew_viewer(opened.snapshot)
            self.note = f"Refused, so the run stays as it was: {opened.fault}"
        else:
            self.viewer.agent.update(opened.snapshot)

    def tune(self) -> None:
        self.feedback.toggle_tuning(self.config, replace(self.viewer.agent.snapshot, lesson=self.lesson))

    def _offer_tuned(self) -> None:
        ended, self.feedback.tuned = self.feedback.tuned, None
        assert ended is not None
        if ended.fault:
            self.note = f"The params could not be tuned: {ended.fault}"
        elif (found := ended.result).after <= found.before:
            self.note = f"Tuning found nothing better in {found.steps:,} steps."
        else:
            values = ", ".join(f"{name} {value:g}" for name, value in found.params.items())
            text = f"On fresh episodes, this policy scores {found.after:.4g} in place of {found.before:.4g} with: {values}"
            take = partial(self.change, partial(with_params, params=found.params))
            self.question = Question(text, {"Take these values": take})

    def poll(self) -> None:
        """Takes in the news of the trainer, the feedback and the lesson's file."""
        for news in self.run.news():
            self._hear(news)
        self.feedback.poll()
        self.feedback.retire_trial(self.run.rows)
        for viewer in filter(None, (self.view, self.models.beside)):
            viewer.hold_orders(self.orders)
        if self.shown is self.lesson and not self.question:
            if self.feedback.tuned:
                self._offer_tuned()
            elif self.file.has_news():
                self.attempt(self._take_up_file)
            if not self.run.restarts:
                snapshot = replace(self.viewer.agent.snapshot, lesson=self.lesson)
                self.feedback.look_for_hints(self.config, snapshot, max(self.run.edits, default=0))
                if self.tabs["detail"] == "findings":
                    self.feedback.diagnose(self.config, snapshot)
            self._write_window_state()

    def _hear(self, news: object) -> None:
        match news:
            case Opened():
                self._reopen(news)
            case Kept():
                self.models.refresh()
                self.note = news.fault or "The snapshot is in History."
            case Progress():
                self.note = NOTES.get(news.state, "{note}").format(
                    note=self.note, out=self.out, steps=self.config.steps
                )
            case Snapshot():
                self._take_policy(news)
            case Taken() if self.refusal is None and news.steps:
                self.note = f"Training follows your edit from step {news.steps:,}."
            case Overruled():
                self._overrule(news)

    def _take_policy(self, snapshot: Snapshot) -> None:
        if snapshot.metadata.stage == self.viewer.agent.snapshot.metadata.stage:
            self.viewer.agent.update(snapshot)
        else:
            self._renew_viewer(snapshot)

    def _overrule(self, news: Overruled) -> None:
        assert isinstance(news.lesson, Lesson)
        was_saved, said = self.is_saved, (self.refusal, self.note)
        refused = self.lesson
        self._impose(news.lesson)
        self.lesson = self.shown = news.lesson
        (self.refusal, self.note), self._is_window_state_stale = said, True
        if news.refusal:
            if self.past and self.past[-1] == news.lesson:
                self.past.pop()
            self.future += [refused] if refused else []
            self.feedback.drop_trial()
            self.refuse(self._key, news.refusal)
            return
        if was_saved:
            self.file.saved = news.lesson
        if (widen := news.lesson.widen) and widen.at:
            self.note = f"The lesson's `widen` has moved every range's ends out by {widen.by * widen.at:.2f} in commands."
