"""The task that a lesson states: its orders and its reward, apart from how it teaches them."""

import ast
from collections.abc import Iterable, Iterator
from typing import Any

from maskteach.files.fields import NUMBER, fold
from maskteach.lesson.expressions import Expression, syntax_tree
from maskteach.lesson.names import ON_PATH, all_names, expression_of, recall
from maskteach.lesson.paths import TURNS, moves
from maskteach.lesson.schema import Lesson


def sources(lesson: Lesson, expressions: Iterable[Expression]) -> dict[str, list[Expression]]:
    """Every declared name that these expressions read, at first hand or through others, with what defines it."""
    found: dict[str, list[Expression]] = {}
    waiting, castings = [name for each in expressions for name in each.names], all_names(lesson)
    while waiting:
        read = waiting.pop()
        meant = {each.resolve(read) for names in castings for each in names.members(read)}
        for name in sorted(({read} | meant) & castings[0].slots.keys() - found.keys()):
            memory = lesson.memory.get(name)
            values = (memory.start, memory.next) if memory else (lesson.signals.get(name),)
            found[name] = [expression_of(value) for value in values if value is not None]
            waiting += [other for each in found[name] for other in each.names]
    return found


def paying(lesson: Lesson) -> list[Expression]:
    """The reward, and each path's signals and targets."""
    given = [each for phase in lesson.phases.values() for pair in phase.toward.items() for each in pair]
    return [expression_of(each) for each in (lesson.reward, *given) if each is not None]


def scoring(lesson: object) -> Any:
    """All that a lesson's scores depend on. Two scores can be compared only if this is equal."""
    if not isinstance(lesson, Lesson) or not lesson.states_task:
        return None
    read = sources(lesson, paying(lesson))
    paths = {
        name: (each.lasts, each.toward, each.begins) for name, each in lesson.phases.items() if each.toward
    }
    params = {name: param.value for name, param in lesson.params.items() if name in read}
    texts = {name: [each.text for each in read[name]] for name in read}
    return lesson.reward, lesson.orders, params, texts, paths


def task_only(lesson: Lesson) -> dict[str, Any]:
    """The data of a lesson with the same task and no teaching."""
    teaching = (
        "phases",
        "phase_flags",
        "start",
        "selector",
        "rules",
        "reflexes",
        "widen",
        "mirror",
        "roles_when",
        "claims",
        "features",
        "prefer",
    )
    data = {key: value for key, value in lesson.to_data().items() if key not in teaching}
    for read in sources(lesson, paying(lesson)).values():
        if any(recall(name)[1] == lesson.selector for each in read for name in each.names):
            raise lesson.error(("reward",), "it reads the selector, so it has no meaning without the phases")
    return data | _arrival(lesson, data.get("signals", {}))


def _arrival(lesson: Lesson, signals: dict[str, Any]) -> dict[str, Any]:
    """Without its path, a move pays for being where it ends, and a little for each signal's way there."""
    found = moves(lesson)
    if not found or ON_PATH in signals:
        return {}
    terms = []
    for signal, target in found[0].targets(found[0].phases[-1]).items():
        given = [each.toward.get(signal) for each in lesson.phases.values()]
        given += [end for each in lesson.phases.values() for end in each.begins.get(signal, ())]
        numbers = [each for each in given if isinstance(each, float)] or [0.0]
        width = (max(numbers) - min(numbers)) / 2 or (45.0 if signal in TURNS else abs(numbers[0]) / 2 or 1.0)
        terms.append(f"near({signal}, {target}, {width:g})")
    arrival = {"signals": signals | {ON_PATH: " * ".join(terms)}}
    return arrival | ({"reward": ON_PATH} if lesson.reward is None else {})


def followed(lesson: Lesson) -> dict[str, tuple[str, str]]:
    """For each order that the reward holds a value against, the expressions of that value and of its target."""
    if lesson.reward is None:
        return {}
    reward, found = expression_of(lesson.reward), dict[str, tuple[str, str]]()
    ranged = {name for name, order in lesson.orders.items() if order.range}
    for expression in (reward, *(each for read in sources(lesson, [reward]).values() for each in read)):
        for value, target in _compared(syntax_tree(expression.text), ranged):
            wanted, also = (
                ranged & sources(lesson, [expression_of(each)]).keys() for each in (target, value)
            )
            if len(wanted) == 1 and not also and not NUMBER.fullmatch(value):
                found.setdefault(wanted.pop(), (value, target))
    return found


def _compared(tree: ast.expr, orders: set[str]) -> Iterator[tuple[str, str]]:
    """The two sides of each `near`, and of each difference from an order, both ways round."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name(name), [first, second, *_]) if fold(name) == "near":
                pass
            case ast.BinOp(first, ast.Sub(), second) if orders & {
                fold(ast.unparse(x)) for x in (first, second)
            }:
                pass
            case _:
                continue
        yield ast.unparse(first), ast.unparse(second)
        yield ast.unparse(second), ast.unparse(first)
