"""Choosing a run's best model, so that a lucky validation cannot decide it.

Twenty episodes miss a failure of one in twenty a third of the time. So a run can end in a play-off:
whichever finalist could still score highest plays more episodes, until one that has played them all is ahead.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from maskteach.runs.config import Validation
from maskteach.runs.snapshot import Snapshot
from maskteach.training.validation import Request, Scores

FINALISTS = 3


@dataclass(eq=False)
class _Finalist:
    snapshot: Snapshot
    returns: list[float]
    """Of the validation seeds from the first on. Empty for the best model of a run that was resumed."""


class Selection:
    def __init__(self, settings: Validation) -> None:
        self._settings = settings
        self._highest = -1, -math.inf
        """The latest stage that was validated, and its highest score."""
        self._finalists: list[_Finalist] = []

    def resume(self, best: Snapshot, scores: Iterable[tuple[int, float]]) -> None:
        """Goes on from a run's best model, and the stage and score of each of its validations."""
        self._highest = max([(best.metadata.stage, best.metadata.score or 0.0), *scores])
        self._shortlist(_Finalist(best, []))

    def enter(self, snapshot: Snapshot, returns: Sequence[float]) -> bool:
        """Takes in a validation, and says whether its model is the best so far."""
        stage, score = snapshot.metadata.stage, fmean(returns)
        is_best = (stage, score + self._settings.tolerance) > self._highest
        self._highest = max(self._highest, (stage, score))
        self._shortlist(_Finalist(snapshot, list(returns)))
        return is_best

    def play_off(self, play: Callable[[Sequence[Request]], Sequence[Scores | None]]) -> Snapshot | None:
        """The winner, with its score over all the seeds. None without a play-off, or if `play` gives up."""
        seeds, size = self._settings.seeds, self._settings.episodes
        while self._finalists:
            leader = max(self._finalists, key=self._rank)
            if not (left := seeds[len(leader.returns) :]):
                leader.snapshot.metadata.score = fmean(leader.returns)
                return leader.snapshot
            for scores in play(
                [Request(leader.snapshot, part) for part in (left[:size], left[size : 2 * size]) if part]
            ):
                if scores is None:
                    return None
                leader.returns += scores["returns"]
        return None

    def _shortlist(self, finalist: _Finalist) -> None:
        if self._settings.playoff > self._settings.episodes:
            self._finalists = sorted([*self._finalists, finalist], key=self._rank)[-FINALISTS:]

    def _rank(self, finalist: _Finalist) -> tuple[int, float, int]:
        """By its mean over all the seeds, if the episodes still to come go as its usual ones did, or better."""
        metadata, returns, count = finalist.snapshot.metadata, finalist.returns, len(self._settings.seeds)
        usual = max(median(returns), fmean(returns)) if returns else metadata.score or 0.0
        return metadata.stage, (sum(returns) + usual * (count - len(returns))) / count, metadata.steps
