"""What the policy sees: the env's observation, mirrored with the roles, plus what the teacher shows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from maskteach.errors import LessonError, suggest
from maskteach.files.fields import listed, parse_whole
from maskteach.lesson.formats import check_phase_flags
from maskteach.lesson.names import Names, recall
from maskteach.lesson.schema import Lesson
from maskteach.masks.layout import Array
from maskteach.teaching.python_masker import PythonMasker
from maskteach.teaching.teacher import Teacher
from maskteach.teaching.types import Teaching, declared, written

LONGEST_HISTORY = 1000
"""In decisions. Each teacher keeps that many observations."""


def read_history(given: object) -> tuple[int, ...]:
    """How many decisions back each earlier observation lies.

    >>> read_history(3), read_history([6, 2])
    ((1, 2, 3), (2, 6))
    """
    is_list = isinstance(given, list | tuple | None)
    numbers = [parse_whole(each) for each in listed(given)]
    if not all(is_list <= each <= LONGEST_HISTORY for each in numbers):
        raise LessonError(
            f"history is {given!r:.40}; give a count up to {LONGEST_HISTORY:,}, or a list of decisions back, from 1 to that"
        )
    return tuple(sorted(set(numbers)) if is_list else range(1, numbers[0] + 1))


class View:
    """`show` names values of the lesson or attributes of a Python teacher, or "phase" for one flag per phase.

    These, the lesson's orders and the `history` of observations extend a flat Box, in that order.
    Any other observation becomes a Dict with them under "teacher".
    """

    def __init__(
        self, space: spaces.Space[Any], teacher: Teacher, show: Sequence[str], history: Sequence[int] = ()
    ) -> None:
        self.space = self._env_space = space
        self.is_flat = isinstance(space, spaces.Box) and len(space.shape) == 1
        lesson = declared(teacher.lesson)
        self.order = self._mirrored_order(lesson) if teacher.mirror else None
        self.flips = lesson.mirror.flipped_entries() if teacher.mirror and lesson.mirror else []
        if "phase" in show and not teacher.compiled:
            raise LessonError("only a lesson has phases and signals to show; give one, or drop `show`")
        if history and not self.is_flat:
            raise LessonError(
                f"`history` needs a flat Box, not {space!s:.80}; wrap the env in flat_observations, or stack its frames"
            )
        if "phase" in show:
            check_phase_flags(lesson)
        self.history = history
        self.phases = lesson.numbered_phases if "phase" in show else []
        self.signals = [name for name in show if name != "phase"]
        self._places = {name: self._place(teacher, name) for name in self.signals}
        """Which of a teacher's maskers has each value, and how many numbers it is."""
        self._is_plain = bool(teacher.compiled) and all(place == (0, 1) for place in self._places.values())
        if self.order is not None:
            assert isinstance(space, spaces.Box)
            ends = [space.low, space.high, *self._mirror(np.array([space.low, space.high]))]
            self.space = spaces.Box(np.min(ends, 0), np.max(ends, 0), dtype=space.dtype.type)
        self.told = _told(lesson)
        self.extends = bool(self.phases or self.signals or self.told or history)
        if self.extends:
            self.space = self._extended(self.space)

    def _place(self, teacher: Teacher, name: str) -> tuple[int, int]:
        if (lesson := written(teacher.lesson)) and can_show(lesson, name):
            kind, action = recall(name)
            return 0, teacher.layout.sizes[Names(lesson).dimension(action, ())] if kind == "since" else 1
        for index, masker in enumerate([teacher.masker, *teacher.beside]):
            if isinstance(masker, PythonMasker) and (value := masker.shown(name)) is not None:
                return index, np.size(value)
        if lesson:
            raise _unknown(lesson, name)
        if teacher.lesson is None:
            raise LessonError(
                "only a lesson or a Python teacher has values to show; give one, or drop `show`"
            )
        raise LessonError(f"cannot show {name!r}; give the teacher an attribute of that name when it is made")

    def check(self, lesson: Teaching) -> None:
        """Refuses a lesson under which the observation would mean something else."""
        phases = declared(lesson).numbered_phases
        kept = [
            [name if name in others else "" for name in each]
            for each, others in ((phases, self.phases), (self.phases, phases))
        ]
        if self.phases and kept[0] != kept[1]:  # a phase may have been renamed
            raise LessonError(
                f"the policy is shown the phases {', '.join(self.phases)}; a new lesson must keep them"
            )
        if _told(lesson) != self.told:
            raise LessonError(
                f"the policy is shown {', '.join(self.told) or 'no orders'}, and this lesson would show it "
                f"{', '.join(_told(lesson)) or 'none'}; keep `orders` and `roles_when`, or start a run with --from"
            )
        for name, (index, _) in self._places.items():
            if isinstance(lesson, Lesson) and not (index or can_show(lesson, name)):
                raise _unknown(lesson, name)
            if lesson is None and not index:
                raise LessonError(f"the policy is shown the signal {name!r}; a new lesson must keep it")

    @property
    def names(self) -> list[str]:
        """One for each value that it adds to the observation."""
        shown = [f"{name} {at}" for name in self.signals for at in range(self._places[name][1])]
        past = [
            f"obs[{at}], {back} back"
            for back in self.history
            for at in range(spaces.flatdim(self._env_space))
        ]
        return [*(f"the phase {name}" for name in self.phases), *shown, *self.told, *past]

    def follow(self, lesson: Teaching) -> None:
        """Takes up the names of a lesson that has passed `check`."""
        if self.phases:
            self.phases = declared(lesson).numbered_phases

    def _mirror(self, batch: Array) -> Array:
        mirrored = batch.take(self.order, axis=-1)  # type: ignore[arg-type]
        if self.flips:
            mirrored[..., self.flips] *= -1
        return mirrored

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
        flips = lesson.mirror.flipped_entries()
        if flips and flips[-1] >= len(order):
            raise lesson.error(
                ("mirror", "flip"), f"the observation has {len(order)} values; stay within them"
            )
        if lonely := sorted(set(order[flips].tolist()) - set(flips)):
            raise lesson.error(
                ("mirror", "flip"), f"obs[{lonely[0]}] is swapped with a value that flips; flip both"
            )
        return order

    def _extended(self, space: spaces.Space[Any]) -> spaces.Space[Any]:
        count = len(self.names) - len(self.phases)
        low = np.array([0] * len(self.phases) + [-np.inf] * count, np.float32)
        high = np.array([1] * len(self.phases) + [np.inf] * count, np.float32)
        if self.is_flat and isinstance(space, spaces.Box):
            return spaces.Box(
                np.r_[space.low, low].astype(np.float32), np.r_[space.high, high].astype(np.float32)
            )
        parts = dict(space.spaces) if isinstance(space, spaces.Dict) else {"obs": space}
        return spaces.Dict(parts | {"teacher": spaces.Box(low, high)})

    def batch(self, obs: Any, teachers: Sequence[Teacher]) -> Any:
        """The policy's view of a batch of observations, one for each teacher."""
        if self.order is not None:
            obs = where_swapped(teachers, self._mirror(obs), obs)
        if not self.extends:
            return obs
        shown = np.array([self._shown(teacher) for teacher in teachers], np.float32)
        if self.is_flat:
            past = [self._past(teachers)] if self.history else []
            return np.concatenate([obs, shown, *past], axis=1, dtype=np.float32)
        return (obs if isinstance(obs, dict) else {"obs": obs}) | {"teacher": shown}

    def _past(self, teachers: Sequence[Any]) -> Array:
        """Mirrored by the roles as they are now, so that a leg keeps its place through the history."""
        past = np.array([[teacher.past[-1 - back] for back in self.history] for teacher in teachers])
        both = [
            each.reshape(len(past), -1) for each in (past, past if self.order is None else self._mirror(past))
        ]
        return where_swapped(teachers, both[1], both[0])

    def one(self, obs: Any, teacher: Teacher) -> Any:
        if self.space is self._env_space:
            return obs
        return row(self.batch(stack([obs]), [teacher]), 0)

    def _shown(self, teacher: Teacher) -> list[float]:
        masker: Any = teacher.masker
        if getattr(teacher, "is_absent", False):
            return [0.0] * (len(self.names) - len(self.history) * spaces.flatdim(self._env_space))
        shown = [masker.phase == phase for phase in self.phases]
        told = masker.told() if self.told else []
        if self._is_plain:
            return [*shown, *map(masker.shown, self.signals), *told]
        for name in self.signals:
            index, count = self._places[name]
            value = [masker, *teacher.beside][index].shown(name)
            numbers = np.ravel(value)
            if len(numbers) != count or numbers.dtype.kind not in "biuf" or not np.isfinite(numbers).all():
                raise LessonError(
                    f"cannot show {name!r}: it is {value!r:.60}, and must stay {count} finite number(s)"
                )
            shown += numbers.tolist()
        return shown + told


