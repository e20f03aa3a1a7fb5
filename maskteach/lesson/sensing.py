"""Keeping a lesson's decisions to what a real body can sense."""

import ast
from collections.abc import Iterator, Sequence

from maskteach.files.document import Key
from maskteach.files.fields import fold
from maskteach.lesson.expressions import Expression, syntax_tree
from maskteach.lesson.names import Names, expression_of, expressions
from maskteach.lesson.schema import Lesson
from maskteach.lesson.task import sources


def check_sensed(lesson: Lesson, show: Sequence[str], sensed: int) -> None:
    """Refuses a mask, a transition or a shown value that depends on more than the first values of the observation."""
    for key, expression in _deciding(lesson, show):
        read = sources(lesson, [expression])
        for name, each in [("it", expression), *((at, part) for at in read for part in read[at])]:
            if not _is_sensed(syntax_tree(each.text), sensed):
                what = f"the shown {expression.text}" if key == ("signals",) else "this"
                raise lesson.error(
                    key,
                    f"with `onboard`, {what} can go only by obs[0:{sensed}], orders and time, but {name} reads "
                    f"{each.text}; use that in `goals` or `reward`",
                )


def _deciding(lesson: Lesson, show: Sequence[str]) -> Iterator[tuple[Key, Expression]]:
    for key, expression in expressions(lesson):
        if (
            key[0] not in ("signals", "memory", "reward", "end")
            and key[-2:-1] not in (("goals",), ("toward",))
            and key[-1] != "bonus"
        ):
            yield key, expression
    names = Names(lesson)
    for key, block in lesson.limits():
        for name, span in block.angles.items():
            here = (*key, "angles", name)
            joint = names.joint(name, here)
            if not joint.targets or lesson.strictness("angles", span) in (None, "binding"):
                yield here, expression_of(name)  # else it pulls to the same target, whatever the angle
            if joint.damping:
                yield here, expression_of(names.speed_name(name, here))
    yield from ((("signals",), expression_of(name)) for name in show if name.isidentifier())


def _is_sensed(node: ast.AST, sensed: int) -> bool:
    match node:
        case ast.Subscript(ast.Name(name), ast.Constant(int(index))) if fold(name) == "obs":
            return index < sensed
        case ast.Subscript(
            ast.Name(name), ast.Slice(None | ast.Constant(), ast.Constant(int(stop)), None | ast.Constant())
        ):
            return fold(name) == "obs" and stop <= sensed
        case ast.Name(name):
            return fold(name) not in ("obs", "info")
    return all(_is_sensed(child, sensed) for child in ast.iter_child_nodes(node))
