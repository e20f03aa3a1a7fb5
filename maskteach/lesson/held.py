"""`held` actions, which an env keeps still unless the lesson speaks of them."""

from maskteach.lesson.names import Names, rename
from maskteach.lesson.schema import Action, Lesson


def with_released(lesson: Lesson) -> Lesson:
    """With the held actions that it names, and under a mirror their twins, after its other actions."""
    if not lesson.held:
        return lesson
    if lesson.released:
        raise lesson.error(
            ("held",), f"{lesson.released[0]!r} is in `actions` too; to drive it, name it in a phase"
        )
    named = {*lesson.reflexes, *(name for phase in lesson.phases.values() for name in phase.reflexes)}
    for _, block in lesson.limits():
        named |= {*block.angles, *block.commands, *block.allow, *block.forbid, *block.only}
    named |= {name for phase in lesson.phases.values() for name in phase.toward}
    sides = {side for each in lesson.sides for side in each}
    named |= {rename(name, dict.fromkeys(lesson.roles, side)) for name in named for side in sides}
    if lesson.mirror and len(lesson.sides) == 2 and len(lesson.sides[0]) == len(lesson.sides[1]):
        named |= set(map(Names(lesson).twin, named))
    added = [Action.model_validate(name) for name in dict.fromkeys(lesson.held) if name in named]
    return lesson.model_copy(update={"actions": (*lesson.actions, *added)})
