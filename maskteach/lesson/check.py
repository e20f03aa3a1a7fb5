"""Static findings about a lesson that loads, but may not do what its author means."""

import math
import re
from dataclasses import dataclass

from maskteach.files.fields import fold
from maskteach.lesson.conditions import clauses, joined
from maskteach.lesson.names import Names
from maskteach.lesson.schema import Lesson, Phase
from maskteach.lesson.validate import looks_like_radians


@dataclass(frozen=True)
class Finding:
    message: str
    is_error: bool = False


def static_findings(lesson: Lesson) -> list[Finding]:
    return [
        *_unreachable(lesson),
        *_dead_ends(lesson),
        *slips(lesson),
        *_out_of_reach(lesson),
        *_shadowed(lesson),
    ]


def slips(lesson: Lesson) -> list[Finding]:
    """What hardly anyone means to write, so that loading refuses it or warns of it."""
    return [*_radian_ranges(lesson), *_idle_rules(lesson)]


def _unreachable(lesson: Lesson) -> list[Finding]:
    reached, waiting = set(), [lesson.first_phase]
    while waiting:
        name = waiting.pop()
        if name in lesson.phases and name not in reached:
            reached.add(name)
            waiting += lesson.phases[name].next
    message = f"unreachable: no transition leads here from {lesson.first_phase}; add one, or remove the phase"
    return [Finding(lesson.locate(("phases", n), message), True) for n in lesson.phases if n not in reached]


def _dead_ends(lesson: Lesson) -> list[Finding]:
    ends = {target for phase in lesson.phases.values() for target, step in phase.next.items() if step.end}
    message = "dead end: no transition leaves this phase; add `next`, or `final: true` if that is meant"
    return [
        Finding(lesson.locate(("phases", name), message))
        for name, phase in lesson.phases.items()
        if len(lesson.phases) > 1
        and not (phase.final or phase.lasts or name in ends or set(phase.next) - {name})
    ]


def shadowing(phase: Phase, target: str) -> str | None:
    """The earlier transition that fires whenever this one could."""
    steps, step = list(phase.next.items()), phase.next[target]
    for other, earlier in steps[: list(phase.next).index(target)]:
        if (
            earlier.must
            and not earlier.end
            and all(_follows(own, earlier.must) for own in (step.must, step.may) if own)
        ):
            return other
    return None


def _follows(condition: float | str, other: float | str) -> bool:
    """Whether the other holds whenever the condition does, as far as their words show."""
    own, theirs = clauses(condition), clauses(other)
    if joined(own) == joined(theirs):
        return True
    needed = {each.text for each in own} if all(each.join == "and" for each in own[1:]) else set()
    return all(each.text in needed or each.text.lower() in ("true", "1.0") for each in theirs)


def _shadowed(lesson: Lesson) -> list[Finding]:
    findings = []
    for name, phase in lesson.phases.items():
        for target in phase.next:
            other = shadowing(phase, target)
            if other:
                message = f"it never fires: the one to {other} comes first, and holds whenever it does"
                findings.append(Finding(lesson.locate(("phases", name, "next", target), message)))
    return findings


def _idle_rules(lesson: Lesson) -> list[Finding]:
    names, findings = Names(lesson), []
    for key, block in lesson.limits():
        for name in (name for name, choices in block.forbid.items() if not choices):
            message = "it forbids nothing; list the choices, or remove it"
            findings.append(Finding(lesson.locate((*key, "forbid", name), message)))
        for name, value in block.only.items():
            is_bare = names.bare_choice(names.dimension(name, key), value) is not None
            tested = _choices_tested(str(value)) & names.choices.keys() - names.slots.keys()
            if tested and not is_bare:
                message = f"{min(tested)} alone is no condition on the choice; write choice == {min(tested)}"
                findings.append(Finding(lesson.locate((*key, "only", name), message), True))
    return findings


def _choices_tested(text: str) -> set[str]:
    """The names that stand alone between and, or and not."""
    return {fold(part.strip(" ()")) for part in re.split(r"\b(?:and|or|not)\b", text)}


def _radian_ranges(lesson: Lesson) -> list[Finding]:
    names = Names(lesson)
    findings = []
    for key, block in lesson.limits():
        for name, span in block.angles.items():
            if looks_like_radians(span, names.joint(name, key)):
                low, high = (round(math.degrees(end)) for end in span.range)
                message = f"{list(span.range)} looks like radians; angles are in degrees: [{low}, {high}]"
                findings.append(Finding(lesson.locate((*key, "angles", name), message)))
    return findings


def _out_of_reach(lesson: Lesson) -> list[Finding]:
    names, findings = Names(lesson), []
    for key, block in lesson.limits():
        for name, span in block.angles.items():
            (low, high), targets = span.range, names.joint(name, key).targets
            if targets and (
                (isinstance(low, float) and low > targets[-1])
                or (isinstance(high, float) and high < targets[0])
            ):
                message = f"no command reaches this range; the joint's targets span [{targets[0]:g}, {targets[-1]:g}]"
                findings.append(Finding(lesson.locate((*key, "angles", name), message)))
    return findings


def mermaid(lesson: Lesson) -> str:
    """The phases as a Mermaid state diagram. Names appear only as escaped labels."""
    ids = {name: f"p{index}" for index, name in enumerate(lesson.phases)}
    lines = [f'state "{_label(name)}" as {node}' for name, node in ids.items()]
    lines += [f"[*] --> {ids[lesson.first_phase]}"] if ids else []
    for name, phase in lesson.phases.items():
        for target, step in phase.next.items():
            notes = [f"{kind} {text}" for kind, text in (("may", step.may), ("must", step.must)) if text]
            notes += ["swap roles"] * step.swap_roles
            lines.append(f"{ids[name]} --> {'[*]' if step.end else ids[target]}: {_label(', '.join(notes))}")
    return "\n    ".join(["stateDiagram-v2", *lines])


def _label(text: str) -> str:
    return "".join(char if char.isalnum() or char in " _.,+=()/-" else f"#{ord(char)};" for char in text)
