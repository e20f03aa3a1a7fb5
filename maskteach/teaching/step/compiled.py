"""A lesson's whole step: the names of a teacher's state and inputs, and the functions from those to new values."""

from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

from maskteach.envs.units import Units
from maskteach.graph.nodes import Node, input_node
from maskteach.graph.program import Columns
from maskteach.lesson.expressions import parse_expression
from maskteach.lesson.names import FELL, OF_THE_STEP, expressions
from maskteach.teaching.step import acting
from maskteach.teaching.step.allowing import Allowing, skippable
from maskteach.teaching.step.bound import BoundLesson
from maskteach.teaching.step.fixed import check_fixed_rules
from maskteach.teaching.step.following import Check, Following, firm_angles
from maskteach.teaching.step.moment import Moment, Shapes, Values, array_name
from maskteach.teaching.step.view import View


class Changes(NamedTuple):
    """New values by name. `ok` is 1, or NaN for a fault of the lesson, or 0 as the function says."""

    values: dict[Hashable, Node]
    checks: Sequence[Check] = ()


class CompiledLesson:
    """Each function takes a node for every name, so that what one gives can be put into the next.

    | Names | Hold |
    |---|---|
    | `phase`, `swapped`, `grouping`, `steps`, `episode_steps`, `last`, `("since", dimension)`, `("value", name)`, `("angle", name)`, `("past", name)`, `history` | the state |
    | `("base", signal)`, `("first", signal)`, `("origin", signal)`, `strayed` | a path's state, and which signals left it at the latest step; the last entry is for a fall |
    | `cut_at` | the decisions after which an episode of practice is cut short, or 0 |
    | each `Read`, `obs`, `shown`, `paid`, `("order", name)` | what `start` and `step` take in |
    | `own`, `("bounds", count)` | what `allow` takes in: flags in the env's order, and the lows and then the highs |
    | `view`, each `ChoiceKey`, `flags`, `ends` | what the policy is given |
    | `unit`, `choices`, `action` | what a continuous policy gives, the choices, and what the env takes |
    """

    def __init__(self, bound: BoundLesson, view: View, driven: Sequence[int]) -> None:
        self.bound, self.view, self.driven = bound, view, driven
        lesson, layout, count = bound.lesson, bound.layout, len(bound.sizes)
        read = [each for _, each in expressions(lesson)] + [parse_expression(FELL)] * bool(bound.moves)
        self.reads = list(dict.fromkeys(each for expression in read for each in expression.reads))
        self.reads.sort(key=lambda read: (read.kind == "array", read.root))
        singles = [
            "ok",
            *(read for read in self.reads if read.kind != "array"),
            "paid",
            "phase",
            "swapped",
            "grouping",
        ]
        singles += [
            "steps",
            "episode_steps",
            "fired",
            "decisions",
            "return",
            "cut_at",
            "picked",
            "action_cost",
        ]
        widths: dict[Hashable, int] = dict.fromkeys(singles, 1)
        widths |= {(kind, name): 1 for kind in ("order", "scored") for name in lesson.orders}
        widths |= {("value", name): 1 for name in (*lesson.memory, *lesson.orders, *OF_THE_STEP)}
        widths |= {(kind, name): 1 for kind in ("base", "first", "origin") for name in bound.path_signals}
        widths |= {"strayed": len(bound.path_signals) + 1} if bound.moves else {}
        widths |= {("since", at): size for at, size in enumerate(bound.sizes)}
        rows = count + sum(layout.sizes[parent] - 1 for parent, _ in layout.links)
        widths |= {"last": count, "choices": count, "commands": count, "ends": 2 * count, "kept": 2 * rows}
        widths |= {"unit": len(driven), "action": count - bound.codec.added, "outcome": 5}
        widths |= {"own": layout.flat_width, "flags": layout.width, "offers": max(len(bound.edges), 1)}
        widths |= {"counts": len(bound.phases) + max(len(bound.edges), 1), "skipped": len(skippable(bound))}
        self.columns = Columns()
        for name, width in (widths | view.widths).items():
            self.columns.add(name, width)
        for name in firm_angles(bound):
            self.columns.add(("angle", name), 1)
            self.columns.add(("past", name), 1)
        check_fixed_rules(self.blank_moment())

    def blank_moment(self) -> Moment:
        """One in which only what is constant is known."""
        return Moment(self.bound, self.inputs({}), dict.fromkeys(self.reads))

    def inputs(self, shapes: Shapes) -> dict[Hashable, Node]:
        """An input node for each name."""
        for read, shape in shapes.items():
            if shape is not None:
                self.columns.add(name := array_name(read, shape), name[1])
        return {name: input_node(name, span.stop - span.start) for name, span in self.columns.items()}

    def start(self, values: Values, shapes: Shapes) -> Changes:
        """At the first observation of an episode."""
        following = Following(Moment(self.bound, values, shapes))
        following.start()
        return self._followed(values, following, "start")

    def step(self, values: Values, shapes: Shapes, is_scored: bool = False) -> Changes:
        """At each later one, once `act` has had the choices. With `is_scored`, it works out the lesson's `reward`."""
        following = Following(Moment(self.bound, values, shapes))
        following.step(is_scored)
        return self._followed(values, following, "step")

    def look_again(
        self, values: Values, shapes: Shapes, starting: Collection[str] = (), is_moving: bool = True
    ) -> Changes:
        """At the same observation, under other orders or another lesson."""
        following = Following(Moment(self.bound, values, shapes))
        following.look_again(starting, is_moving)
        return self._followed(values, following, "again")

    def _followed(self, values: Values, following: Following, when: str) -> Changes:
        changes = {name: node for name, node in following.moment.values.items() if node is not values[name]}
        return Changes(
            {"ok": following.is_sound} | changes | self.view.nodes(following.moment, when), following.checks
        )

    def allow(
        self, values: Values, shapes: Shapes, has_flags: bool = False, units: Units | None = None
    ) -> Changes:
        """The mask. `ok` is 0 if that is empty, or has a gap that a continuous action cannot keep."""
        return Changes(Allowing(Moment(self.bound, values, shapes), has_flags, units).outputs())

    def choose(self, values: Values, shapes: Shapes) -> Changes:
        """The choices that a continuous policy's `unit` stands for."""
        return Changes(acting.choose(Moment(self.bound, values, shapes), self.driven))

    def act(self, values: Values, shapes: Shapes, units: Units | None = None) -> Changes:
        """The env's action. `ok` is 0 if the mask forbids the choices."""
        return Changes(acting.act(Moment(self.bound, values, shapes), units))
