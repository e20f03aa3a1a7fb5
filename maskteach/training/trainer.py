"""One run from start to finish: what happens between its steps and after each update."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from maskteach.errors import InputError, LessonError, MaskError, RunError
from maskteach.lesson.widening import widened
from maskteach.runs.snapshot import Metadata
from maskteach.training.best_model import BestModel, validation_row
from maskteach.training.coach import Coach
from maskteach.training.learner import Log
from maskteach.training.open_run import OpenRun, diverged
from maskteach.training.stack import Stop
from maskteach.training.tensorboard import Tensorboard
from maskteach.training.validation import Request

MOST_WAITING = 3


class Observer:
    """Follows a run. Its methods are called between two steps, and may call `set_lesson` or `stop`."""

    def on_step(self, trainer: "Trainer") -> None:
        """After each step of all envs, after each update, and before the first step."""

    def on_row(self, trainer: "Trainer", row: dict[str, Any]) -> None:
        """With each new row of metrics: after an update, or a validation (under "validation")."""


class Trainer(OpenRun):
    """An open run that trains: `with Trainer(config, out) as trainer: trainer.run()`."""

    observers: Sequence[Observer] = ()
    _is_stopping = _is_updating = False

    def _open(self) -> None:
        # The validator is forked after the dry run, so it shares the compiled code that the learner has loaded.
        self.best_model = BestModel(self)
        self._resources.callback(self.best_model.close)
        is_coached = self.config.learner == "ppo" and self.config.ppo.coach
        self._coach = Coach(self, self.best_model, partial(self._take_scores, 0)) if is_coached else None
        self._board = Tensorboard(self.folder.path) if self.config.tensorboard else None
        if self._board:
            self._resources.callback(self._board.writer.close)

    @property
    def best(self) -> Metadata | None:
        """That of the best model, once there is one."""
        return self.best_model.metadata

    def run(self, observers: Sequence[Observer] = (), total: int | None = None) -> None:
        """Trains until the run has `total` steps, by default the config's. The run is saved however it ends."""
        self.observers, self._is_stopping = observers, self.best_model.is_hurried
        self.learner.total = total or self.config.steps
        self.folder.add_start(self.learner.step_count, self.learner.total)
        self.folder.write_record()
        try:
            self._train()
        except BaseException as error:
            if not self._is_updating:  # half an update is no good checkpoint
                with suppress(RunError):
                    self.checkpoint()
            if isinstance(error, LessonError | MaskError | RunError):
                raise self._stopped_by(error) from None
            name = self.snapshot().not_finite() if isinstance(error, Exception) else None
            if name:  # torch's own error names no cause
                raise self._stopped_by(diverged(name)) from None
            raise

    def stop(self, hurry: bool = False) -> None:
        """Ends `run` at the next step. In a hurry, models that wait for validation are not scored."""
        self._is_stopping = True
        self.best_model.is_hurried |= hurry

    def score_now(self) -> dict[str, Any] | None:
        """A row as a validation's, which has no say in the run. None if the policy has no score."""
        self._take_scores(0)
        settings = self.config.validation
        with suppress(InputError):
            [scores] = self.best_model.play([Request(self.snapshot(), settings.seeds[: settings.episodes])])
            return scores and validation_row(self.snapshot().metadata, scores)
        return None

    def _train(self) -> None:
        best, has_steps_left = self.best_model, self.steps < self.learner.total
        if has_steps_left:
            if self.steps == 0 and best.validated < 0:
                best.validate()  # so that no run keeps a model worse than its start
            self.learner.learn(self._after_step, self._after_update)
        self.checkpoint()
        if self.steps > best.validated and not best.is_hurried:
            best.validate()
        self._take_scores(0)
        if has_steps_left:
            best.play_off()

    def _after_step(self, update_follows: bool) -> None:
        self._write_lessons()
        for observer in self.observers:
            observer.on_step(self)
        if self._is_stopping or (self.steps >= self.learner.total and not update_follows):
            raise Stop
        self.checkpoint_if_due()
        self._is_updating = update_follows

    def _after_update(self, log: Log) -> None:
        self._is_updating = False
        if log:
            learner, settings = self.learner, self.config.validation
            row = learner.step_count.model_dump() | {"seconds": self.seconds}
            if learner.recent_return is not None:
                row["return"] = learner.recent_return
            self._log(row | learner.monitor.totals | log)
            self.set_lesson(widened(self.lesson, self.steps, list(learner.monitor.recent)), "widen")
            if self.steps // settings.every > max(self.best_model.validated, 0) // settings.every:
                self.best_model.validate()
            # A score that steers the run is waited for, so that the run does not depend on timing.
            steers = settings.stop_at is not None or learner.stage + 1 < len(self.config.stages)
            self._take_scores(0 if steers else MOST_WAITING)
        if self._coach and (log or not self.steps) and (notes := self._coach.after_update()):
            self._log(self.learner.step_count.model_dump() | {"coach": notes})
        self._after_step(update_follows=False)

    def _take_scores(self, most_waiting: int) -> None:
        """Logs the validations that are ready. One that reaches its mark ends a stage, or the run."""
        stages, stop_at = self.config.stages, self.config.validation.stop_at
        for row in self.best_model.rows(most_waiting):
            self._log(row)
            stage, is_last = row["stage"], row["stage"] + 1 >= len(stages)
            mark = stop_at if is_last else stages[stage].promote_at
            if not row["steps"] or mark is None or row["validation"]["mean_return"] < mark:
                continue
            if is_last:
                self.stop()
            else:
                self._promote(stage + 1)

    def _promote(self, stage: int) -> None:
        self.learner.stage = stage
        self.learner.set_tasks(stage)
        if self.config.stages[stage].lesson:
            self.set_lesson(self.folder.stage_lesson(stage), "stage")
        self.checkpoint()

    def _log(self, row: dict[str, Any]) -> None:
        self.folder.log(row)
        if self._board:
            self._board.log(row)
        for observer in self.observers:
            observer.on_row(self, row)
