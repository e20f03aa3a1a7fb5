"""Whether a student can keep a run's rules. Its file has no teacher, so only those that never change will do."""

from collections.abc import Sequence

from maskteach.errors import RunError
from maskteach.export.interface import Interface
from maskteach.lesson.schema import Lesson
from maskteach.masks.layout import Array
from maskteach.runs.agent import Agent
from maskteach.teaching import Teacher

OWN_MASK = "the env's own mask"


def refusal(rule: str) -> RunError:
    return RunError(
        f"a student has no teacher, so nothing would hold it to {rule}; use `maskteach export`, which keeps "
        "every rule, or ask for such a student with --allow-rule-breaks"
    )


def student_limits(agent: Agent, interface: Interface) -> tuple[Array, list[str]]:
    """What the student may choose, in the shape of `interface.valid`; and the rules which that does not keep."""
    allowed, lesson, unkept = interface.valid, agent.lesson, []
    if agent.config.teachers or not isinstance(lesson, Lesson | None):
        unkept.append("the masks of a Python teacher")
    if agent.needs_env or agent.mask_sources or agent.inputs.units:
        unkept.append(OWN_MASK)
    if not isinstance(lesson, Lesson):
        return allowed, unkept
    if lesson.claims:
        unkept.append("the lesson's claims")
    flags, changing = agent.batch.fixed_limits()
    for row, own in enumerate(interface.commands):
        allowed[row, : len(flags[own])] = flags[own]
        if lesson.actions[own + agent.batch.codec.added].name == lesson.selector:
            unkept.append("the lesson's transitions, which limit an action of the env")
    return allowed, unkept + [f"the rule {label}" for label in changing]


def breaks_rule(teacher: Teacher, choices: Sequence[int]) -> bool:
    """Choices may lie outside the mask and break none, since advice narrows it too."""
    return not teacher.allows(choices) and any(
        not allowance.bits >> choice & 1
        for dimension, choice in enumerate(choices)
        for allowance in teacher.allowances(dimension, choices)
    )
