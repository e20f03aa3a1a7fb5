"""A lesson as a chart of footfalls, and the edits that the chart makes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from maskteach.envs.protocols import LiftsFeet, metadata_of, offered
from maskteach.files.document import Key
from maskteach.lesson.conditions import clauses, joined
from maskteach.lesson.editable import spelled
from maskteach.lesson.loading import edit_lesson, lesson_from_data
from maskteach.lesson.names import Names, all_names
from maskteach.lesson.schema import Lesson
from maskteach.masks.survey import Env

MOST_COLUMNS = 16
POSE_WIDTH = 20.0
"""Of a range that a lifted foot's joint is given, in degrees."""
BOTH = ("swinging", "planted")
Beat = tuple[str, Sequence[str], float]
"""A phase's name, the roles or sides whose feet are up in it, and its seconds."""


@dataclass(frozen=True)
class Gait:
    beats: Sequence[Beat]
    swaps: bool = True
    """Whether the beats are half of the cycle, whose other half is the same with the roles swapped."""
    pairs: tuple[Sequence[str], Sequence[str]] | None = None
    """The sides of the two roles, if not the lesson's."""


_STEP = [("lift", BOTH[:1], 0.1), ("plant", (), 0.1)]
_FRONT = ("front_right", "front_left")
_BACK = ("back_right", "back_left")
GAITS: dict[int, dict[str, Gait]] = {
    1: {"hop": Gait([("land", (), 0.3), ("fly", ("foot",), 0.2)], swaps=False)},
    2: {
        "walk": Gait([("lift", BOTH[:1], 0.2), ("plant", (), 0.16)]),
        "run": Gait([("push", BOTH[:1], 0.16), ("fly", BOTH, 0.1)]),
        "jump": Gait([("land", (), 0.3), ("fly", BOTH, 0.2)], swaps=False),
    },
    4: {
        "trot": Gait(_STEP),
        "walk": Gait(
            [(f"lift_{side}", (side,), 0.14) for side in (_BACK[1], _FRONT[1], _BACK[0], _FRONT[0])], False
        ),
        "pace": Gait(_STEP, pairs=((_FRONT[0], _BACK[0]), (_FRONT[1], _BACK[1]))),
        "bound": Gait(_STEP, pairs=(_FRONT, _BACK)),
        "pronk": Gait([("land", (), 0.2), ("fly", BOTH, 0.14)], swaps=False),
    },
    6: {
        "tripod": Gait(_STEP),
        "wave": Gait(
            [
                (f"lift_{row}_{hand}", (f"{row}_{hand}",), 0.12)
                for hand in ("right", "left")
                for row in ("back", "middle", "front")
            ],
            False,
        ),
    },
}


@dataclass(frozen=True)
class Column:
    phase: str
    names: Names
    exit: Key
    """The key of the condition that ends it; empty if nothing does."""
    seconds: float | None
    """None unless that condition reads the time."""


