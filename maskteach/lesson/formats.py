"""Lessons of format 1, and those that state no format. Each is migrated as it is loaded.

What format 1 makes of a range, format 2 calls binding. A lesson that states no format is opened where both
give it the same meaning.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from maskteach.errors import LessonError
from maskteach.files.document import Key
from maskteach.graph.nodes import Node, constant
from maskteach.lesson.formulas import formula
from maskteach.lesson.names import Names, expression_of
from maskteach.lesson.schema import Lesson

ON_A_BIN = 1e-6
"""An end this close to a bin, in bins, counts as on it: 0.3 is no exact float, least of all in float32."""


def is_stored(path: Path) -> bool:
    """Whether maskteach wrote this file beside a model. Without `format:`, that model was trained under format 1."""
    folder = path.resolve().parent
    if folder.name == "lessons":
        return (folder.parent / "run.json").exists()
    neighbours = {"lesson.yaml": ("agent.json", "best_model.zip"), "fitted.yaml": ("run.json",)}
    return any((folder / name).exists() for name in neighbours.get(path.name, ()))


def check_format_1(lesson: Lesson) -> None:
    """Refuses the keys that came with format 2 in a lesson that is written in format 1."""
    if lesson.format > 1:
        return
    fix = "write `format: 2` at the top of the lesson"
    if lesson.advice != "normal":
        raise lesson.error(("advice",), f"format 1 has no advice; {fix}")
    for name in sorted({"phase_flags", "features", "prefer"} & lesson.model_fields_set):
        raise lesson.error((name,), f"format 1 has no such key; {fix}")
    for name, phase in lesson.phases.items():
        if phase.lasts or phase.toward or phase.begins:
            raise lesson.error(("phases", name), f"format 1 has no moves; {fix}")
    for key, block in lesson.limits():
        for kind, name, span in block.ranges():
            if kind == "goals" or span.advice:
                raise lesson.error((*key, kind, name), f"format 1 has no advice; {fix}")


def migrated(lesson: Lesson) -> Lesson:
    """The lesson in format 2, with the meaning that it has in its own."""
    if lesson.format > 1:
        return lesson
    data = _with_command_advice(lesson, True) | {"format": 2, "advice": "binding"}
    if lesson.numbered_phases != list(lesson.phases):
        data["phase_flags"] = "as_listed"
    newest = Lesson.model_validate(data)
    newest._source = lesson._source
    return newest


def oldest_data(lesson: Lesson) -> dict[str, Any]:
    """`Lesson.to_data()` in format 1 if that can say the same, which undoes `migrated`; else in format 2."""
    is_all_binding = lesson.advice == "binding" and all(
        kind != "goals" and span.advice is (True if kind == "commands" else None)
        for _, block in lesson.limits()
        for kind, _, span in block.ranges()
    )
    if not is_all_binding or lesson.numbered_phases != list(lesson.phases):
        return lesson.to_data()
    data = _with_command_advice(lesson, None) | {"format": 1}
    return {key: value for key, value in data.items() if key not in ("advice", "phase_flags")}


def _with_command_advice(lesson: Lesson, advice: bool | None) -> dict[str, Any]:
    """The lesson's data, with this `advice` on each command range."""
    data = lesson.to_data()
    for key, block in lesson.limits():
        for name, span in block.commands.items():
            place: Any = data
            for part in key:
                place = place[part]
            place["commands"][name] = span.model_copy(update={"advice": advice}).model_dump(mode="json")
    return data


def as_newest(lesson: Lesson) -> Lesson:
    """As `migrated`, but refuses a lesson that states no format if the two formats would read it differently.

    What depends on the env is left to the checks below.
    """
    if "format" in lesson.model_fields_set:
        return migrated(lesson)
    for key, block in lesson.limits():
        for name, span in block.angles.items():
            if not span.firm:
                raise _differs(lesson, (*key, "angles", name), "an angle range is a rule, not advice")
    if lesson.reflexes or any(phase.reflexes for phase in lesson.phases.values()):
        phase = next((name for name, phase in lesson.phases.items() if phase.reflexes), "")
        key = ("reflexes",) if lesson.reflexes else ("phases", phase, "reflexes")
        raise _differs(lesson, key, "a reflex moves rules")
    if lesson.widen:
        raise _differs(lesson, ("widen",), "this widens rules")
    newest = lesson.model_copy(update={"format": 2})
    newest._states_format = False
    return newest


def check_bins(lesson: Lesson, sizes: Sequence[int], is_exact: bool) -> None:
    """Refuses a command range of such a lesson whose ends the two formats give to different bins."""
    if lesson._states_format or len(sizes) != len(lesson.actions):
        return
    names, params = Names(lesson), _Params(lesson)
    for key, block in lesson.limits():
        for name, span in block.commands.items():
            here, half = (*key, "commands", name), (sizes[names.dimension(name, key)] - 1) / 2
            for end, outwards in zip(span.range, (-1, 1), strict=True):
                reads = expression_of(end)
                if reads.reads or not {*reads.names} <= {*lesson.params}:
                    raise _differs(
                        lesson, here, "the ends of this range go to the nearest bin, even outwards"
                    )
                value = formula(reads.term, params)
                command = float(value.data[0]) if value.is_constant else 1.0
                place = min(max(command, -1), 1) * half + half
                nearest = math.floor(place + 0.5)
                if not is_exact and (nearest - place) * outwards > ON_A_BIN:
                    raise _differs(
                        lesson, here, f"a limit of {command:g} lets {nearest / half - 1:.3g} through"
                    )


@dataclass
class _Params:
    """The context of an expression that reads params alone."""

    lesson: Lesson

    def name(self, name: str) -> Node:
        return constant(self.lesson.params[name].value)

    def definition(self, name: str) -> None:
        return None

    def ages(self, name: str) -> NoReturn:
        raise KeyError(name)

    def read(self, read: object) -> NoReturn:
        raise KeyError(read)


def check_phase_flags(lesson: Lesson) -> None:
    """For a policy that is shown the phase."""
    if not lesson._states_format and lesson.numbered_phases != list(lesson.phases):
        raise _differs(lesson, ("phases",), "the flags of `show: [phase]` come in another order")


def _differs(lesson: Lesson, key: Key, how: str) -> LessonError:
    return lesson.error(
        key,
        f"the lesson has no `format:`, and in format 1 {how}. Add the line `format: 2` at its top; "
        "or `format: 1`, if a model was trained under it as it is",
    )
