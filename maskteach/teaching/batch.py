"""The teachers of a batch of envs, under one lesson. Every adapter is a thin layer over this."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import CloudpickleWrapper

from maskteach.errors import MaskError
from maskteach.masks.actions import DEFAULT_BINS
from maskteach.masks.layout import Array, Layout, Link
from maskteach.masks.own import OwnMask
from maskteach.teaching.compiler.compiled import CompiledLesson
from maskteach.teaching.env_teacher import EnvTeacher
from maskteach.teaching.masker import Tally
from maskteach.teaching.teacher import Teacher
from maskteach.teaching.types import LessonLike, Teaching, as_lesson
from maskteach.teaching.view import View, mirrored


@dataclass(frozen=True)
class Options:
    """How a lesson is put before a policy. A trained model depends on all of these."""

    mirror: bool = False
    show: tuple[str, ...] = ()
    bins: int = DEFAULT_BINS
    links: tuple[Link, ...] = ()
    """The dependent pairs that the policy knows, where an edited lesson has fewer."""


@dataclass(frozen=True)
class Setup:
    """What a callback needs to know of a taught env, which may live in another process."""

    lesson: Teaching
    options: Options
    layout: Layout
    ordered: frozenset[int]
    unordered: frozenset[int]

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker answers by pickle, which cannot send a teacher that is a lambda or was defined in __main__.
        return _unpack_setup, (CloudpickleWrapper(vars(self)),)  # type: ignore[arg-type]


def _unpack_setup(fields: Any) -> Setup:
    return Setup(**fields.fn)


class TeacherBatch:
    """One teacher for each env, and the masks, views and actions of them all as arrays."""

    def __init__(
        self,
        lesson: LessonLike,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        count: int,
        options: Options,
        training: bool = True,
    ) -> None:
        lesson = as_lesson(lesson)
        self.options = options
        self.teachers = [
            EnvTeacher(
                lesson,
                action_space,
                mirror=options.mirror,
                bins=options.bins,
                training=training,
                links=options.links,
            )
            for _ in range(count)
        ]
        self.codec, self.layout = self.teachers[0].codec, self.teachers[0].layout
        self.view = View(observation_space, lesson, options.mirror, options.show)
        self._sizes = np.array(self.layout.sizes, np.uint64)
        self._starts = np.arange(count)[:, None] * self.layout.width + self.layout.offsets
        """Where each dimension of each env starts in a batch of masks, flattened."""
        self._given: tuple[list[int], Array] = [], np.empty(0)
        self.gives_tables = False

    @property
    def lesson(self) -> Teaching:
        return self.teachers[0].lesson

    def set_lesson(self, lesson: LessonLike) -> None:
        """Replaces the lesson for every env, or if any refuses it, for none."""
        lesson = as_lesson(lesson)
        self.view.check(lesson)
        prepared = [teacher.prepare(lesson) for teacher in self.teachers]
        for teacher, change in zip(self.teachers, prepared, strict=True):
            teacher.commit(change)

    def attach(self, own_masks: Iterable[OwnMask], needs_mask: bool = False) -> None:
        """Tells each teacher where its env's own mask is. `needs_mask` objects to having no mask at all."""
        for teacher, own_mask in zip(self.teachers, own_masks, strict=True):
            teacher.own_mask, teacher.needs_mask = own_mask, needs_mask

    def masks(self, teachers: Sequence[Teacher] | None = None) -> Array:
        if self.layout.links and not self.gives_tables:
            raise MaskError(
                "this lesson has dependent masks (`given`), which only maskteach.TaughtPolicy can honour: train "
                "it with ActionMaskCallback, and to predict with it, call teach(..., dependent=True)"
            )
        bits = [teacher.bits() for teacher in teachers or self.teachers]
        self._given = bits, self.layout.to_array(bits)
        return self._given[1].copy()

    def env_actions(self, choices: Array, teachers: Sequence[Teacher] | None = None) -> Array:
        """The envs' actions for the policy's choices, each checked against its mask."""
        teachers = teachers or self.teachers
        if not self._all_allowed(choices, teachers):
            rows = zip(teachers, choices.tolist(), strict=True)
            choices = np.array([teacher.route(row) for teacher, row in rows])
        elif self.options.mirror and (compiled := teachers[0].compiled):
            choices = mirrored(choices, compiled.twins, teachers)
        return self.codec.decode(choices)

    def _all_allowed(self, choices: Array, teachers: Sequence[Teacher]) -> bool:
        """A check of the whole batch, against the masks given last. False leaves it to each teacher."""
        bits, masks = self._given
        if self.layout.links or bits != [teacher.bits() for teacher in teachers]:
            return False
        if np.count_nonzero(choices.view(np.uint64) >= self._sizes):  # a negative choice becomes a huge one
            return False
        return bool(np.count_nonzero(masks.take(choices + self._starts[: len(masks)])) == choices.size)

    def choices(self, actions: Any, count: int) -> Array:
        array = np.asarray(actions)
        if array.dtype.kind == "f" and (array != array.round()).any():
            raise MaskError(f"the action {array} is not in {self.codec.space}; give the numbers of choices")
        array = array.astype(np.int64, copy=False)
        if array.size != count * len(self.layout.sizes):
            raise MaskError(
                f"an action of shape {array.shape} does not fit the action space {self.codec.space}"
            )
        return array.reshape(count, -1)

    def setup(self, compiled: CompiledLesson | None = None) -> Setup:
        """As things stand, or as they would under another compiled lesson."""
        compiled = compiled or self.teachers[0].compiled
        ordered, unordered = set(), set()
        if compiled is not None:
            ordered = compiled.ordered()
            named = enumerate(compiled.lesson.actions)
            unordered = {index for index, action in named if action.choices or index == compiled.selector}
        return Setup(
            compiled.lesson if compiled else self.lesson,
            self.options,
            self.layout,
            frozenset(ordered),
            frozenset(unordered),
        )

    def setup_under(self, lesson: Teaching) -> Setup:
        """As things would stand under another lesson. Nothing changes."""
        _, compiled, _ = self.teachers[0].prepare(lesson)
        if compiled is None:
            return Setup(lesson, self.options, self.layout, frozenset(), frozenset())
        return self.setup(compiled)

    def supervise(self, strict: bool, gives_tables: bool | None = None) -> None:
        """With `strict`, a forbidden action is an error, not a warning."""
        self.gives_tables = self.gives_tables or bool(gives_tables)
        for teacher in self.teachers:
            teacher.strict = strict

    def take_tally(self) -> Tally:
        total: Tally = Counter()
        for teacher in self.teachers:
            total.update(teacher.tally)
            teacher.tally.clear()
        return total
