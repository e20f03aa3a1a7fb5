"""A run's validations, and the best model that they choose."""

import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from maskteach.errors import InputError, RunError
from maskteach.lesson.task import scoring
from maskteach.lesson.widening import unwidened
from maskteach.runs.snapshot import Metadata, Snapshot
from maskteach.training.open_run import OpenRun, finite
from maskteach.training.selection import Selection
from maskteach.training.validation import Request, Scores, Validator


class BestModel:
    """Has the run's model scored while training goes on, and saves each that is the best so far."""

    def __init__(self, run: OpenRun) -> None:
        self._run, self._settings = run, run.config.validation
        self._selection, self._task = Selection(self._settings), scoring(run.lesson)
        self.metadata: Metadata | None = None
        """That of the best model, once there is one."""
        self.is_hurried = False
        """Whether to wait for no more scores."""
        rows, kept = run.folder.validations(), run.folder.kept()
        self.validated: int = max((row["steps"] for row in rows), default=-1)
        """The steps of the latest model that was sent to be scored."""
        if kept and kept.metadata.score is not None:
            self.metadata, self._task = kept.metadata, scoring(kept.lesson)
            scores = [(row.get("stage", 0), row["validation"]["mean_return"]) for row in rows]
            self._selection.resume(kept, scores if self._task is None else ())
        self._validator = Validator(run.config, run.learner.timeout)

    def validate(self) -> None:
        """Sends the model, as it is now, to be scored."""
        self.validated = self._run.steps
        seeds = self._settings.seeds[: self._settings.episodes]
        self._validator.submit(Request(finite(self._run.snapshot()), seeds))

    def rows(self, most_waiting: int) -> Iterator[dict[str, Any]]:
        """A row of metrics for each score that is ready. It waits until no more than so many are missing."""
        while True:
            must_wait = len(self._validator.waiting) > most_waiting and not self.is_hurried
            scored = self._validator.poll(0.05 if must_wait else 0)
            if scored:
                yield from self._take_in(scored[0].snapshot, scored[1])
            elif must_wait:
                self._run.checkpoint_if_due()
            else:
                return

    def _take_in(self, snapshot: Snapshot, scores: Scores | InputError | None) -> Iterator[dict[str, Any]]:
        if isinstance(scores, InputError):
            if unwidened(snapshot.lesson) in (None, unwidened(self._run.lesson)):
                raise scores
            warnings.warn(
                f"a validation failed under a lesson that has since been replaced: {scores}", stacklevel=2
            )
            return
        if scores is None:
            warnings.warn("the untrained policy has no score: it never ends an episode", stacklevel=2)
            return
        snapshot.metadata.score = score = scores["mean_return"]
        if not math.isfinite(score):
            raise RunError(f"the validation return is {score}; the env gave a reward that is not finite")
        task = scoring(snapshot.lesson)
        if task != self._task:  # the scores so far say nothing of this one
            self._selection, self._task = Selection(self._settings), task
        if self._selection.enter(snapshot, scores["returns"]):
            self._keep(snapshot)
        yield validation_row(snapshot.metadata, scores)

    def play_off(self) -> None:
        """Keeps the winner, if the config asks for a play-off."""
        winner = self._selection.play_off(self.play)
        if winner:
            self._keep(winner)

    def play(self, requests: Sequence[Request]) -> list[Scores | None]:
        """Once training has ended, the scores of one or two requests, played side by side. In a hurry, none."""
        return self._validator.play(requests, lambda: self.is_hurried)

    def _keep(self, snapshot: Snapshot) -> None:
        self._run.checkpoint()  # so that the best model is never one from after the checkpoint
        self._run.folder.save(snapshot, "best")
        self.metadata = snapshot.metadata

    def close(self) -> None:
        self._validator.close()


def validation_row(metadata: Metadata, scores: Scores) -> dict[str, Any]:
    row = metadata.model_dump(include={"steps", "updates", "seconds", "stage"})
    row["validation"] = {name: value for name, value in scores.items() if isinstance(value, int | float)}
    row |= {"findings": scores["findings"]} if scores["findings"] else {}
    return row | ({"move_failures": scores["move_failures"]} if "move_failures" in scores else {})
