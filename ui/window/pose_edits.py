"""What a pose on the stage is in the lesson: a phase's ranges of angles, and where its path leads."""

from collections.abc import Mapping

from maskteach.lesson import authoring
from maskteach.lesson.editable import shifted
from maskteach.lesson.loading import edit_lesson
from maskteach.lesson.names import Names
from maskteach.lesson.paths import moves
from maskteach.lesson.schema import Lesson, Range
from maskteach.ui.window.viewer import Viewer

NEW_WIDTH = 20  # degrees, of a range that posing creates
STEP = 5  # degrees, so that posed ranges have round ends
MOVED = 4  # degrees; a joint that has moved less stays as it was written


class PhasePose:
    """Angles go by the body's own names for its joints, with the roles as they are written."""

    def __init__(self, lesson: Lesson, phase: str, viewer: Viewer) -> None:
        self.lesson, self.phase, self.names = lesson, phase, Names(lesson)
        self.written = {
            each.resolve(name): (name, -1 if each.is_negated(name) else 1)
            for name in lesson.phases[phase].angles
            for each in self.names.members(name)
        }
        """For each joint with a range, the name that this has, and its sign."""
        self._middles = {name: _middle(span, viewer) for name, span in lesson.phases[phase].angles.items()}
        self.limits: dict[str, tuple[float, float]] = {}
        """What each joint can do, and its servo can ask for."""
        for name in dict.fromkeys([*(action.name for action in lesson.actions), *lesson.held]):
            if joint := lesson.joints.get(self.names.joint_entry(name)):
                reach = joint.targets or joint.limits
                self.limits[name] = max(reach[0], joint.limits[0]), min(reach[-1], joint.limits[1])

    @property
    def angles(self) -> dict[str, float]:
        return {joint: sign * self._middles[name] for joint, (name, sign) in self.written.items()}

    @property
    def sides(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Those of the first role; and those whose feet are down, by the phase's goals or else by the second role."""
        first, second = self.lesson.sides or ((), ())
        goals = self.lesson.phases[self.phase].goals
        flags = {
            each.resolve(name): span.flag for name, span in goals.items() for each in self.names.members(name)
        }
        return first, tuple(side for side in (*first, *second) if flags.get(f"{side}_down", side in second))

    def name_for(self, joint: str) -> tuple[str, int]:
        name = self.names.by_role(joint)
        is_negated = any(
            each.resolve(name) == joint and each.is_negated(name) for each in self.names.members(name)
        )
        return self.written.get(joint, (name, -1 if is_negated else 1))

    def shared(self, angles: Mapping[str, float]) -> dict[str, float]:
        """With the joints that a role moves along with these."""
        found: dict[str, float] = {}
        for joint, angle in angles.items():
            name, sign = self.name_for(joint)
            found |= {
                each.resolve(name): sign * angle * (-1 if each.is_negated(name) else 1)
                for each in self.names.members(name)
            }
        return found

    def posed(self, before: Mapping[str, float], after: Mapping[str, float]) -> Lesson:
        """The lesson with a range around each joint that has moved."""
        lesson = self.lesson
        for joint in (
            joint for joint in self.limits if abs(after.get(joint, 0) - before.get(joint, 0)) >= MOVED
        ):
            name, sign = self.name_for(joint)
            least, most = sorted(sign * end for end in lesson.joints[self.names.joint_entry(joint)].limits)
            span, half = self.lesson.phases[self.phase].angles.get(name), min(NEW_WIDTH, most - least) / 2
            span, middle = (span, self._middles[name]) if span else (Range.model_validate([-half, half]), 0.0)
            by = round((sign * after[joint] - middle) / STEP) * STEP
            ends = [shifted(end, by) for end in span.range]
            ends = [end if isinstance(end, str) else min(max(end, least), most) for end in ends]
            moved = span.model_copy(update={"range": tuple(ends)}).model_dump(mode="json")
            lesson = edit_lesson(lesson, ("phases", self.phase, "angles", name), moved)
        return lesson


def _middle(span: Range, viewer: Viewer) -> float:
    return sum(viewer.value(end) or 0.0 for end in span.range) / 2


def with_target(lesson: Lesson, phase: str, signal: str, value: float, rest: float) -> Lesson:
    """In the move's other phases, a signal that was not named stays where the phase before has left it."""
    [move], carried = (each for each in moves(lesson) if phase in each.phases), rest
    for name in move.phases:
        own = value if name == phase else lesson.phases[name].toward.get(signal, carried)
        lesson = edit_lesson(lesson, ("phases", name, "toward", signal), own)
        carried = own if isinstance(own, float) else carried
    return lesson


def with_keyframe(lesson: Lesson, after: str) -> Lesson:
    """A new phase that is like this one, and follows it."""
    return authoring.with_phase(lesson, authoring.free_name("key", lesson.phases), after, after)
