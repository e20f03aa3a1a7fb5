"""A lesson bound to an env's actions, and what can be said of that before any step."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from maskteach.errors import LessonError
from maskteach.files.document import Key
from maskteach.lesson.formats import check_bins
from maskteach.lesson.names import SECONDS, all_names, expressions
from maskteach.lesson.paths import Sizes, moves, path_signals
from maskteach.lesson.schema import Lesson
from maskteach.lesson.task import followed
from maskteach.lesson.validate import validate_lesson
from maskteach.masks.actions import ActionCodec
from maskteach.masks.layout import Array, Layout, Link
from maskteach.teaching.step.machine import PhaseMachine
from maskteach.teaching.step.parts import Part, PartFinder


@dataclass(frozen=True)
class Setting:
    """All that a teacher's step depends on, beside its lesson."""

    codec: ActionCodec
    mirror: bool
    is_exact: bool
    """Whether the env's actions are continuous, and so not cut into bins."""
    training: bool
    decision_seconds: float | None
    links: tuple[Link, ...] = ()
    sizes: Sizes = field(default_factory=dict)
    """Those of the signals that an env which can start anywhere on a path knows of."""


class BoundLesson:
    """Dimensions are the policy's: with a mirror, the sides trade places when the roles do.

    An assignment says which sides the roles have. It counts `lesson.groupings`, each first as written and then swapped.
    """

    def __init__(self, lesson: Lesson, setting: Setting) -> None:
        if setting.mirror and not lesson.mirror:
            raise LessonError(
                "mirror=True needs a lesson with `roles` and `mirror`; add them, or do not mirror"
            )
        validate_lesson(lesson)
        self.lesson, self.setting, self.codec = lesson, setting, setting.codec
        self.sizes = sizes = self.codec.sizes
        self.names = all_names(lesson)
        names = self.names[0]
        self.selector = None if lesson.selector is None else names.dimensions[lesson.selector]
        self.phase_choices = lesson.phase_choices(None if self.selector is None else sizes[self.selector])
        self._check_fit()
        self.twins = [
            names.dimensions[names.twin(each.name) if setting.mirror else each.name]
            for each in lesson.actions
        ]
        if any(sizes[twin] != size for twin, size in zip(self.twins, sizes, strict=True)):
            raise lesson.error(
                ("mirror",), f"twin actions must have equal sizes, but the env's are {list(sizes)}"
            )
        flipped = lesson.flipped_actions if setting.mirror else ()
        named = {each.dimension(name, ()) for name in flipped for each in names.members(name)}
        self.flips = sorted(named | {self.twins[dimension] for dimension in named})
        """The dimensions whose commands change their sign when they are mirrored."""
        self.choices = [
            range(start, start + size) for start, size in zip(self.codec.starts, sizes, strict=True)
        ]
        finders = [
            PartFinder(each, at, self.choices, self.twins, self.flips) for at, each in enumerate(self.names)
        ]
        self.parts = [part for finder in finders for part in finder.parts()]
        self.parts_of: list[list[Part]] = [[] for _ in range(len(sizes) + 1)]
        """By dimension; the goals come last."""
        for part in self.parts:
            self.parts_of[part.dimension].append(part)
        self._ranges: dict[tuple[int, int], list[Part]] = {}
        self.reflexes = [finder.reflexes for finder in finders]
        self.machine = PhaseMachine(lesson)
        self.phases = [name.strip() for name in self.machine.states]
        self.edges = [edge for edge in self.machine.edges() if setting.training or not edge.written.end]
        self.moves, self.path_signals = moves(lesson), path_signals(lesson)
        self.states_reward = lesson.states_reward
        self.links = self._links()
        self.layout = Layout(sizes, setting.links or self.links)
        self.claimed = next((names.dimension(name, ("claims", name)) for name in lesson.claims), None)
        """The dimension whose choices take something."""
        self.has_rules = any(part.is_rule for part in self.parts)
        self.ordered = {
            part.dimension for part in self.parts if part.kind in ("angles", "commands", "reflexes")
        }
        """The dimensions that the lesson treats as commands."""
        self.has_may = any(
            step.may is not None for phase in lesson.phases.values() for step in phase.next.values()
        )
        self._check_use()

    def is_exact(self, dimension: int) -> bool:
        return self.setting.is_exact and dimension >= self.codec.added

    @cached_property
    def shapes_rewards(self) -> bool:
        """Whether it can pay a bonus or charge for straying."""
        is_charged = any(part.is_advice and part.is_range for part in self.parts)
        return self.setting.training and (is_charged or any(edge.written.bonus for edge in self.edges))

    @cached_property
    def can_end(self) -> bool:
        is_told = self.lesson.end is not None or any(edge.written.end for edge in self.edges)
        return self.setting.training and (is_told or bool(self.moves))

    @cached_property
    def choice_names(self) -> list[dict[int, list[str]]]:
        """For each dimension, the names of each choice that has any."""
        found: list[dict[int, list[str]]] = [{} for _ in self.sizes]
        for dimension, size in enumerate(self.sizes):
            for name, choice in self.names[0].choice_names(dimension, size).items():
                found[dimension].setdefault(choice, []).append(name)
        return found

    @cached_property
    def followed(self) -> dict[str, tuple[str, str]]:
        return followed(self.lesson)

    def ranges_in(self, assignment: int, phase: int) -> list[Part]:
        if (assignment, phase) not in self._ranges:
            held = [part for part in self.parts if part.assignment == assignment and phase in part.phases]
            self._ranges[assignment, phase] = [part for part in held if part.is_range]
        return self._ranges[assignment, phase]

    def mirrored(self, choices: Sequence[float]) -> list[float]:
        """Mirrored choices as the env gets them, or the other way round."""
        return [
            self.sizes[twin] - 1 - choices[twin] if twin in self.flips else choices[twin]
            for twin in self.twins
        ]

    @cached_property
    def mirrored_places(self) -> Array:
        """The same for the flags of a mask."""
        offsets = self.layout.offsets
        return np.concatenate(
            [
                offsets[twin] + np.arange(self.sizes[twin])[:: -1 if twin in self.flips else 1]
                for twin in self.twins
            ]
        )

    def check_clock(self, key: Key) -> None:
        if self.names[0].has_clock and not self.setting.decision_seconds:
            raise self.lesson.error(
                key,
                "`seconds` needs the length of a step, but the env has no `dt` or render_fps; "
                "count `steps`, or add a signal such as `seconds: 0.02 * steps`",
            )

    def _check_fit(self) -> None:
        lesson, sizes = self.lesson, self.sizes
        if len(lesson.actions) != len(sizes):
            message = (
                f"{len(lesson.actions)} action(s) are named, but the env's has {len(sizes)} dimension(s)"
            )
            raise lesson.error(("actions",), f"{message}, of sizes {list(sizes)}; name each one, in order")
        for index, (action, size) in enumerate(zip(lesson.actions, sizes, strict=True)):
            if action.choices and len(action.choices) != size:
                message = (
                    f"{len(action.choices)} choices are named, but {action.name} has {size}; name each one"
                )
                raise lesson.error(("actions", index), message)
        if not self.codec.is_ordered_by([action.name for action in lesson.actions[self.codec.added :]]):
            raise lesson.error(
                ("actions",), "the policy has the keys of the env's Dict in another order; list them in that"
            )
        for name, choice in self.phase_choices.items():
            if self.selector is not None and choice >= sizes[self.selector]:
                message = (
                    f"its choice is {choice}, but {lesson.selector} runs from 0 to {sizes[self.selector] - 1}"
                )
                other = ", or turn a `may` into a `must`" * (lesson.phases[name].choice is None)
                raise lesson.error(
                    ("phases", name), f"{message}; give the phase a `choice` in that range{other}"
                )
        check_bins(lesson, sizes, self.setting.is_exact)

    def _check_use(self) -> None:
        lesson, setting = self.lesson, self.setting
        if not set(self.links) <= set(self.layout.links):
            raise lesson.error(
                ("rules",), "a new dependence (`given`) changes the mask's shape; start a new run"
            )
        if (lesson.features or lesson.prefer) and setting.mirror:
            raise lesson.error(("mirror",), "it cannot go with `features` or `prefer`; remove one of them")
        if lesson.claims and (setting.mirror or self.links):
            raise lesson.error(("claims",), "they cannot go with a mirror, or with a rule that has `given`")
        if setting.is_exact and self.has_may and not self.codec.added:
            message = (
                "a continuous value of the env cannot choose a phase; name a new selector first in `actions`"
            )
            raise lesson.error(("selector",), message)

    def check_times(self) -> None:
        for name, phase in self.lesson.phases.items():
            if phase.lasts:
                self.check_clock(("phases", name, "lasts"))
        for key, expression in expressions(self.lesson):
            if SECONDS in expression.names:
                self.check_clock(key)

    def _links(self) -> tuple[Link, ...]:
        parents: dict[int, int] = {}
        names = self.names[0]
        pairs = [(part.key, part.given[0], part.dimension) for part in self.parts if part.given]
        for key, expression in expressions(self.lesson):
            if key[0] in ("features", "prefer"):
                pairs += [
                    (key, at, names.dimensions[str(key[1])]) for at in names.earlier_read(expression.text)
                ]
        for key, parent, child in pairs:
            if parent >= child:
                raise self.lesson.error(key, "when mirrored, this depends on a later action; reorder them")
            if parents.setdefault(child, parent) != parent:
                other = self.lesson.actions[parents[child]].name
                raise self.lesson.error(key, f"this action already depends on {other}, and can on one only")
        return tuple((parent, child) for child, parent in sorted(parents.items()))