def _told(teaching: Teaching) -> list[str]:
    """The names of what `LessonMasker.told` gives."""
    lesson = declared(teaching)
    names = [
        f"the order {name} {each}".strip()
        for name, order in lesson.orders.items()
        for each in order.choices or [""]
    ]
    return names + ["the turn of the roles"] * bool(lesson.roles_when)


def can_show(lesson: Lesson, name: str) -> bool:
    names, (kind, action) = Names(lesson), recall(name)
    known = names.dimensions if kind else names.slots
    return (action or name) in known or names.resolve(action or name) in known


def _unknown(lesson: Lesson, name: str) -> LessonError:
    return lesson.error(
        ("signals",), f"cannot show {name!r}; {suggest(name, ['phase', *Names(lesson).slots])}"
    )


def where_swapped(teachers: Sequence[Teacher], mirrored: Array, plain: Array) -> Array:
    """The rows of `mirrored` for the teachers whose roles are swapped, and those of `plain` for the rest."""
    swapped = np.frombuffer(bytes([teacher.masker.swapped for teacher in teachers]), bool)
    return np.where(swapped[:, None], mirrored, plain)


def stack(observations: Sequence[Any]) -> Any:
    if isinstance(observations[0], dict):
        return {key: stack([obs[key] for obs in observations]) for key in observations[0]}
    if isinstance(observations[0], tuple) and any(np.ndim(part) for part in observations[0]):
        return np.fromiter(observations, object)  # its parts may differ in shape
    return np.array(observations)


def row(batch: Any, index: Any) -> Any:
    return {key: row(part, index) for key, part in batch.items()} if isinstance(batch, dict) else batch[index]
