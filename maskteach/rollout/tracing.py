"""What a teacher saw and allowed at one decision, and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from maskteach.masks.layout import choices_in
from maskteach.teaching.teacher import Teacher
from maskteach.teaching.types import declared


@dataclass(frozen=True)
class Decision:
    phase: str
    roles: dict[str, str]
    transition: tuple[str, str] | None
    """The one that the step before this decision made."""
    signals: dict[str, float]
    """With the memory."""
    allowed: dict[str, list[int]]
    """For each action, by the env's own numbers."""
    rules: list[str]
    """The rules and the advice that take some choice away."""
    action: dict[str, Any]


def decision(teacher: Teacher, choices: Sequence[Any]) -> Decision:
    """Call before the step that makes these choices."""
    masker, layout, rules = teacher.masker, teacher.layout, []
    earlier = [round(choice) for choice in choices]
    for dimension, everything in enumerate(layout.everything):
        is_selector = teacher.compiled is not None and dimension == teacher.compiled.selector
        allowances = [*teacher.allowances(dimension, earlier), *masker.advice(dimension, earlier)]
        rules += [
            each.label for each in allowances if each.bits != everything and (each.key or not is_selector)
        ]
    names = [action.name for action in declared(teacher.lesson).actions] or teacher.action_names()
    bits = teacher.routed_bits([layout.options(teacher.bits(), each, earlier) for each in range(len(names))])
    rows = list(zip(names, teacher.codec.starts, bits, teacher.routed(choices), strict=True))
    return Decision(
        masker.phase,
        teacher.roles,
        masker.fired,
        masker.signals() | masker.recalled(),
        {name: [start + choice for choice in choices_in(each)] for name, start, each, _ in rows},
        list(dict.fromkeys(rules)),
        {name: start + choice for name, start, _, choice in rows},
    )
