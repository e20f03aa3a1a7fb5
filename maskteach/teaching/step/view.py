"""What the policy sees: the env's observation, mirrored with the roles, plus what the teacher shows."""

import math
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from maskteach.errors import LessonError, suggest
from maskteach.files.fields import listed, parse_whole
from maskteach.graph.nodes import Node, constant, equal, join, minimum, select
from maskteach.lesson.formats import check_phase_flags
from maskteach.lesson.names import SECONDS, Names, recall
from maskteach.lesson.paths import path_signals
from maskteach.lesson.schema import Lesson
from maskteach.masks.choices import DECISIONS
from maskteach.masks.layout import Array
from maskteach.teaching.python_teacher import TeacherCopy
from maskteach.teaching.step.bound import BoundLesson
from maskteach.teaching.step.choices import entries, tables
from maskteach.teaching.step.moment import Moment, Scope
from maskteach.teaching.step.path import Path
from maskteach.teaching.types import Teaching, declared, written

OBS = "obs"
OFF_PATH = "the distance from the path of "
LONGEST_SHOWN = 100.0
"""The most that a policy is shown for a `since`."""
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

    These, the lesson's orders, its path and the `history` of observations extend a flat Box, in that order.
    Any other observation becomes a Dict with them under "teacher". Without a space, nothing is shown.
    A lesson's `features` and `prefer` are further parts of such a Dict.
    """

    def __init__(
        self,
        space: Any,
        teaching: Teaching,
        bound: BoundLesson,
        copies: Sequence[TeacherCopy],
        show: Sequence[str],
        history: Sequence[int],
    ) -> None:
        self.space: spaces.Space[Any] = space
        self._env_space, self.history, lesson = space, history, declared(teaching)
        self.tables = list(tables(bound))
        self._columns = _column_names(teaching)
        self.shows_obs = OBS in show or len(lesson.features) < len(bound.sizes)
        """Where every action has features, the env's own observation is left out, since its size may change."""
        self.is_flat = isinstance(space, spaces.Box) and len(space.shape) == 1 and not self.tables
        self.order = self._mirrored_order(lesson) if bound.setting.mirror and space is not None else None
        self.flips = lesson.mirror.flipped_entries() if bound.setting.mirror and lesson.mirror else []
        if "phase" in show and not written(teaching):
            raise LessonError("only a lesson has phases and signals to show; give one, or drop `show`")
        if history and not self.is_flat:
            raise LessonError(
                f"`history` needs a flat Box, not {space!s:.80}; wrap the env in flat_observations, or stack its frames"
            )
        if "phase" in show:
            check_phase_flags(lesson)
        self.phases = lesson.numbered_phases if "phase" in show else []
        self.signals = [name for name in show if name not in ("phase", OBS)]
        self._places = {name: _place(teaching, bound, copies, name) for name in self.signals}
        """Which Python teacher has each value, counted from the last as -1, or else 0; and how many numbers it is."""
        if self.order is not None:
            ends = [space.low, space.high, *self._mirror(np.array([space.low, space.high]))]
            self.space = spaces.Box(np.min(ends, 0), np.max(ends, 0), dtype=space.dtype.type)
        self.orders = _order_names(lesson)
        self.path = _path_names(lesson)
        self.extends = space is not None and bool(self.names)
        if self.extends:
            self.space = self._extended(self.space)
        if self.tables and space is not None:
            self.space = self._with_tables(self.space)
        self.dtype = self.space.dtype if self.is_flat else np.float32
        own = space.shape[0] if self.is_flat and self.space is not space else 0
        self.widths: dict[Hashable, int] = {
            "obs": own,
            "shown": sum(count for index, count in self._places.values() if index),
            "history": own * (max(history) + 1) if history else 0,
            "view": own + len(self.names) * self.extends,
        }
        self.widths |= {each.key: math.prod(each.shape) for each in self.tables}
        self.is_own = not (self.widths["view"] or self.tables)
        """Whether the policy sees just what the env gives."""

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
        if _order_names(lesson) != self.orders:
            raise LessonError(
                f"the policy is shown {', '.join(self.orders) or 'no orders'}, and this lesson would show it "
                f"{', '.join(_order_names(lesson)) or 'none'}; keep `orders` and `roles_when`, or start a run with --from"
            )
        if _column_names(lesson) != self._columns:
            raise LessonError(
                f"the policy is shown {', '.join(self._columns) or 'no features'}, and this lesson would show it "
                f"{', '.join(_column_names(lesson)) or 'none'}; keep their names, or start a new run"
            )
        if _path_names(lesson) != self.path:
            raise LessonError(
                f"the policy is shown {', '.join(self.path) or 'no path'}, and this lesson would show it "
                f"{', '.join(_path_names(lesson)) or 'none'}; keep the signals of `toward`, or start a run with --from"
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
        return [*(f"the phase {name}" for name in self.phases), *shown, *self.orders, *self.path, *past]

    def _mirror(self, values: Array) -> Array:
        signs = np.ones(values.shape[-1], values.dtype)
        signs[self.flips] = np.array(-1).astype(values.dtype)
        return values.take(self.order, axis=-1) * signs  # type: ignore[arg-type]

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

    def _with_tables(self, space: spaces.Space[Any]) -> spaces.Dict:
        parts = dict(space.spaces) if isinstance(space, spaces.Dict) else {OBS: space}
        parts = {
            key: part for key, part in parts.items() if self.shows_obs or (self.extends and key == "teacher")
        }
        parts |= {str(each.key): spaces.Box(-np.inf, np.inf, each.shape) for each in self.tables}
        return spaces.Dict(parts | {DECISIONS: spaces.Box(0, np.inf, (1,))})

    def shown_by(self, copies: Sequence[TeacherCopy]) -> list[float]:
        """The values that come from Python teachers."""
        shown: list[float] = []
        for name, (index, count) in self._places.items():
            value = copies[index].shown(name) if index else np.zeros(count)
            numbers = np.ravel(value)
            if len(numbers) != count or numbers.dtype.kind not in "biuf" or not np.isfinite(numbers).all():
                raise LessonError(
                    f"cannot show {name!r}: it is {value!r:.60}, and must stay {count} finite number(s)"
                )
            shown += numbers.tolist() if index else []
        return shown

    def nodes(self, moment: Moment, when: str) -> dict[Hashable, Node]:
        """The `view`, and the `history` for the next. `when` is "start", "step" or "again"."""
        of_choices: dict[Hashable, Node] = {each.key: entries(moment, each) for each in self.tables}
        return of_choices | (self._shown(moment, when) if self.widths["view"] else {})

    def _shown(self, moment: Moment, when: str) -> dict[Hashable, Node]:
        values, own, lesson = moment.values, self.widths["obs"], moment.bound.lesson
        parts = [self._mirrored(moment, values["obs"])] if own else []
        parts += [
            equal(values["phase"], moment.bound.phases.index(name))
            for name in lesson.numbered_phases
            if self.phases
        ]
        taken = 0
        for name, (index, count) in self._places.items():
            parts.append(
                values["shown"][taken : taken + count] if index else moment.each(partial(_shown, name))
            )
            taken += count * bool(index)
        parts += _orders(moment) + (Path(moment).shown() if self.path else [])
        if not self.history:
            return {"view": join(parts)}
        history = values["history"]  # the latest comes first
        if when != "again":
            history = join(
                [values["obs"], history[:-own]]
                if when == "step"
                else [values["obs"]] * (max(self.history) + 1)
            )
        # Mirrored by the roles as they are now, so that a leg keeps its place through the history.
        parts += [self._mirrored(moment, history[back * own : (back + 1) * own]) for back in self.history]
        return {"view": join(parts), "history": history}

    def _mirrored(self, moment: Moment, obs: Node) -> Node:
        if self.order is None:
            return obs
        return moment.mirrored(obs[self.order] * self._mirror(np.ones(obs.width)), obs)


def _place(
    teaching: Teaching, bound: BoundLesson, copies: Sequence[TeacherCopy], name: str
) -> tuple[int, int]:
    lesson = written(teaching)
    if lesson and can_show(lesson, name):
        kind, action = recall(name)
        if name == SECONDS:
            bound.check_clock(())
        return 0, bound.sizes[bound.names[0].dimension(action, ())] if kind == "since" else 1
    for index, each in enumerate(copies, -len(copies)):
        value = each.shown(name)
        if value is not None:
            return index, np.size(value)
    if lesson:
        raise _unknown(lesson, name)
    if teaching is None:
        raise LessonError("only a lesson or a Python teacher has values to show; give one, or drop `show`")
    raise LessonError(f"cannot show {name!r}; give the teacher an attribute of that name when it is made")


def _shown(name: str, scope: Scope) -> Node:
    kind, action = recall(name)
    if not kind:
        return scope.named(name, ("signals",))
    dimension, values = scope.names.dimension(action, ("actions",)), scope.moment.values
    return values["last"][dimension] if kind == "last" else minimum(values["since", dimension], LONGEST_SHOWN)


def _orders(moment: Moment) -> list[Node]:
    """What a policy is shown of its orders, and of its roles where they can be regrouped."""
    lesson, values, shown = moment.bound.lesson, moment.values, []
    for name, order in lesson.orders.items():
        value = values["value", name]
        if order.choices:
            shown.append(equal(value, np.arange(len(order.choices))))
        else:
            shown.append(
                moment.mirrored(-value, value) if lesson.mirror and name in lesson.mirror.flip else value
            )
    if lesson.roles_when:  # swapped roles look alike to the policy only where they are a mirror image
        twin, is_mirror = moment.bound.names[0].twin, moment.bound.setting.mirror
        differs = [
            not is_mirror or set(map(twin, first)) != set(second) for first, second in lesson.groupings
        ]
        shown.append(values["swapped"] & select(values["grouping"], [constant(each) for each in differs]))
    return shown


def _order_names(teaching: Teaching) -> list[str]:
    """The names of what `_orders` gives."""
    lesson = declared(teaching)
    names = [
        f"the order {name} {each}".strip()
        for name, order in lesson.orders.items()
        for each in order.choices or [""]
    ]
    return names + ["the turn of the roles"] * bool(lesson.roles_when)


def _column_names(teaching: Teaching) -> list[str]:
    lesson = declared(teaching)
    features = [f"{name} of each {action}" for action, row in sorted(lesson.features.items()) for name in row]
    return features + [f"the preference for each {action}" for action in sorted(lesson.prefer)]


def _path_names(teaching: Teaching) -> list[str]:
    """The names of what `Path.shown` gives."""
    misses = [f"{OFF_PATH}{signal}" for signal in path_signals(declared(teaching))]
    return ["the way along the path", *misses] if misses else []


def can_show(lesson: Lesson, name: str) -> bool:
    names, (kind, action) = Names(lesson), recall(name)
    known = names.dimensions if kind else names.slots
    return name == OBS or (action or name) in known or names.resolve(action or name) in known


def _unknown(lesson: Lesson, name: str) -> LessonError:
    return lesson.error(
        ("signals",), f"cannot show {name!r}; {suggest(name, ['phase', *Names(lesson).slots])}"
    )
