"""One run from start to finish: its folder, lesson history, checkpoints and validation."""

import atexit
import math
import os
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from statistics import fmean
from typing import Any, Self

from maskteach.callbacks.reporting import check_order
from maskteach.errors import InputError, LessonError, MaskError, RunError
from maskteach.lesson.files import lesson_text
from maskteach.lesson.schema import Lesson
from maskteach.runs.building import config_lesson, lesson_name
from maskteach.runs.config import Config, names_code
from maskteach.runs.folder import RunFolder
from maskteach.runs.learner import Learner, Stop
from maskteach.runs.playoff import Finalist, Playoff
from maskteach.runs.record import Moment
from maskteach.runs.snapshot import Facts, Snapshot
from maskteach.runs.validation import Request, Scores, Validator
from maskteach.runs.workers import WorkerError
from maskteach.teaching.widening import widened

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
        lesson: Any = None,
        resume: bool = False,
        make_learner: Callable[[Config, Any, Facts], Learner] = Learner,
    ) -> None:
        """`lesson` replaces the config's. To resume, `config` is the run's own, perhaps with more steps."""
        self.observers: Sequence[Observer] = ()
        self._make_learner = make_learner
        self.best: Facts | None = None
        self._highest = -1, -math.inf
        """The latest stage that was validated, and its highest score."""
        self._unwritten: list[tuple[Lesson, Moment, str]] = []
        self._is_stopping = self._is_hurried = self._is_updating = False
        self._seconds, self._validated = 0.0, -1
        self._began = self._saved = time.monotonic()
        with ExitStack() as self._resources:
            self.folder = RunFolder(out)
            self._resources.callback(self.folder.unlock)
            if resume:
                self._resume(config, lesson)
            else:
                self._create(config, lesson)
            self._resources = self._resources.pop_all()
        atexit.register(self._resources.close)  # or Python would wait for the child processes forever

    def _build(self, config: Config, lesson: Any, facts: Facts) -> None:
        self.learner = self._make_learner(config, lesson, facts)
        self._resources.callback(self.learner.close)
        self.config = self.learner.config
        self._validator = Validator(self.config, self.learner.timeout)
        self._resources.callback(self._validator.close)
        self._playoff = Playoff(len(self.config.validation.seeds))

    def _create(self, config: Config, lesson: Any) -> None:
        folder = self.folder
        folder.check_free()
        lesson = config_lesson(config) if lesson is None else lesson
        self._build(config, lesson, Facts())
        staged = {i: config_lesson(config, i) for i, stage in enumerate(config.stages) if stage.lesson}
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
            self.learner.rehearse()
        except WorkerError as error:
            failure = error  # the simulator's fault, not the input's, so the run is worth keeping
        folder.lock()
        folder.check_free()
        for stage, each in staged.items():
            if isinstance(each, Lesson):
                folder.write_lesson(f"stage-{stage}.yaml", each)
        if isinstance(lesson, Lesson):
            folder.add_lesson(lesson, self.learner.moment, "start")
        folder.write_config(self.config)
        self._checkpoint()
        folder.write_record()
        if failure is not None:
            raise self._stopped_by(failure)

    def _resume(self, config: Config, edit: Any) -> None:
        folder = self.folder
        RunFolder.open(folder.path)  # no lock is left in a folder that is no run
        folder.lock()
        folder.record = RunFolder.open(folder.path).record
        last, kept = folder.snapshot("last"), folder.kept()
        folder.check_lessons(config)
        is_code = names_code(lesson_name(config, last.facts.stage))
        self._build(config, config_lesson(config, last.facts.stage) if is_code else last.lesson, last.facts)
        last.facts.totals = {name: last.facts.totals.get(name, 0) for name in self.learner.ledger.totals}
        self.learner.restore(last, str(folder.path))
        self._seconds = last.facts.seconds
        self.learner.rehearse()
        folder.rewind(self.learner.moment)
        checks = folder.validations()
        self._validated = max((row["steps"] for row in checks), default=-1)
        if kept and (best := kept.facts).score is not None:
            self.best = best
            scores = [(row.get("stage", 0), row["validation"]["mean_return"]) for row in checks]
            self._highest = max([(best.stage, best.score), *scores])
            self._playoff.enter(Finalist(kept))
        if folder.record.lessons:
            self.learner.group.set_lesson(folder.lesson(folder.record.lessons[-1].number))
        if edit is not None:
            self.set_lesson(edit)
        folder.write_config(self.config)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()
        atexit.unregister(self._resources.close)

    @property
    def steps(self) -> int:
        return self.learner.steps

    @property
    def seconds(self) -> float:
        return self._seconds + time.monotonic() - self._began

    @property
    def lesson(self) -> Any:
        return self.learner.group.lesson

    def snapshot(self) -> Snapshot:
        return self.learner.snapshot(self.seconds)

    def _check(self, lesson: Any) -> None:
        group = self.learner.group
        group.view.check(lesson)
        _, program, _ = group.teachers[0].prepare(lesson)
        check_order(self.learner.model.policy, group.setup(program))

    def set_lesson(self, lesson: Lesson, cause: str = "edit", promptly: bool = False) -> None:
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
        self.learner.group.set_lesson(lesson)
        self._unwritten.append((lesson, self.learner.moment, cause))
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
        self.folder.add_start(self.learner.moment, self.learner.total)
        self.folder.write_record()
        try:
            trains = self.steps < self.learner.total
            if trains and self.steps == 0 and self._validated < 0:
                self._validate()  # so that no run keeps a model worse than its start
            if trains:
                self.learner.learn(self._after_step, self._after_update)
            self._checkpoint()
            if self.steps > self._validated and not self._is_hurried:
                self._validate()
            self._collect(0)
            if trains and self.config.validation.playoff > self.config.validation.episodes:
                self._play_off()
        except BaseException as error:
            if not self._is_updating:  # half an update is no good checkpoint
                with suppress(RunError):
                    self._checkpoint()
            if isinstance(error, LessonError | MaskError | RunError):
                raise self._stopped_by(error) from None
            if isinstance(error, Exception) and (name := self.snapshot().not_finite()):
                raise self._stopped_by(_diverged(name)) from None  # torch's own error names no cause
            raise

    def _stopped_by(self, error: InputError) -> InputError:
        kept = f"The last good checkpoint is saved in {self.folder.path}; go on with --resume."
        return type(error)(f"training stopped at step {self.steps}: {error}\n{kept}")

    def _after_step(self, update_follows: bool) -> None:
        self._write_lessons()
        for observer in self.observers:
            observer.on_step(self)
        if self._is_stopping or (self.steps >= self.learner.total and not update_follows):
            raise Stop
        if time.monotonic() - self._saved >= self.config.checkpoint_seconds:
            self._checkpoint()
        self._is_updating = update_follows

    def _after_update(self, log: dict[str, float]) -> None:
        self._is_updating = False
        if log:
            ledger = self.learner.ledger
            recent = {"return": fmean(ledger.recent)} if ledger.recent else {}
            self._log(
                self.learner.moment.model_dump() | {"seconds": self.seconds} | recent | ledger.totals | log
            )
            self.set_lesson(widened(self.lesson, self.steps, list(ledger.recent)), "widen")
            every = self.config.validation.every
            if self.steps // every > max(self._validated, 0) // every:
                self._validate()
            # A score that steers the run is waited for, so that the run does not depend on timing.
            steers = self.config.validation.stop_at is not None or self.learner.stage + 1 < len(
                self.config.stages
            )
            self._collect(0 if steers else MOST_WAITING)
        self._after_step(update_follows=False)

    def _checkpoint(self) -> None:
        self._write_lessons()
        self.folder.save(self._sound(self.learner.snapshot(self.seconds, with_optimizer=True)), "checkpoint")
        self._saved = time.monotonic()

    def _sound(self, snapshot: Snapshot) -> Snapshot:
        if name := snapshot.not_finite():
            raise _diverged(name)
        return snapshot

    def _log(self, row: dict[str, Any]) -> None:
        self.folder.log(row)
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
                self._checkpoint()

    def _scored(self, request: Request, scores: Scores | None) -> None:
        if scores is None:
            warnings.warn("the untrained policy has no score: it never ends an episode", stacklevel=2)
            return
        snapshot, facts = request.snapshot, request.snapshot.facts
        facts.score = score = scores["mean_return"]
        if not math.isfinite(score):
            raise RunError(f"the validation return is {score}; the env gave a reward that is not finite")
        if (facts.stage, score + self.config.validation.tolerance) > self._highest:
            self._highest = max(self._highest, (facts.stage, score))
            self._keep(snapshot)
        if self.config.validation.playoff:
            self._playoff.enter(Finalist(snapshot, scores["returns"]))
        figures = {name: value for name, value in scores.items() if isinstance(value, int | float)}
        self._log(
            facts.model_dump(include={"steps", "updates", "seconds", "stage"}) | {"validation": figures}
        )
        if not facts.steps:
            return  # the untrained policy neither ends a stage nor the run
        stages, stop_at = self.config.stages, self.config.validation.stop_at
        if facts.stage + 1 < len(stages):
            mark = stages[facts.stage].promote_at
            if mark is not None and score >= mark:
                self._promote(facts.stage + 1)
        elif stop_at is not None and score >= stop_at:
            self.stop()

    def _keep(self, snapshot: Snapshot) -> None:
        self._checkpoint()  # so that the best model is never one from after the checkpoint
        self.folder.save(snapshot, "best")
        self.best = snapshot.facts

    def _play_off(self) -> None:
        seeds, size = self.config.validation.seeds, self.config.validation.episodes
        while self._playoff.finalists and not self._is_hurried:
            leader = self._playoff.leader()
            if not (left := seeds[len(leader.returns) :]):
                leader.snapshot.facts.score = fmean(leader.returns)
                self._keep(leader.snapshot)
                return
            parts = filter(None, (left[:size], left[size : 2 * size]))
            results = self.play([Request(leader.snapshot, part) for part in parts])
            if None in results:
                self._playoff.finalists.remove(leader)
            leader.returns += [each for scores in results if scores for each in scores["returns"]]

    def play(self, requests: Sequence[Request]) -> list[Scores | None]:
        """The scores of one or two requests, played side by side once training has ended. In a hurry, none."""
        with ExitStack() as stack:
            validators = [self._validator]
            if len(requests) > 1:
                validators.append(stack.enter_context(closing(Validator(self.config, self.learner.timeout))))
            for validator, request in zip(validators, requests, strict=True):
                validator.submit(request)
            results: list[Scores | None] = []
            for validator in validators:
                while not (scored := validator.poll(0.05)):
                    if self._is_hurried:
                        self._validator.waiting.clear()
                        return [None] * len(requests)
                results.append(scored[1])
            return results

    def _promote(self, stage: int) -> None:
        self.learner.stage = stage
        self._set_tasks(stage)
        if self.config.stages[stage].lesson:
            self.set_lesson(config_lesson(self.config, stage), "stage")
        self._checkpoint()

    def _set_tasks(self, stage: int) -> None:
        if (tasks := self.config.tasks_at(stage)) != ():
            self.learner.set_tasks(tasks)


def _diverged(name: str) -> RunError:
    return RunError(f"{name} is no longer finite; lower the learning rate or reward.scale")
