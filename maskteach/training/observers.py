"""Observers that feed a run its edits: from a lesson file as it is saved, or from an earlier run."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from maskteach.errors import InputError, LessonError, MaskError
from maskteach.files.document import Source
from maskteach.lesson.loading import load_lesson
from maskteach.lesson.schema import Lesson
from maskteach.parallel.processes import handle_here
from maskteach.runs.folder import RunFolder
from maskteach.teaching import Teaching, written
from maskteach.training.trainer import Observer, Trainer

LOOK_EVERY = 0.025  # seconds, well within the tenth that an edit may take
SETTLING = 5.0  # seconds that a file which seems cut off must stay so


@contextmanager
def stop_on_signals(trainer: Trainer) -> Iterator[list[int]]:
    """Ctrl-C and SIGTERM stop the run at its next step, and are listed. A second one interrupts it."""
    received: list[int] = []

    def handle(number: int) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(number)
        trainer.stop(hurry=True)

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: handle_here(number, handle) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class Editor(Observer):
    """Makes a person's edits, and remembers what each replaced."""

    def __init__(self) -> None:
        self._replaced: list[tuple[int, Teaching]] = []

    def edit(self, trainer: Trainer, lesson: Lesson, promptly: bool = False) -> None:
        """After a LessonError or MaskError the old lesson stays."""
        before = trainer.lesson
        trainer.set_lesson(lesson, promptly=promptly)
        if trainer.lesson is not before:
            self._replaced.append((trainer.learner.stage, before))

    def take_back(self, trainer: Trainer, fault: InputError) -> bool:
        """Restores the lesson from before the latest edit, if this stage has had one."""
        if not self._replaced or self._replaced[-1][0] != trainer.learner.stage:
            return False
        trainer.set_lesson(self._replaced.pop()[1])
        return True


def run_with_edits(trainer: Trainer, observers: Sequence[Observer], total: int | None = None) -> None:
    """Like `trainer.run`, but an edit whose fault shows only in a later state is taken back."""
    while True:
        try:
            return trainer.run(observers, total)
        except (LessonError, MaskError) as error:
            if not any(
                each.take_back(trainer, error.cause or error)
                for each in observers
                if isinstance(each, Editor)
            ):
                raise


class Watch(Editor):
    """Takes up a lesson file once it has changed and then stayed the same for a moment.

    Half a file may well be a valid lesson, with rules missing. So one that has lost its end must stay so for longer.
    """

    def __init__(self, path: Path, say: Callable[[str], None]) -> None:
        super().__init__()
        self.path, self.say = path, say
        self._taken = self._seen = self._stamp()
        self._looked = self._due = 0.0

    def _stamp(self) -> tuple[int, int] | None:
        try:
            status = self.path.stat()
        except OSError:  # editors may remove a file for a moment while they save it
            return None
        return status.st_mtime_ns, status.st_size

    def on_step(self, trainer: Trainer) -> None:
        if time.monotonic() - self._looked < LOOK_EVERY:
            return
        self._looked, before, self._seen = time.monotonic(), self._seen, self._stamp()
        if self._seen != before:
            self._due = 0.0
        elif self._seen not in (None, self._taken) and self._looked >= self._due:
            try:
                self._take_up(trainer)
            except (LessonError, MaskError) as error:
                self._taken = self._seen
                self.say(f"step {trainer.steps}: refused, and going on with the last good lesson: {error}")

    def _take_up(self, trainer: Trainer) -> None:
        lesson = load_lesson(self.path)
        if self._stamp() != self._seen:
            return
        if not self._due and (old := written(trainer.lesson)) and looks_cut(lesson._source, old._source):
            self._due = self._looked + SETTLING
            self.say(
                f"step {trainer.steps}: {self.path} no longer ends as it did; waiting {SETTLING:g} s in case it is still being written"
            )
            return
        self.edit(trainer, lesson)
        self._taken = self._seen
        self.say(f"step {trainer.steps}: took up {self.path}")

    def take_back(self, trainer: Trainer, fault: InputError) -> bool:
        if is_done := super().take_back(trainer, fault):
            self.say(f"step {trainer.steps}: took back the last edit, and going on without it: {fault}")
        return is_done


def looks_cut(new: Source, old: Source) -> bool:
    last_key = next(reversed(old.lines), ())
    return last_key not in new.lines or (
        old.text.endswith("\n")
        and not new.text.endswith("\n")
        and not new.text.endswith(old.text.rstrip().rpartition("\n")[2])
    )


class _Replay(Observer):
    def __init__(self, folder: RunFolder) -> None:
        self.edits = deque(
            (e.clock, folder.lesson(e.number)) for e in folder.record.lessons if e.cause == "edit"
        )
        self.end = 0, 0

    def on_step(self, trainer: Trainer) -> None:
        now = trainer.steps, trainer.learner.updates
        while self.edits and self.edits[0][0] <= now:
            trainer.set_lesson(self.edits.popleft()[1])
        if now >= self.end:
            trainer.stop()


def replay(run: str | os.PathLike[str], trainer: Trainer, observers: Sequence[Observer] = ()) -> bool:
    """Repeats a run, with its edits, stops and resumes, on a new trainer that has its config.

    Returns whether the weights came out the same.
    """
    folder = RunFolder.open(run)
    last, starts = folder.snapshot("last"), folder.record.starts
    edits = _Replay(folder)
    ends = [*(start.clock for start in starts[1:]), (last.metadata.steps, last.metadata.updates)]
    for start, edits.end in zip(starts, ends, strict=False):
        edits.on_step(trainer)
        trainer.run([edits, *observers], start.total)
    weights = trainer.snapshot().weights
    return all((weights[name] == array).all() for name, array in last.weights.items())
