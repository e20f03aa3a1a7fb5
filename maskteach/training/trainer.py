"""One run from start to finish: its folder, lesson history, checkpoints and validation."""

import atexit
import math
import os
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from statistics import fmean
from typing import Any, Self

from maskteach.callbacks.reporting import check_order
from maskteach.errors import InputError, LessonError, MaskError, RunError
from maskteach.files.writing import BusyError
from maskteach.lesson.loading import lesson_text, names_code
from maskteach.lesson.schema import Lesson
from maskteach.lesson.task import scoring
from maskteach.lesson.widening import unwidened, widened
from maskteach.parallel.env_workers import WorkerError
from maskteach.runs.building import config_lesson, lesson_name, self_contained
from maskteach.runs.config import Config
from maskteach.runs.folder import UNFINISHED, RunFolder
from maskteach.runs.onboard import check_onboard
from maskteach.runs.plan import Origin
from maskteach.runs.record import StepCount
from maskteach.runs.snapshot import Metadata, Snapshot
from maskteach.teaching import Teaching
from maskteach.training.distributed.learner import make_stack
from maskteach.training.learner import Stop, TrainingStack
from maskteach.training.replay_files import ReplayFiles
from maskteach.training.selection import Selection
from maskteach.training.tensorboard import Tensorboard
from maskteach.training.transfer import start_from
from maskteach.training.validation import Request, Scores, Validator

MOST_WAITING = 3
SMALL_LESSON = 16 * 1024  # characters; an edit leaves such a lesson far below a file's limits


class Observer:
    """Follows a run. Its methods are called between two steps, and may call `set_lesson` or `stop`."""

    def on_step(self, trainer: "Trainer") -> None:
        """After each step of all envs, after each update, and before the first step."""

    def on_row(self, trainer: "Trainer", row: dict[str, Any]) -> None:
        """With each new row of metrics: after an update, or a validation (under "validation")."""


