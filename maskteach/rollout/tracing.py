"""What a teacher saw and allowed at one decision, and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from maskteach.masks.layout import choices_in
from maskteach.teaching import Teacher, declared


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
    layout, lesson, rules = teacher.layout, declared(teacher.lesson), []
    earlier = [round(choice) for choice in choices]
    for dimension, everything in enumerate(layout.everything):
        is_selector = bool(lesson.selector) and lesson.actions[dimension].name == lesson.selector
        allowances = teacher.allowances(dimension, earlier, with_advice=True)
        rules += [
            each.label for each in allowances if each.bits != everything and (each.key or not is_selector)
        ]
    names = [action.name for action in lesson.actions] or teacher.action_names()
    bits = teacher.env_mask(earlier)
    rows = list(zip(names, teacher.codec.starts, bits, teacher.routed(choices), strict=True))
    return Decision(
        teacher.phase,
        teacher.roles,
        teacher.fired,
        teacher.signals() | teacher.memory,
        {name: [start + choice for choice in choices_in(each)] for name, start, each, _ in rows},
        list(dict.fromkeys(rules)),
        {name: start + choice for name, start, _, choice in rows},
    )
