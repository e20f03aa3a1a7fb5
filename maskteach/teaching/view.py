"""What the policy sees: the env's observation, mirrored with the roles, plus what the teacher shows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from maskteach.errors import LessonError, suggest
from maskteach.lesson.names import Names
from maskteach.lesson.schema import Lesson
from maskteach.masks.layout import Array
from maskteach.teaching.lesson_masker import LessonMasker
from maskteach.teaching.teacher import Teacher
from maskteach.teaching.types import Teaching


class View:
    """`show` names signals, or "phase" for one flag per phase.

    These extend a flat Box. Any other observation becomes a Dict with them under "teacher".
    """

    def __init__(self, space: spaces.Space[Any], lesson: Teaching, mirror: bool, show: Sequence[str]) -> None:
        self.space = self._env_space = space
        self.is_flat = isinstance(space, spaces.Box) and len(space.shape) == 1
        self.order = self._mirrored_order(lesson) if mirror and isinstance(lesson, Lesson) else None
        if show and not isinstance(lesson, Lesson):
            raise LessonError("only a lesson has phases and signals to show; give one, or drop `show`")
        self.phases = list(lesson.phases) if "phase" in show and isinstance(lesson, Lesson) else []
        self.signals = [name for name in show if name != "phase"]
        self.check(lesson)
        if self.order is not None:
            assert isinstance(space, spaces.Box)
            low, high = (
                np.minimum(space.low, space.low[self.order]),
                np.maximum(space.high, space.high[self.order]),
            )
            self.space = spaces.Box(low, high, dtype=space.dtype.type)
        if self.phases or self.signals:
            self.space = self._extended(self.space)

    def check(self, lesson: Teaching) -> None:
        """Refuses a lesson under which the observation would mean something else."""
        if self.phases and list(getattr(lesson, "phases", ())) != self.phases:
            raise LessonError(f"the policy is shown the phases {self.phases}; a new lesson must keep them")
        for name in self.signals:
            if not isinstance(lesson, Lesson):
                raise LessonError(f"the policy is shown the signal {name!r}; a new lesson must keep it")
            names = Names(lesson)
            if name not in names.slots and names.resolve(name) not in names.slots:
                raise lesson.error(
                    ("signals",), f"cannot show {name!r}; {suggest(name, ['phase', *names.slots])}"
                )

    def _mirrored_order(self, lesson: Lesson) -> Array:
        assert lesson.mirror is not None
        if not self.is_flat:
            raise lesson.error(
                ("mirror",), f"only a flat Box can be mirrored, not {self.space}; turn mirror off"
            )
        order = np.arange((self.space.shape or (0,))[0])
        for first, second in lesson.mirror.pairs():
            if max(first.stop, second.stop) > len(order):
                raise lesson.error(
                    ("mirror", "swap"), f"the observation has {len(order)} values; stay within them"
                )
            order[first], order[second] = second, first
        return order

    def _extended(self, space: spaces.Space[Any]) -> spaces.Space[Any]:
        low = np.array([0] * len(self.phases) + [-np.inf] * len(self.signals), np.float32)
        high = np.array([1] * len(self.phases) + [np.inf] * len(self.signals), np.float32)
        if self.is_flat and isinstance(space, spaces.Box):
            return spaces.Box(
                np.r_[space.low, low].astype(np.float32), np.r_[space.high, high].astype(np.float32)
            )
        parts = dict(space.spaces) if isinstance(space, spaces.Dict) else {"obs": space}
        return spaces.Dict(parts | {"teacher": spaces.Box(low, high)})

    def batch(self, obs: Any, teachers: Sequence[Teacher]) -> Any:
        """The policy's view of a batch of observations, one for each teacher."""
        if self.order is not None:
            obs = mirrored(obs, self.order, teachers)
        if not (self.phases or self.signals):
            return obs
        shown = np.array([self._shown(teacher) for teacher in teachers], np.float32)
        if self.is_flat:
            return np.concatenate([obs, shown], axis=1, dtype=np.float32)
        return (obs if isinstance(obs, dict) else {"obs": obs}) | {"teacher": shown}

    def one(self, obs: Any, teacher: Teacher) -> Any:
        if self.space is self._env_space:
            return obs
        return row(self.batch(stack([obs]), [teacher]), 0)

    def _shown(self, teacher: Teacher) -> list[float]:
        masker = teacher.masker
        assert isinstance(masker, LessonMasker)
        return [*(masker.phase == phase for phase in self.phases), *map(masker.signal, self.signals)]


def mirrored(batch: Array, order: Any, teachers: Sequence[Teacher]) -> Array:
    """The batch, with its columns in that order in the rows of teachers whose roles are swapped."""
    swapped = np.frombuffer(bytes([teacher.masker.swapped for teacher in teachers]), bool)
    return np.where(swapped[:, None], batch.take(order, axis=1), batch)


def stack(observations: Sequence[Any]) -> Any:
    if isinstance(observations[0], dict):
        return {key: stack([obs[key] for obs in observations]) for key in observations[0]}
    if isinstance(observations[0], tuple) and any(np.ndim(part) for part in observations[0]):
        return np.fromiter(observations, object)  # its parts may differ in shape
    return np.array(observations)


def row(batch: Any, index: int) -> Any:
    return {key: row(part, index) for key, part in batch.items()} if isinstance(batch, dict) else batch[index]