class Trainer:
    """Use as a context manager: `with Trainer(config, out) as trainer: trainer.run()`."""

    def __init__(
        self,
        config: Config,
        out: str | os.PathLike[str],
        lesson: Teaching = None,
        resume: bool = False,
        make_learner: Callable[[Config, Teaching, Metadata], TrainingStack] = make_stack,
        lessons: Mapping[str, Lesson] | None = None,
        origin: Origin | None = None,
    ) -> None:
        """`lesson` replaces the config's. To resume, `config` is the run's own, perhaps with more steps.

        `lessons` holds lessons that the config names and that are read already, so that they need no file.
        `origin` gives a new run its first policy.
        """
        self._lessons = lessons or {}
        self.observers: Sequence[Observer] = ()
        self._make_learner = make_learner
        self.best: Metadata | None = None
        self.newcomers: list[str] = []
        """The inputs and actions that the origin's policy did not have."""
        self._unwritten: list[tuple[Lesson, StepCount, str]] = []
        self._is_stopping = self._is_hurried = self._is_updating = False
        self._seconds, self._validated = 0.0, -1
        self._began = self._saved = time.monotonic()
        with ExitStack() as self._resources:
            self.folder = RunFolder(out)
            self._resources.callback(self.folder.unlock)
            if resume:
                self._resume(config, lesson)
            else:
                self._create(self_contained(config), lesson, origin)
            self._board = Tensorboard(self.folder.path) if config.tensorboard else None
            if self._board:
                self._resources.callback(self._board.writer.close)
            self._resources = self._resources.pop_all()
        atexit.register(self._resources.close)  # so that envs are closed, and the folder is unlocked

    def _build(self, config: Config, lesson: Teaching, metadata: Metadata) -> None:
        self.learner = self._make_learner(config, lesson, metadata)
        self._resources.callback(self.learner.close)
        self.config = self.learner.config
        self._validator = Validator(self.config, self.learner.timeout)
        self._resources.callback(self._validator.close)
        buffer = getattr(self.learner.model, "replay_buffer", None)
        self._replay_files = None if buffer is None else ReplayFiles(self.folder.path, buffer)
        self.selection, self._task = Selection(self.config.validation), scoring(lesson)

    def _create(self, config: Config, lesson: Teaching, origin: Origin | None) -> None:
        folder = self.folder
        folder.check_free()
        lesson = config_lesson(config, 0, self._lessons) if lesson is None else lesson
        self._build(config, lesson, Metadata())
        if origin:
            self.newcomers = start_from(origin, self.learner)
        staged = {
            i: config_lesson(config, i, self._lessons)
            for i, stage in enumerate(config.stages)
            if stage.lesson
        }
        for stage, each in staged.items():
            if stage and not (isinstance(each, Lesson) and isinstance(lesson, Lesson)):
                message = (
                    "a stage can only replace a lesson file with a lesson file; give the first stage one"
                )
                raise config.error(("stages", stage, "lesson"), message)
        failure = None
        try:
            for stage in reversed(range(len(config.stages))):
                self._set_tasks(stage)
                self._check(staged.get(stage, lesson))
            self.learner.dry_run()
        except WorkerError as error:
            failure = error  # the simulator's fault, not the input's, so the run is worth keeping
        folder.lock()
        folder.check_free()
        folder.write(UNFINISHED, "")
        for stage, each in staged.items():
            if isinstance(each, Lesson):
                folder.write_lesson(f"stage-{stage}.yaml", each)
        if isinstance(lesson, Lesson):
            folder.add_lesson(lesson, self.learner.step_count, "start")
        folder.write_config(self.config)
        if origin:
            folder.save(self.snapshot(), "start")
        self.checkpoint()
        folder.write_record()
        folder.remove(UNFINISHED)
        if failure is not None:
            raise self._stopped_by(failure)

    def _resume(self, config: Config, edit: Teaching) -> None:
        folder = self.folder
        RunFolder.open(folder.path)  # no lock is left in a folder that is no run
        folder.lock()
        folder.record = RunFolder.open(folder.path).record
        last, kept = folder.snapshot("last"), folder.kept()
        folder.check_lessons(config)
        is_code = names_code(lesson_name(config, last.metadata.stage))
        self._build(
            config, config_lesson(config, last.metadata.stage) if is_code else last.lesson, last.metadata
        )
        last.metadata.totals = {
            name: last.metadata.totals.get(name, 0) for name in self.learner.monitor.totals
        }
        self.learner.restore(last, str(folder.path))
        if self._replay_files:
            self._replay_files.load(last.metadata.replay_rows)
        self._seconds = last.metadata.seconds
        self.learner.dry_run()
        folder.rewind(self.learner.step_count)
        checks = folder.validations()
        self._validated = max((row["steps"] for row in checks), default=-1)
        if kept and (best := kept.metadata).score is not None:
            self.best, self._task = best, scoring(kept.lesson)
            scores = [(row.get("stage", 0), row["validation"]["mean_return"]) for row in checks]
            self.selection.resume(kept, scores if self._task is None else ())
        if folder.record.lessons:
            self.learner.batch.set_lesson(folder.lesson(folder.record.lessons[-1].number))
        if edit is not None:
            self.set_lesson(edit)
        folder.write_config(self.config)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()
        atexit.unregister(self._resources.close)

    @property
    def steps(self) -> int:
        return self.learner.steps

    @property
    def seconds(self) -> float:
        return self._seconds + time.monotonic() - self._began

    @property
    def lesson(self) -> Teaching:
        return self.learner.batch.lesson

    def snapshot(self) -> Snapshot:
        return self.learner.snapshot(self.seconds)

    def _check(self, lesson: Teaching) -> None:
        self.learner.batch.view.check(lesson)
        check_onboard(self.config, lesson, self.learner.metadata)
        if self._replay_files and scoring(lesson) != scoring(self.lesson):
            raise LessonError(
                f"the replay of {self.config.learner} holds the rewards of the lesson as it was; keep `reward`, "
                "`orders` and what they read, or start a run with --from"
            )
        check_order(self.learner.model.policy, self.learner.batch.setup_under(lesson))

    def set_lesson(self, lesson: Teaching, cause: str = "edit", promptly: bool = False) -> None:
        """Gives all envs a new lesson, and keeps it. After a LessonError or MaskError the old one stays.

        Writing it out takes longer than all the rest, so with `promptly` that follows the next step.
        """
        if lesson == self.lesson:
            return
        if not isinstance(self.lesson, Lesson) or not isinstance(lesson, Lesson):
            raise LessonError("only a lesson file can replace a lesson file in a run; start a new run")
        self._check(lesson)
        if not (promptly and 0 < len(lesson._source.text) < SMALL_LESSON):
            lesson_text(lesson)  # refuses one that has outgrown a file's limits
        self.learner.batch.set_lesson(lesson)
        self._unwritten.append((lesson, self.learner.step_count, cause))
        if not promptly:
            self._write_lessons()

    def _write_lessons(self) -> None:
        while self._unwritten:
            self.folder.add_lesson(*self._unwritten[0])
            del self._unwritten[0]
            self.folder.write_record()

    def stop(self, hurry: bool = False) -> None:
        """Ends `run` at the next step. In a hurry, models that wait for validation are not scored."""
        self._is_stopping = True
        self._is_hurried |= hurry

    def run(self, observers: Sequence[Observer] = (), total: int | None = None) -> None:
        """Trains until the run has `total` steps, by default the config's. The run is saved however it ends."""
        self.observers, self._is_stopping = observers, self._is_hurried
        self.learner.total = total or self.config.steps
        self.folder.add_start(self.learner.step_count, self.learner.total)
        self.folder.write_record()
        try:
            trains = self.steps < self.learner.total
            if trains and self.steps == 0 and self._validated < 0:
                self._validate()  # so that no run keeps a model worse than its start
            if trains:
                self.learner.learn(self._after_step, self._after_update)
            self.checkpoint()
            if self.steps > self._validated and not self._is_hurried:
                self._validate()
            self._collect(0)
            if trains and (winner := self.selection.play_off(self.play)):
                self._keep(winner)
        except BaseException as error:
            if not self._is_updating:  # half an update is no good checkpoint
                with suppress(RunError):
                    self.checkpoint()
            if isinstance(error, LessonError | MaskError | RunError):
                raise self._stopped_by(error) from None
            if isinstance(error, Exception) and (name := self.snapshot().not_finite()):
                raise self._stopped_by(_diverged(name)) from None  # torch's own error names no cause
            raise

    def _stopped_by(self, error: InputError) -> InputError:
        kept = f"The last good checkpoint is saved in {self.folder.path}; go on with --resume."
        stopped = type(error)(f"training stopped at step {self.steps}: {error}\n{kept}")
        stopped.cause = error
        return stopped

    def _after_step(self, update_follows: bool) -> None:
        self._write_lessons()
        for observer in self.observers:
            observer.on_step(self)
        if self._is_stopping or (self.steps >= self.learner.total and not update_follows):
            raise Stop
        if time.monotonic() - self._saved >= self.config.checkpoint_seconds:
            self.checkpoint(may_wait=True)
        self._is_updating = update_follows

    def _after_update(self, log: dict[str, float]) -> None:
        self._is_updating = False
        if log:
            monitor = self.learner.monitor
            recent = {"return": fmean(monitor.recent)} if monitor.has_return else {}
            self._log(
                self.learner.step_count.model_dump()
                | {"seconds": self.seconds}
                | recent
                | monitor.totals
                | log
            )
            self.set_lesson(widened(self.lesson, self.steps, list(monitor.recent)), "widen")
            every = self.config.validation.every
            if self.steps // every > max(self._validated, 0) // every:
                self._validate()
            # A score that steers the run is waited for, so that the run does not depend on timing.
            steers = self.config.validation.stop_at is not None or self.learner.stage + 1 < len(
                self.config.stages
            )
            self._collect(0 if steers else MOST_WAITING)
        self._after_step(update_follows=False)

    def checkpoint(self, may_wait: bool = False) -> None:
        self._write_lessons()
        snapshot = self._sound(self.learner.snapshot(self.seconds, with_optimizer=True))
        try:
            if self._replay_files:
                self._replay_files.save()
            self.folder.save(snapshot, "checkpoint")
        except BusyError as error:
            if not may_wait:
                raise
            warnings.warn(f"{error}; training goes on, and will try again", stacklevel=2)
        self._saved = time.monotonic()

    def _sound(self, snapshot: Snapshot) -> Snapshot:
        if name := snapshot.not_finite():
            raise _diverged(name)
        return snapshot

    def _log(self, row: dict[str, Any]) -> None:
        self.folder.log(row)
        if self._board:
            self._board.log(row)
        for observer in self.observers:
            observer.on_row(self, row)

    def _validate(self) -> None:
        self._validated = self.steps
        seeds = self.config.validation.seeds[: self.config.validation.episodes]
        self._validator.submit(Request(self._sound(self.snapshot()), seeds))

    def _collect(self, most_waiting: int) -> None:
        """Takes in the scores that are ready, and waits until no more than so many are missing."""
        while True:
            must_wait = len(self._validator.waiting) > most_waiting and not self._is_hurried
            if scored := self._validator.poll(0.05 if must_wait else 0):
                self._scored(*scored)
            elif not must_wait:
                return
            elif time.monotonic() - self._saved >= self.config.checkpoint_seconds:
                self.checkpoint(may_wait=True)

    def _scored(self, request: Request, scores: Scores | InputError | None) -> None:
        if isinstance(scores, InputError):
            if unwidened(request.snapshot.lesson) in (None, unwidened(self.lesson)):
                raise scores
            warnings.warn(
                f"a validation failed under a lesson that has since been replaced: {scores}", stacklevel=2
            )
            return
        if scores is None:
            warnings.warn("the untrained policy has no score: it never ends an episode", stacklevel=2)
            return
        snapshot, metadata = request.snapshot, request.snapshot.metadata
        metadata.score = score = scores["mean_return"]
        if not math.isfinite(score):
            raise RunError(f"the validation return is {score}; the env gave a reward that is not finite")
        if (task := scoring(snapshot.lesson)) != self._task:  # the scores so far say nothing of this one
            self.selection, self._task = Selection(self.config.validation), task
        if self.selection.enter(snapshot, scores["returns"]):
            self._keep(snapshot)
        figures = {name: value for name, value in scores.items() if isinstance(value, int | float)}
        self._log(
            metadata.model_dump(include={"steps", "updates", "seconds", "stage"})
            | {"validation": figures}
            | ({"findings": found} if (found := scores["findings"]) else {})
        )
        if not metadata.steps:
            return  # the untrained policy neither ends a stage nor the run
        stages, stop_at = self.config.stages, self.config.validation.stop_at
        if metadata.stage + 1 < len(stages):
            mark = stages[metadata.stage].promote_at
            if mark is not None and score >= mark:
                self._promote(metadata.stage + 1)
        elif stop_at is not None and score >= stop_at:
            self.stop()

    def _keep(self, snapshot: Snapshot) -> None:
        self.checkpoint()  # so that the best model is never one from after the checkpoint
        self.folder.save(snapshot, "best")
        self.best = snapshot.metadata

    def play(self, requests: Sequence[Request]) -> list[Scores | None]:
        """Once training has ended, the scores of one or two requests, played side by side. In a hurry, none."""
        return self._validator.play(requests, lambda: self._is_hurried)

    def _promote(self, stage: int) -> None:
        self.learner.stage = stage
        self._set_tasks(stage)
        if self.config.stages[stage].lesson:
            self.set_lesson(self.folder.stage_lesson(stage), "stage")
        self.checkpoint()

    def _set_tasks(self, stage: int) -> None:
        if (tasks := self.config.tasks_at(stage)) != ():
            self.learner.set_tasks(tasks)


def _diverged(name: str) -> RunError:
    return RunError(f"{name} is no longer finite; lower the learning rate or reward.scale")
