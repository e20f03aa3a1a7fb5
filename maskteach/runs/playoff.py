"""Choosing a run's best model so that a lucky validation cannot decide it.

Twenty episodes miss a failure of one in twenty a third of the time. So at the end of a run, whichever
finalist could still score highest plays more episodes, until one that has played them all is ahead.
"""

from dataclasses import dataclass, field
from statistics import median

from maskteach.runs.snapshot import Snapshot

FINALISTS = 3


@dataclass(eq=False)
class Finalist:
    snapshot: Snapshot
    returns: list[float] = field(default_factory=list)
    """Of the validation seeds from the first on. Empty for the best model of a run that was resumed."""


class Playoff:
    """`episodes` is how many the winner has played in all."""

    def __init__(self, episodes: int) -> None:
        self.episodes = episodes
        self.finalists: list[Finalist] = []

    def enter(self, finalist: Finalist) -> None:
        self.finalists = sorted([*self.finalists, finalist], key=self._rank)[-FINALISTS:]

    def leader(self) -> Finalist:
        return max(self.finalists, key=self._rank)

    def hope(self, finalist: Finalist) -> float:
        """Its mean over all the episodes, if those still to come go as its usual ones did, or better."""
        if not (returns := finalist.returns):
            return finalist.snapshot.facts.score or 0.0
        usual = max(median(returns), sum(returns) / len(returns))
        return (sum(returns) + usual * (self.episodes - len(returns))) / self.episodes

    def _rank(self, finalist: Finalist) -> tuple[int, float, int]:
        facts = finalist.snapshot.facts
        return facts.stage, self.hope(finalist), facts.steps
