"""Training episodes that start inside a move, so that its later phases are practised before they can be reached."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from maskteach.envs.protocols import PATH_STEP
from maskteach.lesson.paths import Keyframe, sampled
from maskteach.teaching.step.bound import BoundLesson
from maskteach.teaching.table import Table

SHARE = 0.4
"""Of the training episodes."""
AGAIN = 0.9
"""Of those that follow one that ended inside a move. Beside a gait's long episodes, a move would else get few steps."""
AFTERWARDS = 20
"""The decisions for which an episode that started on a move's path goes on after that."""


class Start(NamedTuple):
    options: dict[str, Any]
    """For the env's reset."""
    place: Callable[[Table, int, Mapping[str, Any]], None]
    """Moves a row that has just begun to where the env says that it is."""


class Practice:
    """It needs an env that can start anywhere, as `metadata["paths"]` says."""

    def __init__(self) -> None:
        self._rng = np.random.default_rng()
        self._bound: BoundLesson | None = None
        self._starts: list[list[Start]] = []
        """For each move."""

    def seed(self, seed: int) -> None:
        self._rng = np.random.default_rng([seed, 3])

    def draw(self, bound: BoundLesson, ended_in: str | None, was_cut: bool) -> Start | None:
        """None for an episode that starts from the beginning. The others say how the one before has ended."""
        if bound is not self._bound:
            self._bound, self._starts = bound, _starts(bound)
        starts = [start for each in self._starts for start in each]
        for move, own in zip(bound.moves, self._starts, strict=False):
            is_later = bound.lesson.first_phase not in move.phases
            is_unfinished = ended_in in move.phases[:-1] or (was_cut and not move.starts_anywhere)
            if is_later and own and is_unfinished and self._rng.random() < AGAIN:
                if not move.starts_anywhere and self._rng.random() >= SHARE:
                    return _from(move.phases[0], {})
                return own[self._rng.integers(len(own))]
        if not starts or self._rng.random() >= SHARE:
            return None
        return starts[self._rng.integers(len(starts))]


def _starts(bound: BoundLesson) -> list[list[Start]]:
    lesson, decision, starts = bound.lesson, bound.setting.decision_seconds, []
    for move in bound.moves if bound.setting.training and bound.setting.sizes and decision else ():
        begins = [name for name in move.phases if lesson.phases[name].begins]
        own = [_from(name, lesson.phases[name].begins) for name in begins if name != lesson.first_phase]
        for name, later in pairwise(move.phases):  # where a `from` has led to
            phase = lesson.phases[name]
            ends = {
                key: (end, end) for key in phase.begins if isinstance(end := phase.toward.get(key), float)
            }
            own += [_from(later, ends)] if ends and later not in begins else []
        steps = [] if begins else list(sampled(move.keyframes(bound.setting.sizes), decision or 0.0))
        starts.append([*own, _along(steps)] if steps else own)
    return starts


def _go_to(table: Table, row: int, phase: str, steps: int) -> None:
    table.put("phase", [row], table.bound.machine.numbers[phase])
    table.put("steps", [row], steps + 1)


def _from(phase: str, ranges: Mapping[str, Any]) -> Start:
    def place(table: Table, row: int, _: Mapping[str, Any]) -> None:
        _go_to(table, row, phase, 0)

    return Start({"start": dict(ranges)} if ranges else {}, place)


def _along(steps: list[tuple[Keyframe, int, dict[str, float]]]) -> Start:
    def place(table: Table, row: int, info: Mapping[str, Any]) -> None:
        if info.get(PATH_STEP):
            frame, done, _ = steps[info[PATH_STEP]]
            _go_to(table, row, frame.phase, done)
            table.put("cut_at", [row], len(steps) - info[PATH_STEP] + AFTERWARDS)
            for kind, values in (("first", steps[0][0].origins), ("origin", frame.origins)):
                for signal, value in values.items():
                    table.put((kind, signal), [row], value)

    return Start({"path": tuple(tuple(values.items()) for *_, values in steps)}, place)
