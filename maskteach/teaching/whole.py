"""A whole decision as one graph: the teacher's own step, from an observation to the env's action, around any policy."""

import math
from collections.abc import Hashable, Iterable, Mapping

import numpy as np

from maskteach.envs.units import Units
from maskteach.graph.nodes import (
    Node,
    ancestry,
    constant,
    equal,
    input_node,
    join,
    least,
    where,
    widened,
)
from maskteach.graph.operations import Op
from maskteach.lesson.syntax import Read
from maskteach.masks.choices import DECISIONS
from maskteach.teaching.step.compiled import CompiledLesson
from maskteach.teaching.step.moment import Shapes, array_name
from maskteach.teaching.teachers import Teachers

_BEFORE = "before"


class Decision:
    """It has no Python teachers and no claims. Its attributes are nodes, and these are their inputs:

    | Input | Holds |
    |---|---|
    | `has_begun` | 0 at the first decision of an episode, where all of the state is 0 too |
    | each key of `state` | what the decision before gave for it |
    | each value of `reads` | what the lesson reads; an array's entries in a row |
    | `obs` | the observation, if the teacher mirrors or extends a flat Box |
    | `orders` | in the lesson's order |
    | `own`, `bounds` | the env's mask for the policy's dimensions but an added selector; its lows and then highs |
    | `chosen` | what the policy gives for `view` and `flags`: choices, or continuous values from -1 to 1 |

    Args:
        teachers: They are left as they are.
        shapes: That of each array which the lesson reads.
        has_flags: Whether the env gives a mask.
        units: Those of its bounds, if it gives any.
    """

    def __init__(self, teachers: Teachers, shapes: Shapes, has_flags: bool, units: Units | None) -> None:
        bound, view, codec = teachers.table.bound, teachers.view, teachers.codec
        step = self._step = CompiledLesson(bound, view, teachers.driven)
        is_continuous = teachers.options.continuous
        self.has_begun = input_node("has_begun", 1)
        self.obs, self.own = input_node("obs", view.widths["obs"]), input_node("own", sum(codec.env_sizes))
        self.orders = input_node("orders", len(bound.lesson.orders))
        self.bounds = input_node("bounds", 2 * len(units.values) if units else 0)
        self.chosen = input_node("chosen", len(teachers.driven if is_continuous else codec.sizes))
        self._widths = {
            name: span.stop - span.start for name, span in step.columns.items() if span.stop > span.start
        }

        seen: dict[Hashable, Node] = {"obs": self.obs, "paid": constant(0.0)}
        for read in step.reads:
            shape = shapes[read] if read.kind == "array" else ()
            if shape is not None:
                name = array_name(read, shape) if read.kind == "array" else read
                self._widths[name] = max(math.prod(shape), 1)
                seen[name] = input_node(read, self._widths[name])
        before = {name: input_node((_BEFORE, name), width) for name, width in self._widths.items()}
        values, checks = self._followed(before, seen, shapes)

        selector = [np.ones(codec.sizes[0])] * codec.added
        values |= {"own": join([*selector, self.own]), ("bounds", self.bounds.width // 2): self.bounds}
        values |= self._widened(step.allow(values, shapes, has_flags, units).values)
        self.view: Node | None = values["view"] if view.widths["view"] else None
        """The policy's observation; unless that is a flat Box, only what the teacher adds. None for the env's own."""
        self.flags, self.is_open = values["flags"], values["ok"]
        """The mask; and 0 if that is empty, or NaN for a fault of the lesson."""
        values["unit" if is_continuous else "choices"] = self.chosen
        if is_continuous:
            values |= self._widened(step.choose(values, shapes).values)
        values |= self._widened(step.act(values, shapes, units).values)
        self.action, self.is_allowed = values["action"], values["ok"]
        """A number for each of the env's dimensions, in the policy's order; and 1 if the mask allows it."""

        results = [self.flags, self.is_open, self.action, self.is_allowed]
        self.tables = {str(each.key): values[each.key] for each in view.tables}
        """The further parts of the policy's observation. Those of a forbidden choice may be NaN."""
        results += self.tables.values()
        self.tables |= {DECISIONS: constant(0.0)} if view.tables else {}
        results += [] if self.view is None else [self.view]
        self.state = _state(results, {node: values[name] for name, node in before.items()})
        """For each input that a later action can depend on, its value at the next decision."""
        sources = _sources([*results, *self.state.values()])
        self.reads = {node.data: node for node in sources if isinstance(node.data, Read)}
        """Those that acting needs. An array whose shape is None has a fault for its node."""
        known = {*sources, self.has_begun, self.orders}
        self.checked = [each for each in checks if known.issuperset(_sources([each]))]
        """The values that must be finite, of those that can be worked out from these inputs."""

        small = ["phase", "swapped", "grouping", "picked", *(("since", at) for at in range(len(codec.sizes)))]
        small += [] if teachers.is_exact else ["choices"]
        self.small = {before[name] for name in small}
        """The keys of `state` that hold whole numbers up to a million."""
        self.history = before.get("history")
        """The key that holds earlier observations."""

    @staticmethod
    def reads_of(teachers: Teachers) -> list[Read]:
        """All that the lesson reads, whether acting needs it or not."""
        return list(teachers.table.compiled.reads)

    def _widened(self, values: Mapping[Hashable, Node]) -> dict[Hashable, Node]:
        return {name: widened(node, self._widths[name]) for name, node in values.items()}

    def _followed(
        self, before: dict[Hashable, Node], seen: dict[Hashable, Node], shapes: Shapes
    ) -> tuple[dict[Hashable, Node], list[Node]]:
        """The values once the observation is taken in, by `start` or by `step`, and what those check."""
        names = [("order", name) for name in self._step.bound.lesson.orders]
        orders: dict[Hashable, Node] = {name: self.orders[at] for at, name in enumerate(names)}
        first = {name: constant(np.zeros(width)) for name, width in self._widths.items()} | seen | orders
        later = before | orders
        if orders:  # a teacher that gets new orders first takes another look at its last observation
            is_same = least(equal(self.orders, join(before[name] for name in names)))
            for name, node in self._step.look_again(later, shapes).values.items():
                if self.orders in _sources([node]):
                    later[name] = where(is_same, before[name], node)
        later |= seen
        started, stepped = self._step.start(first, shapes), self._step.step(later, shapes)
        first |= self._widened(started.values)
        later |= self._widened(stepped.values)
        values = {
            name: node if node is first[name] else where(self.has_begun, node, first[name])
            for name, node in later.items()
        }
        checks = [where(self.has_begun, 0.0, each.value) for each in started.checks]
        checks += [where(self.has_begun, each.value, 0.0) for each in stepped.checks]
        return values, list(dict.fromkeys(checks))


def _sources(nodes: Iterable[Node]) -> list[Node]:
    """The inputs that they depend on, and the arrays that they would read if those were there."""
    return [
        each
        for each in ancestry(nodes)
        if each.op is Op.INPUT or (each.op is Op.FAULT and isinstance(each.data, Read))
    ]


def _state(results: list[Node], following: Mapping[Node, Node]) -> dict[Node, Node]:
    """The part of `following` that the results depend on, after any number of decisions."""
    state: dict[Node, Node] = {}
    while results:
        found = {
            each: following[each] for each in _sources(results) if each in following and each not in state
        }
        state |= found
        results = list(found.values())
    return state
