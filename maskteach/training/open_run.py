"""A run's folder, kept in step with its learner: made or resumed, with its checkpoints and lessons."""

import atexit
import os
import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Self

from maskteach.callbacks.reporting import check_order
from maskteach.errors import InputError, LessonError, RunError
from maskteach.files.writing import BusyError
from maskteach.lesson.loading import lesson_text, names_code
from maskteach.lesson.schema import Lesson
from maskteach.lesson.task import scoring
from maskteach.parallel.env_workers import WorkerError
from maskteach.rollout.random_play import path_findings
from maskteach.runs.building import config_lesson, lesson_name
from maskteach.runs.config import Config
from maskteach.runs.folder import UNFINISHED, RunFolder
from maskteach.runs.onboard import check_onboard
from maskteach.runs.plan import Origin
from maskteach.runs.record import StepCount
from maskteach.runs.robot_settings import self_contained
from maskteach.runs.snapshot import Metadata, Snapshot
from maskteach.teaching import Teaching, written
from maskteach.training.learner import Learner
from maskteach.training.replay_files import ReplayFiles
from maskteach.training.transfer import start_from

SMALL_LESSON = 16 * 1024  # characters; an edit leaves such a lesson far below a file's limits


class OpenRun:
    """It holds the folder's lock and the envs until it is closed, so use it as a context manager.

    Args:
        config: To resume, the run's own, perhaps with more steps.
        out: The run's folder.
        lesson: Replaces the config's.
        resume: Whether to go on from the folder's checkpoint.
        make_learner: Takes the arguments of a Learner.
        lessons: Those that the config names and that are read already, so that they need no file.
        origin: Gives a new run its first policy.
    """

    def __init__(
        self,
        config: Config,
        out: str | os.PathLike[str],
        lesson: Teaching = None,
        resume: bool = False,
        make_learner: Callable[[Config, Teaching, Metadata], Learner] = Learner,
        lessons: Mapping[str, Lesson] | None = None,
        origin: Origin | None = None,
    ) -> None:
        self.folder, self._make_learner = RunFolder(out), make_learner
        self.newcomers: list[str] = []
        """The inputs and actions that the origin's policy did not have."""
        self._unwritten: list[tuple[Lesson, StepCount, str]] = []
        self._began = self._saved = time.monotonic()
        with ExitStack() as self._resources:
            self._resources.callback(self.folder.unlock)
            if resume:
                self._resume(config, lesson)
            else:
                self._create(self_contained(config, None, lesson), lesson, lessons or {}, origin)
            self._open()
            self._resources = self._resources.pop_all()
        atexit.register(self._resources.close)  # so that envs are closed, and the folder is unlocked

    def _open(self) -> None:
        """For a subclass to start more, once the run is ready. What it adds to `_resources` is closed with the run."""

    def _build(self, config: Config, lesson: Teaching, metadata: Metadata) -> None:
        self.learner = self._make_learner(config, lesson, metadata)
        self._resources.callback(self.learner.close)
        self.config = self.learner.config
        buffer = getattr(self.learner.model, "replay_buffer", None)
        self._replay_files = None if buffer is None else ReplayFiles(self.folder.path, buffer)

    def _create(
        self, config: Config, lesson: Teaching, lessons: Mapping[str, Lesson], origin: Origin | None
    ) -> None:
        folder = self.folder
        folder.check_free()
        lesson = config_lesson(config, 0, lessons) if lesson is None else lesson
        self._build(config, lesson, Metadata())
        if origin:
            self.newcomers = start_from(origin, self.learner)
        staged = _stage_lessons(config, lesson, lessons)
        failure = None
        try:
            for stage in reversed(range(len(config.stages))):
                self.learner.set_tasks(stage)
                self._check(staged.get(stage, lesson))
            self.learner.dry_run()
            for finding in self.learner.envs.visit_env(0, partial(path_findings, written(lesson))):
                warnings.warn(finding.message, stacklevel=2)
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
        last = folder.snapshot("last")
        folder.kept()  # a best model that is damaged or missing is refused before anything is rewritten
        folder.check_lessons(config)
        metadata = last.metadata
        is_code = names_code(lesson_name(config, metadata.stage))
        self._build(config, config_lesson(config, metadata.stage) if is_code else last.lesson, metadata)
        metadata.totals = {name: metadata.totals.get(name, 0) for name in self.learner.monitor.totals}
        self.learner.restore(last, str(folder.path))
        if self._replay_files:
            self._replay_files.load(metadata.replay_rows)
        self._began -= metadata.seconds
        self.learner.dry_run()
        folder.rewind(self.learner.step_count)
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
        """For how long the run has been open, with the times before it was resumed."""
        return time.monotonic() - self._began

    @property
    def lesson(self) -> Teaching:
        return self.learner.batch.lesson

    def snapshot(self) -> Snapshot:
        """A copy of the model as it is now."""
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

    def checkpoint(self) -> None:
        """Saves all that the run needs to go on from here."""
        self._write_lessons()
        snapshot = finite(self.learner.snapshot(self.seconds, with_optimizer=True))
        if self._replay_files:
            self._replay_files.save()
        self.folder.save(snapshot, "checkpoint")
        self._saved = time.monotonic()

    def checkpoint_if_due(self) -> None:
        """Once in `checkpoint_seconds`. If another program holds the file, it tries again after as long."""
        if time.monotonic() - self._saved < self.config.checkpoint_seconds:
            return
        try:
            self.checkpoint()
        except BusyError as error:
            warnings.warn(f"{error}; training goes on, and will try again", stacklevel=2)
            self._saved = time.monotonic()

    def _stopped_by(self, error: InputError) -> InputError:
        kept = f"The last good checkpoint is saved in {self.folder.path}; go on with --resume."
        stopped = type(error)(f"training stopped at step {self.steps}: {error}\n{kept}")
        stopped.cause = error
        return stopped


def finite(snapshot: Snapshot) -> Snapshot:
    """The snapshot, unless training has diverged."""
    name = snapshot.not_finite()
    if name:
        raise diverged(name)
    return snapshot


def diverged(name: str) -> RunError:
    """The error for an array of a snapshot that holds NaN or infinity."""
    return RunError(f"{name} is no longer finite; lower the learning rate or reward.scale")


def _stage_lessons(config: Config, first: Teaching, lessons: Mapping[str, Lesson]) -> dict[int, Teaching]:
    """Those of the stages that name one."""
    staged = {}
    for index, stage in enumerate(config.stages):
        if stage.lesson:
            staged[index] = lesson = config_lesson(config, index, lessons)
            if index and not (isinstance(lesson, Lesson) and isinstance(first, Lesson)):
                raise config.error(
                    ("stages", index, "lesson"),
                    "a stage can only replace a lesson file with a lesson file; give the first stage one",
                )
    return staged
