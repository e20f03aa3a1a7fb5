"""What the window shows and what its controls do: the lesson with its history, the view and the trainer."""

import time
import warnings
from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from maskteach.errors import InputError, LessonError
from maskteach.files.document import Key
from maskteach.lesson.loading import SHIPPED, edit_lesson, load_lesson, save_lesson
from maskteach.lesson.schema import Lesson
from maskteach.runs.plan import Plan
from maskteach.runs.snapshot import Snapshot
from maskteach.teaching import widening
from maskteach.ui.window.link import Edit, Overruled, Progress, Taken
from maskteach.ui.window.training import start_training
from maskteach.ui.window.viewer import Viewer, dotted

WELCOME = "Drag or click on the right, and watch what it does. Press Start to train; you can go on editing while it learns."


class Session:
    def __init__(self, plan: Plan) -> None:
        self.out = plan.out
        self.process, self._link, opened = start_training(plan)
        torch.set_num_threads(1)
        self.config, self.rows, self.edits = opened.config, opened.rows, opened.edits
        self.progress = Progress("ready", opened.snapshot.metadata.steps, self.config.steps)
        self.lesson = self.shown = self._saved = opened.snapshot.lesson
        """`shown` differs from `lesson` during a drag, which only the view follows. None without a lesson file."""
        self._written_at = 0.0 if self.progress.steps else widening.progress(self.lesson)
        """How wide the person's file starts. What training adds belongs to the run, and Save leaves it out."""
        self.past: list[Lesson] = []
        self.future: list[Lesson] = []
        self.refusal: tuple[Key, str] | None = None
        self.note = WELCOME if self.lesson else "Press Start to train."
        self.is_paused = False
        self.taken: Taken | None = None
        self._number, self._key = 0, tuple[str | int, ...]()
        self._paths: dict[str, Path] = {}
        self._clock: deque[tuple[float, int]] = deque(maxlen=10)
        try:
            self.viewer = Viewer(self.config, opened.snapshot)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Returns when the run is saved and the trainer has ended."""
        self._link.close()
        try:
            self.process.join()
        except KeyboardInterrupt:  # it hangs, so the last checkpoint must do
            self.process.kill()
            raise

    def start(self) -> None:
        self.pause(False)
        self._link.send("start")

    def pause(self, is_paused: bool) -> None:
        if is_paused != self.is_paused:
            self.is_paused = is_paused
            self._clock.clear()
            self._link.send("pause" if is_paused else "resume")

    def stop(self) -> None:
        self._link.send("stop")

    @property
    def speed(self) -> float:
        """Steps a second, over the last few seconds."""
        if len(self._clock) < 2:
            return 0.0
        (began, first), (ended, last) = self._clock[0], self._clock[-1]
        return (last - first) / (ended - began) if ended - began > 0.2 else 0.0

    def edit(self, key: Key, value: Any, is_final: bool = True) -> None:
        """Shows an edit in the view, and if it is final, makes it. A bad one only sets `refusal`."""
        assert self.lesson is not None
        try:
            edited = edit_lesson(self.lesson, key, value)
            self._show(self.shown if self.shown is not None and self.shown == edited else edited)
        except InputError as error:
            self._impose(self.lesson)
            self.refuse(key, error)
            return
        self.viewer.gauges.pop(dotted(key), None)
        if is_final:
            self._commit(key)

    def refuse(self, key: Key, error: InputError) -> None:
        """Beneath its own field, a message need not say where its fault lies."""
        is_at_the_field = bool(key) and error.key[: len(key)] == tuple(key)
        self.refusal = key, error.detail if is_at_the_field else str(error)
        self.note = f"Refused, so the last good lesson stays: {error}"

    def _show(self, lesson: Lesson) -> None:
        if lesson is not self.shown:
            self.viewer.set_lesson(lesson)
        if self.refusal is not None:
            self.note = ""
        self.shown, self.refusal = lesson, None

    def _impose(self, lesson: Lesson) -> None:
        """Shows the lesson that training follows, even if the episode in view cannot go on under it."""
        try:
            self._show(lesson)
        except InputError:
            self.shown = lesson
            self._renew_viewer(self.viewer.agent.snapshot)

    def _renew_viewer(self, snapshot: Snapshot) -> None:
        self.viewer.env.close()
        self.viewer = Viewer(self.config, replace(snapshot, lesson=self.shown))

    def _commit(self, key: Key) -> None:
        assert self.lesson is not None
        if self.shown != self.lesson:
            self.past.append(self.lesson)
            self.future.clear()
            self._send(key)
        self.lesson = self.shown

    def _send(self, key: Key) -> None:
        assert self.shown is not None
        self.lesson, self._key = self.shown, tuple(key)
        self._number += 1
        self._link.send(Edit(self._number, self.lesson))

    def undo(self) -> None:
        self._travel(self.past, self.future)

    def redo(self) -> None:
        self._travel(self.future, self.past)

    def _travel(self, source: list[Lesson], target: list[Lesson]) -> None:
        if source and self.lesson is not None:
            self._show(source[-1])
            source.pop()
            target.append(self.lesson)
            self.viewer.gauges.clear()
            self._send(())

    def open(self, path: Path) -> None:
        if self.lesson is None:
            raise LessonError("only a lesson file can replace a lesson file in a run; start a new run")
        with warnings.catch_warnings(record=True, action="always") as caught:
            self._show(load_lesson(path))
        self.viewer.gauges.clear()
        self._commit(())
        self._saved, self._paths[str(path)] = self.lesson, path
        self._written_at = widening.progress(self.lesson)
        self.note = " ".join([f"Opened {path}.", *(str(warning.message) for warning in caught)])

    @property
    def path(self) -> Path | None:
        """Where Save writes. A shipped lesson and a run's own copies are never overwritten."""
        if self.lesson is None:
            return None
        name = self.lesson._source.name
        path = self._paths.get(name, Path(name))
        return None if self._is_kept(path) or not path.is_file() else path

    def _is_kept(self, path: Path) -> bool:
        folder = path.resolve().parent
        return folder.is_relative_to(SHIPPED.resolve()) or (
            folder.name == "lessons" and (folder.parent / "run.json").exists()
        )

    @property
    def is_saved(self) -> bool:
        return self.lesson == self._saved

    def save(self, path: Path) -> None:
        assert self.lesson is not None
        if self._is_kept(path):
            raise LessonError(f"{path}: this folder belongs to maskteach or to a run; choose another")
        save_lesson(widening.unwidened(self.lesson, self._written_at), path)
        self._saved, self._paths[self.lesson._source.name] = self.lesson, path
        self.note = f"Saved {path}."

    def poll(self) -> None:
        """Takes in the trainer's news."""
        while not self._link.inbox.empty():
            match news := self._link.inbox.get():
                case dict():
                    self.rows.append(news)
                case Progress():
                    self._advance(news)
                case Snapshot():
                    self._take_policy(news)
                case Taken():
                    self.taken = news
                    self.edits.append(news.steps)
                    if self.refusal is None:
                        self.note = f"Training follows your edit from step {news.steps:,}."
                case Overruled() if news.number == self._number:
                    self._overrule(news)
                case None if self.progress.state != "gone":
                    self.process.join(0.2)
                    code = self.process.exitcode or 0
                    how = f"was killed by signal {-code}" if code < 0 else f"ended with exit code {code}"
                    self._advance(replace(self.progress, state="gone", reason=f"The trainer {how}."))

    def _advance(self, progress: Progress) -> None:
        if progress.state != self.progress.state:
            self._clock.clear()
            self.note = {
                "training": "Training. The view plays the newest policy, and edits take effect at once.",
                "stopping": "Scoring and saving the last model.",
                "stopped": f"Saved in {self.out}. Start goes on from here.",
                "finished": f"Saved in {self.out}. Start trains for {self.config.steps:,} steps more.",
                "failed": "Training stopped on a fault in the lesson.",
                "gone": f"You can still save the lesson. Go on with: maskteach teach --resume --out {self.out}",
            }.get(progress.state, self.note)
        elif progress.state == "failed":
            return
        self.progress = progress
        if progress.state == "training" and not self.is_paused:
            self._clock.append((time.monotonic(), progress.steps))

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
        self.lesson, (self.refusal, self.note) = news.lesson, said
        if news.refusal:
            if self.past and self.past[-1] == news.lesson:
                self.past.pop()
            self.future += [refused] if refused else []
            self.refuse(self._key, news.refusal)
            return
        if was_saved:
            self._saved = news.lesson
        if (widen := news.lesson.widen) and widen.at:
            self.note = f"The lesson's `widen` has moved every range's ends out by {widen.by * widen.at:.2f} in commands."
