"""What a lesson's names and expressions come to at one moment."""

import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from maskteach.files.document import Key
from maskteach.graph.nodes import (
    Node,
    Value,
    constant,
    equal,
    fault,
    floor,
    gather,
    label,
    select,
    total,
    truth,
    where,
)
from maskteach.lesson.expressions import parse_expression
from maskteach.lesson.formulas import formula, is_number
from maskteach.lesson.names import AN_ORDER, SECONDS, Names, recall
from maskteach.lesson.syntax import CHOICE, Read, Term
from maskteach.teaching.step.bound import BoundLesson
from maskteach.teaching.step.parts import Formula, Part

Values = Mapping[Hashable, Node]
"""A teacher's state, and what it has been given, by the names that `CompiledLesson` lists."""
Shapes = Mapping[Read, tuple[int, ...] | None]
"""That of each array which the lesson reads; None for one that is not there."""


class Place(NamedTuple):
    """The note on a node, by which a fault names its line."""

    key: Key
    text: str = ""
    first_choice: int | None = None
    """For a value that has an entry for each choice."""


def array_name(read: Read, shape: tuple[int, ...]) -> tuple[Read, int]:
    """Arrays of like sizes share their columns."""
    return read, 1 << max(math.prod(shape) - 1, 0).bit_length()


class Moment:
    """`starting` names the memory that takes its `start`."""

    def __init__(
        self, bound: BoundLesson, values: Values, shapes: Shapes, starting: Collection[str] = ()
    ) -> None:
        self.bound, self.values, self.shapes = bound, values, shapes
        self.scopes = [Scope(self, names, starting) for names in bound.names]
        self.assignment = (
            2.0 * values["grouping"] + values["swapped"] if len(self.scopes) > 1 else constant(0)
        )

    def but(self, changes: Mapping[Any, Value]) -> "Moment":
        """The next moment, in which these values have changed."""
        if not changes:
            return self
        return Moment(
            self.bound,
            {**self.values, **{name: constant(each) for name, each in changes.items()}},
            self.shapes,
        )

    def each(self, value: Callable[["Scope"], Value]) -> Node:
        """The value under the roles as they are."""
        return select(self.assignment, [value(scope) for scope in self.scopes])

    def number(
        self, key: Key, value: float | str, names: Names | None = None, choices: range = range(0)
    ) -> Node:
        return self.each(lambda scope: scope.number(key, value, names, choices))

    def value(self, name: str) -> Node:
        return self.each(lambda scope: scope.value(name))

    def mirrored(self, mirrored: Value, plain: Value) -> Node:
        return (
            where(self.values["swapped"], mirrored, plain) if self.bound.setting.mirror else constant(plain)
        )

    def is_in(self, assignment: int, phases: Sequence[int]) -> Node:
        count, phase = len(self.bound.phases), self.values["phase"]
        is_assigned = equal(self.assignment, assignment)
        if len(phases) == count:
            return is_assigned
        if len(phases) == 1:
            return is_assigned & equal(phase, phases[0])
        return is_assigned & gather(constant([at in phases for at in range(count)]), phase)

    def holds(self, part: Part) -> Node:
        """A condition is judged only while those before it hold."""
        holds = self.is_in(part.assignment, part.phases)
        for condition in part.when:
            holds = where(holds, truth(self.scopes[part.assignment].number(*condition)), 0.0)
        return holds


class Scope:
    """The same under one assignment of the roles."""

    def __init__(self, moment: Moment, names: Names, starting: Collection[str]) -> None:
        self.moment, self.names, self._starting = moment, names, starting

    @cached_property
    def _worked_out(self) -> dict[str, Node]:
        lesson = self.names.lesson
        found = vars(self)["_worked_out"] = dict[str, Node]()  # each signal reads those before it
        for name in self.names.order_at_start if self._starting else self.names.order:
            if name in self.names.written_out and not self.is_number(name):
                found[name] = fault(f"{name} is no single number; pick one with [ ], or take a sum")
            elif name in lesson.signals:
                found[name] = self.number(("signals", name), lesson.signals[name])
            elif name in self._starting:
                found[name] = self.number(("memory", name, "start"), lesson.memory[name].start)
        return found

    def is_number(self, signal: str) -> bool:
        """Whether a signal has one value, whatever is chosen."""
        names, expression = self.names, self.names.written_out.get(signal)
        if expression is None:
            return True
        varies = (
            names.earlier_read(expression.text)
            or CHOICE in names.reached(expression.text) - names.slots.keys()
        )
        return not varies and is_number(expression.term, _Context(self, names, ("signals", signal)))

    def slot(self, slot: int) -> Node:
        return self.value(self.names.by_slot[slot])

    def value(self, name: str) -> Node:
        """By the name that it is declared under, which has no role in it."""
        names, values, bound = self.names, self.moment.values, self.moment.bound
        kind, action = recall(name)
        if name in names.lesson.signals or name in self._starting:
            return self._worked_out[name]
        if name in names.lesson.params:
            return constant(names.lesson.params[name].value)
        if name == SECONDS and names.has_clock:
            return floor(values["steps"] * (bound.setting.decision_seconds or 0.0) * 1e9 + 0.5) / 1e9
        if kind == "last":
            return values["last"][names.dimensions[action]]
        if name in names.choices and name not in names.slots:
            dimension, index = min(names.choices[name])
            return constant(index if dimension == AN_ORDER else bound.choices[dimension][index])
        if name.startswith("-"):
            return -self.value(name[1:])
        return values[name if name in ("steps", "episode_steps") else ("value", name)]

    def named(self, name: str, key: Key = (), names: Names | None = None) -> Node:
        """By any name. That of a role with several sides is their mean."""
        slots = (names or self.names).slots_of(name, key)
        return self.slot(slots[0]) if len(slots) == 1 else total(map(self.slot, slots)) / len(slots)

    def number(
        self, key: Key, value: float | str, names: Names | None = None, choices: range = range(0)
    ) -> Node:
        """An expression; with `choices`, its value for each."""
        if isinstance(value, float):
            return constant([value] * max(len(choices), 1))
        is_signal = (
            key[:1] == ("signals",) and key[1:] and key[1] in self.names.written_out and value != key[1]
        )
        term = parse_expression(value, bool(choices), bool(is_signal or choices)).term
        node = formula(term, _Context(self, names or self.names, key), choices)
        return label(Place(key, value, choices[0] if choices else None), node)

    def sum_of(self, formulas: Sequence[Formula]) -> Node:
        return total(self.number(*each) for each in formulas)


@dataclass(frozen=True)
class _Context:
    scope: Scope
    names: Names
    key: Key

    def name(self, name: str) -> Node:
        if name in self.names.earlier:
            return constant(self.names.earlier[name])
        return self.scope.named(name, self.key, self.names)

    def definition(self, name: str) -> Term | None:
        expression = self.names.written_out.get(name)
        return expression.term if expression else None

    def ages(self, name: str) -> tuple[int, Node]:
        dimension, moment = self.names.dimension(recall(name)[1], self.key), self.scope.moment
        return moment.bound.choices[dimension].start, moment.values["since", dimension]

    def read(self, read: Read) -> tuple[Node, tuple[int, ...]]:
        moment = self.scope.moment
        if read.kind != "array":
            return moment.values[read], ()
        shape = moment.shapes[read]
        if shape is None:
            return fault(read), ()
        return moment.values[array_name(read, shape)][: max(math.prod(shape), 1)], shape