class Chart:
    """`feet` gives the key of the info for each signal that is a foot's contact."""

    def __init__(self, lesson: Lesson, env: Env, decision_seconds: float) -> None:
        self.lesson, self._decision = lesson, decision_seconds
        reads = {str(text).replace("'", '"'): name for name, text in lesson.signals.items()}
        contacts = metadata_of(env).get("contacts", ())
        self.feet = {reads[read]: key for key in contacts if (read := f'info["{key}"]') in reads}
        body = offered(env, LiftsFeet)
        self._lifts = body.lifted_poses() if body else {}

    def columns(self, grouping: int) -> list[Column]:
        """The cycle that the last transition of each phase leads round."""
        lesson, columns, seen = self.lesson, list[Column](), list[tuple[str, bool]]()
        phase, swapped, castings = lesson.first_phase, False, all_names(lesson)
        while phase in lesson.phases and (phase, swapped) not in seen and len(seen) < MOST_COLUMNS:
            seen.append((phase, swapped))
            steps = [
                (target, step)
                for target, step in lesson.phases[phase].next.items()
                if step.must and not step.end
            ]
            steps = [each for each in steps if each[0] != phase or each[1].swap_roles] or steps
            names = castings[min(2 * grouping + swapped, len(castings) - 1)]
            if not steps:
                return [*columns, Column(phase, names, (), None)]
            target, step = steps[-1]
            columns.append(
                Column(phase, names, ("phases", phase, "next", target, "must"), self._seconds(step.must))
            )
            phase, swapped = target, swapped != step.swap_roles
        return columns[seen.index((phase, swapped)) :] if (phase, swapped) in seen else columns

    def _clock(self, condition: float | str) -> int | None:
        """The number of its first clause that waits for a time."""
        for index, each in enumerate(clauses(condition)):
            if (
                each.signal in ("seconds", "steps")
                and each.comparison in (">", ">=")
                and each.value.replace(".", "", 1).isdecimal()
            ):
                return index
        return None

    def _seconds(self, condition: float | str) -> float | None:
        if (index := self._clock(condition)) is None:
            return None
        clause = clauses(condition)[index]
        return float(clause.value) * (self._decision if clause.signal == "steps" else 1)

    def goal(self, column: Column, foot: str) -> tuple[str, bool | None]:
        """The name of the goal that speaks of a foot, or would; and whether it is to be down."""
        names = column.names
        for name, span in self.lesson.phases[column.phase].goals.items():
            if span.flag is not None and foot in (each.resolve(name) for each in names.members(name)):
                return name, span.flag
        swaps = any(step.swap_roles for phase in self.lesson.phases.values() for step in phase.next.values())
        return names.by_role(foot) if swaps else foot, None

    def toggled(self, column: Column, foot: str) -> Lesson:
        """A foot that goes up gets the pose that lifts it, since a footfall alone teaches little."""
        (name, is_down), data = self.goal(column, foot), self.lesson.to_data()
        phase, pose = data["phases"][column.phase], self._pose(name, column.names)
        phase["goals"] = phase.get("goals", {}) | {name: is_down is False}
        angles = phase.get("angles", {})
        phase["angles"] = (
            {joint: ends for joint, ends in angles.items() if ends != pose.get(joint)}
            if is_down is False
            else pose | angles
        )
        return lesson_from_data(data, self.lesson._source)

    def _pose(self, goal: str, names: Names) -> dict[str, list[float]]:
        """The ranges that lift the feet of a goal, under the names that it has for their side."""
        first, pose = names.members(goal)[0], {}
        foot = first.resolve(goal)
        for joint, angle in self._lifts.get(self.feet.get(foot, ""), {}).items():
            name = joint if goal == foot else first.by_role(joint)
            if first.joint_entry(joint) in self.lesson.joints and joint in self.lesson.signals:
                low, high = first.joint(name, ()).limits
                start = (-angle if first.is_negated(name) else angle) - POSE_WIDTH / 2
                start = max(min(start, high - POSE_WIDTH), low)
                pose[name] = [start, min(start + POSE_WIDTH, high)]
        return pose

    def lasting(self, column: Column, seconds: float) -> Lesson:
        """In whole decisions."""
        _, phase, _, target, _ = map(str, column.exit)
        condition, count = (
            self.lesson.phases[phase].next[target].must,
            max(round(seconds / self._decision), 1),
        )
        row, index = clauses(condition), self._clock(condition) or 0
        value = count if row[index].signal == "steps" else round(count * self._decision, 6)
        row[index] = replace(row[index], comparison=">=", value=spelled(value))
        return edit_lesson(self.lesson, column.exit, joined(row))

    def gaits(self) -> Mapping[str, Gait]:
        """Those that this lesson's names suit."""
        known = {*self.lesson.roles, *(foot.removesuffix("_down") for foot in self.feet)}
        return {
            name: gait
            for name, gait in GAITS.get(len(self.feet), {}).items()
            if known
            >= {
                *(each for _, up, _ in gait.beats for each in up),
                *sum(map(list, gait.pairs or ()), list[str]()),
            }
        }

    def with_gait(self, gait: Gait) -> Lesson:
        """In place of its phases."""
        data = {
            key: value for key, value in self.lesson.to_data().items() if key not in ("start", "roles_when")
        }
        data |= (
            {"roles_when": {"true": dict(zip(BOTH, map(list, gait.pairs), strict=True))}}
            if gait.pairs
            else {}
        )
        names = all_names(lesson_from_data(data | {"phases": {"any": {}}}))[-2 if self.lesson.roles else 0]
        by_role = gait.swaps or any(each in BOTH for _, up, _ in gait.beats for each in up)
        feet, phases = [f"{role}_down" for role in BOTH] if by_role else list(self.feet), dict[str, Any]()
        for index, (name, up, seconds) in enumerate(gait.beats, 1):
            goals = {foot: foot.removesuffix("_down") not in up for foot in feet}
            angles = {
                joint: ends
                for foot in feet
                if not goals[foot]
                for joint, ends in self._pose(foot, names).items()
            }
            step = {"must": f"seconds >= {seconds:g}", "swap_roles": gait.swaps and index == len(gait.beats)}
            phases[name] = {
                "angles": angles,
                "goals": goals,
                "next": {gait.beats[index % len(gait.beats)][0]: step},
            }
        return lesson_from_data(data | {"phases": phases}, self.lesson._source)
