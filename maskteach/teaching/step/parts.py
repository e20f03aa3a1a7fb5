"""A lesson's rules and advice, each for one dimension of the policy's action and one assignment of the roles."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from maskteach.files.document import Key
from maskteach.lesson.goals import is_condition
from maskteach.lesson.names import Names
from maskteach.lesson.schema import Limits, Rule
from maskteach.masks.layout import Array

BINDING = "binding"
Formula = tuple[Key, float | str, Names]
"""An expression, after its place in the lesson, and before the names as they are meant there."""


@dataclass(frozen=True, eq=False)
class Part:
    key: Key
    label: str
    names: Names
    assignment: int
    phases: tuple[int, ...]
    """Those in which it holds."""
    dimension: int
    """The policy's; -1 for a goal."""
    value: Any
    """A Range; the flags that an `allow` or a `forbid` leaves; the condition of an `only`; None for a reflex."""
    strictness: str | None = None
    when: tuple[Formula, ...] = ()
    given: tuple[int, Array] | None = None
    """The dimension that it depends on, and the choices of that under which it holds."""
    sign: int = 1
    """-1 where the policy's commands are the negatives of the env's."""

    @cached_property
    def kind(self) -> str:
        return str(self.key[-2])

    @cached_property
    def signal(self) -> str:
        """The angle or the goal's signal, with a `-` in front where its role turns it about; or the goal's condition."""
        if self.is_condition:
            return str(self.key[-1])
        find = self.names.angle_slot if self.kind == "angles" else self.names.signal_slot
        return self.names.by_slot[find(str(self.key[-1]), self.key)]

    @cached_property
    def is_condition(self) -> bool:
        return self.kind == "goals" and is_condition(self.key[-1])

    @property
    def is_advice(self) -> bool:
        return self.strictness not in (None, BINDING)

    @property
    def is_rule(self) -> bool:
        return self.dimension >= 0 and not self.is_advice

    @property
    def is_listing(self) -> bool:
        return self.kind in ("allow", "forbid", "only")

    @property
    def is_range(self) -> bool:
        """Whether a person is shown how its value keeps to it."""
        return self.given is None and (
            self.kind in ("angles", "goals") or (self.kind == "commands" and self.is_advice)
        )


