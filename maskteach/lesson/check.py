"""Static findings about a lesson that loads, but may not do what its author means."""

import math
from dataclasses import dataclass

from maskteach.lesson.names import Names
from maskteach.lesson.schema import Lesson
from maskteach.lesson.validate import looks_like_radians


@dataclass(frozen=True)
class Finding:
    message: str
    is_error: bool = False


def static_findings(lesson: Lesson) -> list[Finding]:
    return [*_unreachable(lesson), *_dead_ends(lesson), *radian_ranges(lesson)]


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
        if len(lesson.phases) > 1 and not (phase.final or name in ends or set(phase.next) - {name})
    ]


def radian_ranges(lesson: Lesson) -> list[Finding]:
    names = Names(lesson)
    findings = []
    for key, block in lesson.limits():
        for name, span in block.angles.items():
            if looks_like_radians(span, names.joint(name, key)):
                low, high = (round(math.degrees(end)) for end in span.range)
                message = f"{list(span.range)} looks like radians; angles are in degrees: [{low}, {high}]"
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
