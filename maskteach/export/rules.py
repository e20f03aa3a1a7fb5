"""Whether a student can keep a run's rules. Its file has no teacher, so only those that never change will do."""

from collections.abc import Sequence

from maskteach.errors import RunError
from maskteach.export.interface import Interface
from maskteach.lesson.schema import Lesson
from maskteach.masks.layout import Array, Layout
from maskteach.runs.agent import Agent
from maskteach.teaching.compiler.compiled import bind
from maskteach.teaching.compiler.rules import BoundRule
from maskteach.teaching.teacher import Teacher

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
    if agent.needs_env or agent.mask_sources or agent.inputs.has_bounds:
        unkept.append(OWN_MASK)
    if not isinstance(lesson, Lesson):
        return allowed, unkept
    if lesson.claims:
        unkept.append("the lesson's claims")
    codec = agent.batch.codec
    compiled = bind(lesson, codec.sizes, codec.starts, False)
    phases = [phase for each in compiled.phases.values() for phase in each]
    is_rounded = codec.values is not None and codec.values.dtype.kind != "f"  # so bins lie off their places
    for row, own in enumerate(interface.commands):
        dimension = own + codec.added
        size = codec.sizes[dimension]
        if dimension == compiled.selector:
            unkept.append("the lesson's transitions, which limit an action of the env")
        rules = [
            [rule for rule in (*phase.rules, *phase.dependent) if rule.dimension == dimension]
            for phase in phases
        ]
        first = next((rule for each in rules for rule in each), None)
        if first is None:
            continue
        bits, *others = {_fixed_bits(each, size) for each in rules}
        if bits and not others and not is_rounded:
            allowed[row, :size] = Layout((size,)).to_array([bits])[0]
        else:
            changing = (rule for each in rules for rule in each if not _fixed_bits([rule], size))
            unkept.append(f"the rule {next(changing, first).label}")
    return allowed, unkept


def _fixed_bits(rules: Sequence[BoundRule], size: int) -> int:
    """The choices that these rules allow at every step; 0 if that depends on the step."""
    bits = (1 << size) - 1
    for rule in rules:
        if not rule.is_fixed or rule.when or rule.given:
            return 0
        bits &= rule.bits([], None, {})
    return bits


def breaks_rule(teacher: Teacher, choices: Sequence[int]) -> bool:
    """Choices may lie outside the mask and break none, since advice narrows it too."""
    return not teacher.allows(choices) and any(
        not allowance.bits >> choice & 1
        for dimension, choice in enumerate(choices)
        for allowance in teacher.allowances(dimension, choices)
    )
