"""Which episodes to try next. That follows from the outcomes so far, and so survives an interruption."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, islice, zip_longest
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, NonNegativeInt

from maskteach.evaluation.suite import Suite

RETRIES = 5


class Slot(NamedTuple):
    """The place of one episode in a dataset. In each turn of a suite, each setting has one."""

    suite: NonNegativeInt
    setting: NonNegativeInt
    turn: NonNegativeInt


class Attempt(BaseModel):
    slot: Slot
    seed: int
    verdict: Literal["kept", "failed", "short", "misbehaved"]
    detail: str = ""


class Schedule:
    def __init__(self, suites: Sequence[Suite], shuffle: int | None = None) -> None:
        """`shuffle` is the seed of the settings' order in each turn, or None for the suite's order."""
        self.suites, self._shuffle = suites, shuffle
        self.kept: set[Slot] = set()
        self._failures: Counter[Slot] = Counter()
        self._sizes = [len(suite.tasks()) for suite in suites]
        self._wins: Counter[tuple[int, int]] = Counter()
        self._skips: Counter[tuple[int, int]] = Counter()

    def note(self, outcome: Attempt) -> None:
        slot = outcome.slot
        if outcome.verdict == "kept":
            self.kept.add(slot)
            self._wins[slot[:2]] += 1
        else:
            self._failures[slot] += 1
            self._skips[slot[:2]] += self._failures[slot] > RETRIES

    def given_up(self) -> list[tuple[int, int]]:
        """The (suite, setting) pairs that were skipped in more turns than they succeeded in."""
        return sorted(key for key, skips in self._skips.items() if skips > self._wins[key])

    def pending(self, episodes: int) -> list[Slot]:
        """The slots to try now. Until a setting has succeeded once, it gets one try at a time."""
        rows = zip_longest(*map(self._slots, range(len(self.suites))))
        wanted = islice((slot for row in rows for slot in row if slot is not None), episodes)
        slots, seen = [], set()
        for slot in wanted:
            if slot not in self.kept and (self._wins[slot[:2]] or slot[:2] not in seen):
                slots.append(slot)
                seen.add(slot[:2])
        return slots[: max(episodes - len(self.kept), 0)]

    def seed(self, slot: Slot) -> int:
        """First tries take the suite's seeds. Retries and later turns take new ones, from above those."""
        seeds, tries = self.suites[slot.suite].seeds, self._failures[slot]
        if not tries and slot.turn < len(seeds):
            return seeds[slot.turn]
        return max(seeds) + 1 + slot.turn * (RETRIES + 1) + tries

    def _slots(self, suite: int) -> Iterator[Slot]:
        """A suite's slots that are filled or still may be."""
        size = self._sizes[suite]
        lost = {setting for owner, setting in self.given_up() if owner == suite}
        last = max((slot.turn for slot in self.kept), default=-1)
        for turn in count() if len(lost) < size else range(last + 1):
            order = list(range(size))
            if self._shuffle is not None:
                np.random.default_rng([self._shuffle, suite, turn]).shuffle(order)
            for slot in (Slot(suite, setting, turn) for setting in order):
                if slot in self.kept or (slot.setting not in lost and self._failures[slot] <= RETRIES):
                    yield slot
