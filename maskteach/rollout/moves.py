"""Judging a move as a person would: done cleanly or not, and if not, where it went wrong."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from maskteach.lesson.paths import Move, waits
from maskteach.teaching import PathReading, Teacher

REACHED = 0.6
"""The share of the way to its furthest point that the lead signal has to go."""


class Failure(NamedTuple):
    phase: str
    cause: str


class Attempt:
    """The moves of one episode. It is clean if one has been finished, and none has failed."""

    def __init__(self, moves: Sequence[Move]) -> None:
        self._moves = {phase: move for move in moves for phase in move.phases}
        self.finished = 0
        self.failure: Failure | None = None
        self._phase, self._share = "", 0.0
        self._readings: list[PathReading] = []
        self._values: list[float] = []
        """Those of the lead signal, since the move began."""
        self._furthest: tuple[float, float, str] = 0.0, 0.0, ""
        """The lead's furthest target: how much it counts, its distance from the start, and its phase."""

    @property
    def is_clean(self) -> bool | None:
        """None if no move was asked for, or the episode ended in its first."""
        return False if self.failure else True if self.finished else None

    def see(self, teacher: Teacher) -> None:
        """Call after the reset, and after each step."""
        before, phase = self._phase, teacher.phase
        move = self._moves.get(before)
        for signal in teacher.strayed[-1:] if move else ():
            self._fail(before, "fell" if signal == "fell" else f"{signal} left the path")
        if move and move is not self._moves.get(phase):
            self._close(move) if move.is_last(before) else self._fail(before, f"gave way to {phase}")
            self._values, self._furthest = [], (0.0, 0.0, "")
        self._phase = phase
        self._share, self._readings = teacher.path() if phase in self._moves else (0.0, [])
        for each in self._readings:
            if each.is_lead:
                way = each.target - each.first
                weight = abs(way) + 1e9 * (
                    way > each.width
                )  # a jump is about its height, however deep its crouch
                self._values.append(each.value - each.first)
                self._furthest = max(self._furthest, (weight * (abs(way) > each.width), way, phase))

    def end(self, has_fallen: bool) -> None:
        move = self._moves.get(self._phase)
        if has_fallen and (move or self.finished):
            self._fail(self._phase, "fell")
        elif move and self._share == 1 and move.is_last(self._phase):
            self._close(move)
        elif move and self._share == 1 and waits(move.lesson.phases[self._phase]):
            self._fail(self._phase, "what it waits for never came")

    def _close(self, move: Move) -> None:
        weight, way, phase = self._furthest
        lead = next((each.signal for each in self._readings if each.is_lead), "it")
        if weight and max(value / way for value in self._values) < REACHED:
            self._fail(phase, f"{lead} fell short")
        written = move.lesson.phases[self._phase].toward if self._share == 1 else {}
        for each in self._readings:
            if each.signal in written and abs(each.value - each.target) > each.width:
                self._fail(self._phase, f"{each.signal} ended off the path")
        self.finished += 1

    def _fail(self, phase: str, cause: str) -> None:
        self.failure = self.failure or Failure(phase, cause)


def move_figures(attempts: Iterable[Attempt | None]) -> dict[str, Any]:
    """Empty for a lesson without a path."""
    made = [each for each in attempts if each]
    failures = Counter(each.failure for each in made if each.failure)
    figures = {
        "moves_tried": sum(each.is_clean is not None for each in made),
        "moves_clean": sum(bool(each.is_clean) for each in made),
        "move_failures": [
            failure._asdict() | {"episodes": count} for failure, count in failures.most_common()
        ],
    }
    return figures if made else {}
