"""A phase as it runs: its transitions, and all its rules as one function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from maskteach.lesson.expressions import Term, function_from
from maskteach.masks.layout import Layout
from maskteach.teaching.compiler.advice import BoundRange, Pull, lean
from maskteach.teaching.compiler.rules import BoundRule, guarded
from maskteach.teaching.masker import Info

Cost = Callable[[list[float], Any, Info, Sequence[int]], float]


@dataclass(frozen=True, slots=True)
class BoundTransition:
    source: str
    target: str
    trigger: str
    choice: int
    may: Term | None
    must: Term | None
    bonus: Term
    swap_roles: bool
    end: bool


@dataclass(frozen=True)
class BoundPhase:
    """One phase under one assignment of roles."""

    choice: int
    rules: tuple[BoundRule, ...]
    dependent: tuple[BoundRule, ...]
    pulls: tuple[Pull, ...]
    ranges: tuple[BoundRange, ...]
    musts: tuple[BoundTransition, ...]
    mays: tuple[BoundTransition, ...]
    layout: Layout

    @cached_property
    def mask(self) -> Callable[[list[float], Any, Info, list[int]], int]:
        """From what each dimension allows before the rules to the packed mask; 0 if one is left empty."""
        parts = [[f"allowed = before[{dimension}]"] for dimension in range(len(self.layout.sizes))]
        for rule in self.rules:
            parts[rule.dimension] += guarded([*rule.code.lines, "allowed &= bits"], rule.when)
        for lines in parts:
            lines.append("if not allowed: return 0")
        for pull in self.pulls:
            parts[pull.dimension] += guarded([pull.line], pull.when)
        body = ["mask = 0"]
        for lines, offset in zip(parts, self.layout.offsets, strict=True):
            body += [*lines, f"mask |= allowed << {offset}"]
        scope = {name: function for rule in self.rules for name, function in rule.code.scope.items()}
        return function_from("v, obs, info, before", [*body, "return mask"], lean=lean, **scope)

    @cached_property
    def state_cost(self) -> Cost | None:
        """What it costs that angles and signals lie outside their advice."""
        return _cost([(each, f"v[{each.index}]") for each in self.ranges if each.kind != "commands"])

    @cached_property
    def action_cost(self) -> Cost | None:
        """What it costs that an action's commands lie outside their advice."""
        commands = [each for each in self.ranges if each.kind == "commands"]
        halves = [max(size - 1, 1) / 2 for size in self.layout.sizes]
        return _cost(
            [(each, f"{each.sign} * (action[{each.index}] / {halves[each.index]} - 1)") for each in commands]
        )


def _cost(values: Sequence[tuple[BoundRange, str]]) -> Cost | None:
    """A function that sums the costs of advice, each range with the source of its value."""
    lines = [
        line for each, value in values if each.strictness for line in guarded(each.charge(value), each.when)
    ]
    return function_from("v, obs, info, action", ["cost = 0.0", *lines, "return cost"]) if lines else None
