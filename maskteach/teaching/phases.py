"""A phase as it runs: its transitions, and all its rules as one function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from maskteach.lesson.expressions import Term, function_from
from maskteach.teaching.rules import BoundRule, indented
from maskteach.teaching.script import Info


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
    musts: tuple[BoundTransition, ...]
    mays: tuple[BoundTransition, ...]
    offsets: Sequence[int]
    """Where each dimension starts in a packed mask."""

    @cached_property
    def mask(self) -> Callable[[list[float], Any, Info, list[int]], int]:
        """From what each dimension allows before the rules to the packed mask; 0 if one is left empty."""
        parts = [[f"allowed = before[{dimension}]"] for dimension in range(len(self.offsets))]
        for rule in self.rules:
            lines = [*rule.code.lines, "allowed &= bits"]
            for condition in reversed(rule.when):
                lines = [f"if {condition.source}:", *indented(lines)]
            parts[rule.dimension] += lines
        body = ["mask = 0"]
        for lines, offset in zip(parts, self.offsets, strict=True):
            body += [*lines, "if not allowed: return 0", f"mask |= allowed << {offset}"]
        return function_from("v, obs, info, before", [*body, "return mask"])