class PartFinder:
    """For one assignment of the roles. `twins` and `flips` say where the env's dimensions stand for the policy."""

    def __init__(
        self,
        names: Names,
        assignment: int,
        choices: Sequence[range],
        twins: Sequence[int],
        flips: Sequence[int],
    ) -> None:
        self._names, self._lesson, self._assignment, self._choices = names, names.lesson, assignment, choices
        self._twins, self._flips = (twins, flips) if names.swapped else (range(len(choices)), ())
        self._phases = list(self._lesson.phases) or [""]
        self.reflexes: dict[tuple[int, int | None], list[Formula]] = defaultdict(list)
        """By the policy's dimension and the phase, which is None for those of the whole lesson."""
        self._find_reflexes(None, ("reflexes",), self._lesson.reflexes)
        for number, (name, phase) in enumerate(self._lesson.phases.items()):
            self._find_reflexes(number, ("phases", name, "reflexes"), phase.reflexes)

    def _find_reflexes(self, phase: int | None, key: Key, reflexes: dict[str, Any]) -> None:
        for name, value in reflexes.items():
            for names in self._names.members(name):
                dimension = self._twins[names.dimension(name, (*key, name))]
                self.reflexes[dimension, phase].append(((*key, name), value, names))

    def parts(self) -> list[Part]:
        """In the order in which they apply: a phase's own keys, its `rules`, and the lesson's."""
        every, numbers = tuple(range(len(self._phases))), {name: at for at, name in enumerate(self._phases)}
        parts: list[Part] = []
        for key, block in self._lesson.limits():
            phases = (numbers[str(key[1])],) if key[0] == "phases" else every
            parts += (each for part in self._block(key, block, phases) for each in self._by_earlier(part))
        return parts + list(self._bare_reflexes(parts))

    def _by_earlier(self, part: Part) -> Iterator[Part]:
        """A rule that reads an earlier action is one rule for each choice of that."""
        texts = [part.value] if part.kind == "only" else part.value.range if part.kind == "commands" else []
        parents = {at for text in texts for at in self._names.earlier_read(text)}
        if not parents:
            yield part
            return
        parent = self._twins[own := parents.pop()]
        if parents or (part.given and part.given[0] != parent):
            raise self._lesson.error(part.key, "an action can depend on one earlier action only")
        for at, choice in enumerate(self._choices[own][:: -1 if parent in self._flips else 1]):
            if part.given is None or part.given[1][at]:
                flags = np.arange(len(self._choices[own])) == at
                yield replace(part, names=part.names.after(own, choice), given=(parent, flags))

    def _part(
        self, key: Key, title: str, names: Names, phases: tuple[int, ...], value: Any, **more: Any
    ) -> Part:
        label = ".".join(map(str, key)) + (f" ({title})" if title else "")
        dimension = -1 if key[-2] == "goals" else self._twins[names.dimension(str(key[-1]), key)]
        sign = -1 if dimension in self._flips else 1
        return Part(key, label, names, self._assignment, phases, dimension, value, sign=sign, **more)

    def _block(self, key: Key, block: Limits, phases: tuple[int, ...]) -> Iterator[Part]:
        rule, whole = block if isinstance(block, Rule) else Rule(), self._names
        when: tuple[Formula, ...] = () if rule.when is None else (((*key, "when"), rule.when, whole),)
        given = None
        for name, choices in rule.given.items():
            parent = self._twins[whole.dimension(name, (*key, "given", name))]
            flags = self._flags(whole, (*key, "given", name), choices)
            given = parent, flags[::-1] if parent in self._flips else flags
        for kind, name, span in block.ranges():
            here, strictness = (*key, kind, name), self._lesson.strictness(kind, span)
            for names in whole.members(name):
                own = () if span.when is None else ((here, span.when, names),)
                yield self._part(
                    here, rule.name, names, phases, span, strictness=strictness, when=when + own, given=given
                )
        for verb in ("allow", "forbid", "only"):
            for name, value in getattr(block, verb).items():
                here = (*key, verb, name)
                for names in whole.members(name):
                    yield self._part(
                        here,
                        rule.name,
                        names,
                        phases,
                        self._listed(names, here, value),
                        when=when,
                        given=given,
                    )

    def _listed(self, names: Names, key: Key, value: Any) -> Any:
        if key[-2] != "only":
            return self._flags(names, key, value) ^ (key[-2] == "forbid")
        choice = names.bare_choice(names.dimension(str(key[-1]), key), value)
        return value if choice is None else self._flags(names, key, [choice])

    def _flags(self, names: Names, key: Key, listed: Sequence[int | str]) -> Array:
        dimension = names.dimension(str(key[-1]), key)
        choices = self._choices[dimension]
        known, flags = names.choice_names(dimension, len(choices)), np.zeros(len(choices), bool)
        for choice in listed:
            index = known[choice] if isinstance(choice, str) else choice - choices.start
            if not 0 <= index < len(choices):
                raise self._lesson.error(
                    key, f"there is no choice {choice}; use {choices[0]} to {choices[-1]}"
                )
            flags[index] = True
        return flags

    def _bare_reflexes(self, parts: Sequence[Part]) -> Iterator[Part]:
        """A reflex that has no range to move acts by itself."""
        moved = {
            (part.dimension, phase)
            for part in parts
            if part.strictness or part.kind == "angles"
            for phase in part.phases
        }
        for (dimension, own), formulas in list(self.reflexes.items()):
            phases = (
                [own]
                if own is not None
                else [at for at in range(len(self._phases)) if (dimension, at) not in self.reflexes]
            )
            free = tuple(phase for phase in phases if (dimension, phase) not in moved)
            if free:
                key, _, names = formulas[-1]
                yield replace(self._part(key, "", names, free, None), strictness=self._lesson.advice)
