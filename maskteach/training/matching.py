"""Which of one run's actions and observed values are which of another's."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from maskteach.errors import RunError
from maskteach.lesson.names import expression_of
from maskteach.lesson.schema import Lesson
from maskteach.masks.layout import Array
from maskteach.runs.config import Config
from maskteach.teaching import Teachers, View, declared

NEW = -1
"""In place of an old position, for what the old run did not have."""
SELECTOR = "the choice of a phase"


def places(old: Sequence[Hashable], new: Sequence[Hashable]) -> Array:
    """For each of the new names, its position among the old.

    >>> places(["hip", "knee"], ["knee", "ankle", "hip"]).tolist()
    [1, -1, 0]
    """
    known = {name: index for index, name in enumerate(old)}
    return np.array([known.get(name, NEW) for name in new], int)


@dataclass(frozen=True)
class Side:
    """One of the two runs. `metadata` and `space`, which is that of the observation, are its env's."""

    config: Config
    batch: Teachers
    policy: Any
    metadata: Mapping[str, Any]
    space: spaces.Space[Any]

    @property
    def view(self) -> View:
        return self.batch.view

    @property
    def is_flat(self) -> bool:
        return self.view.is_flat

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.batch.layout.sizes

    @property
    def driven(self) -> list[int]:
        return self.batch.driven

    @property
    def lesson(self) -> Lesson:
        return declared(self.batch.lesson)

    def named_by_env(self, key: str, count: int) -> list[str]:
        """Empty unless the env gives each a name of its own. A wrapper may have changed their number."""
        names = list(self.metadata.get(key, ()))
        return names if len(set(names)) == len(names) == count else []

    def named_by_lesson(self) -> list[str]:
        """The env's actions."""
        names = [action.name for action in self.lesson.actions]
        return names[self.batch.codec.added :] if len(names) == len(self.sizes) else []

    def signals_at(self) -> dict[str, int]:
        """For each signal that reads one value of the observation, its position."""
        found, width = {}, spaces.flatdim(self.space)
        for name, value in self.lesson.signals.items():
            match expression_of(value).reads:
                case [("obs", [int(index)], _)]:
                    found[name] = index % width
        return found

    def phases_chosen_by(self, dimension: int) -> dict[str, int]:
        """Each phase's choice in this dimension; none unless it is the selector."""
        actions = self.lesson.actions
        if dimension >= len(actions) or actions[dimension].name != self.lesson.selector:
            return {}
        return self.lesson.phase_choices(self.sizes[dimension])


class Match:
    """Each of its arrays gives, for each of the new run's values or actions, the old run's position or NEW.

    The env's names count first, then the lessons', and positions last.
    """

    def __init__(self, old: Side, new: Side, source: str) -> None:
        self.old, self.new, self._source = old, new, source
        actions = self._action_names()
        selectors = [[SELECTOR] * side.batch.codec.added for side in (old, new)]
        self.dimensions = places(selectors[0] + actions[0], selectors[1] + actions[1])
        self._check_dimensions(selectors[1] + actions[1])
        values = self._value_names(are_moved=actions[0] != actions[1])
        self.observed = places(*values)
        """The env's own observation, if it is a flat Box."""
        shown = [_shown(side, names) for side, names in zip((old, new), values, strict=True)]
        self.shown = places(*shown)
        inputs = [
            [*(("env", name) for name in names), *more] for names, more in zip(values, shown, strict=True)
        ]
        self.columns = places(*inputs)
        """All that the policy sees, if that is a flat Box."""
        names = [*selectors[1], *actions[1], *values[1], *(name.removesuffix(" 0") for name in shown[1])]
        found = [*self.dimensions, *self.observed, *self.shown]
        self.newcomers = [name for name, place in zip(names, found, strict=True) if place == NEW]

    def _action_names(self) -> list[list[str]]:
        sides = self.old, self.new
        counts = [len(side.batch.codec.env_sizes) for side in sides]
        names = [side.named_by_env("action_names", count) for side, count in zip(sides, counts, strict=True)]
        if all(names):
            if not set(names[0]) & set(names[1]):
                raise self._error(f"drives {', '.join(names[0]):.200}, and this run none of them")
            return names
        names = [side.named_by_lesson() for side in sides]
        envs = [(side.config.env, side.config.env_kwargs, side.config.wrappers) for side in sides]
        if envs[0] != envs[1]:
            go_by_name = bool(set(names[0]) & set(names[1]))
        else:  # a new name is then a new word for the same action, but the user's own env may have been edited
            go_by_name = bool(names[0] and self.new.config.imports()) and set(names[0]) == set(names[1])
        if go_by_name:
            return names
        if counts[0] != counts[1]:
            raise self._error(
                f"has {counts[0]} action(s), and this run {counts[1]}; name them in both lessons"
            )
        return [[f"action {index}" for index in range(counts[0])]] * 2

    def _check_dimensions(self, names: Sequence[str]) -> None:
        for name, (ours, theirs) in zip(names, enumerate(self.dimensions.tolist()), strict=True):
            if theirs == NEW:
                continue
            sizes = self.old.sizes[theirs], self.new.sizes[ours]
            if sizes[0] != sizes[1] and name != SELECTOR:
                raise self._error(f"has {sizes[0]} choices for {name}, and this run {sizes[1]}; use the same")
            ordered = [getattr(side.policy, "ordered", ()) for side in (self.old, self.new)]
            if (theirs in ordered[0]) != (ours in ordered[1]):
                raise self._error(
                    f"and this run differ on whether {name} is in `policy.ordered`; use the same"
                )

    def _value_names(self, are_moved: bool) -> list[list[str]]:
        sides = old, new = self.old, self.new
        if not (old.is_flat and new.is_flat):
            if old.space != new.space:
                raise self._error("saw another observation, and only a flat Box can change; use the same")
            return [[], []]
        widths = [spaces.flatdim(side.space) for side in sides]
        names = [
            side.named_by_env("observation_names", width) for side, width in zip(sides, widths, strict=True)
        ]
        if all(names):
            return names
        names = [[f"obs[{index}]" for index in range(width)] for width in widths]
        signals = [side.signals_at() if are_moved else {} for side in sides]
        for name in sorted(signals[0].keys() & signals[1].keys()):
            names[0][signals[0][name]] = names[1][signals[1][name]] = name
        if widths[0] != widths[1]:
            raise self._error(
                f"observes {widths[0]} values of its env, and this run {widths[1]}; use the same"
            )
        return names

    def choice(self, dimension: int, choice: int) -> int:
        """The old run's number for a choice in a dimension of the new. A selector's go by the names of the phases."""
        if self.dimensions[dimension] == NEW:
            return NEW
        before = self.old.phases_chosen_by(self.dimensions[dimension])
        after = self.new.phases_chosen_by(dimension)
        phases = [name for name, value in after.items() if value == choice]
        if not (before and after) or not (phases or choice in before.values()):
            return choice
        return next((before[name] for name in phases if name in before), NEW)

    def _error(self, fault: str) -> RunError:
        return RunError(f"--from: {self._source} {fault}")


def _shown(side: Side, observed: Sequence[str]) -> list[str]:
    """The names of all that the policy sees beside the env's latest observation."""
    past = [f"{name}, {back} back" for back in side.view.history for name in observed]
    names = side.view.names
    return [*names[: len(names) - len(past)], *past]
