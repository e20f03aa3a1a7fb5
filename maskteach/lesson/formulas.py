"""A lesson's expressions as functions, whose failures name the expression and the cause."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from maskteach.errors import suggest
from maskteach.files.document import Key
from maskteach.lesson.expressions import Expression, Formula, Term, define
from maskteach.lesson.names import Names, expression_of, expressions
from maskteach.lesson.schema import Lesson


def constant(value: float) -> Term:
    return Term(f"({value!r})", lambda values, obs, info: value, is_constant=True)


def formula(names: Names, key: Key, value: float | str) -> Term:
    """Compiled once, although a lesson-wide rule is asked for in every phase."""
    if isinstance(value, float):
        return constant(value)
    if (place := (*key, value)) not in names.compiled:
        expression = expression_of(value)
        run = _compile(names, [("return ", key, expression)])
        names.compiled[place] = Term(_source(names, key, expression), run)
    return names.compiled[place]


def signal_reader(names: Names) -> Formula:
    """A function that writes every signal into its place in the list of values."""
    lines = []
    for name in names.signal_order():
        expression = expression_of(names.lesson.signals[name])
        start = f"v[{names.slots[name]}] = {'' if expression.is_float else 'float'}"
        lines.append((start, ("signals", name), expression))
    return _compile(names, lines)


def _compile(names: Names, lines: Sequence[tuple[str, Key, Expression]]) -> Formula:
    def fail(index: int, error: Exception, obs: Any, info: Mapping[str, Any]) -> NoReturn:
        _, key, expression = lines[index]
        raise names.lesson.error(
            key, f"in {expression.text!r}: {_cause(expression, error, obs, info)}"
        ) from None

    return define([start + _source(names, key, expression) for start, key, expression in lines], fail)


def _source(names: Names, key: Key, expression: Expression) -> str:
    return f"({expression.source(lambda name: names.slot(name, key))})"


def _cause(expression: Expression, error: Exception, obs: Any, info: Mapping[str, Any]) -> str:
    if isinstance(error, ZeroDivisionError):
        return "division by zero; guard the divisor, as in x / max(y, 0.01)"
    if fault := _obs_fault(expression, obs):
        return fault
    if isinstance(error, KeyError):
        key = str(error.args[0])
        hint = suggest(key, map(str, info))
        return f'info has no key {key!r}; {hint} (if it comes only at times, write info.get("{key}", 0))'
    return f"{error}"


def _obs_fault(expression: Expression, obs: Any) -> str:
    for path in expression.obs_reads:
        value, written = obs, "obs"
        for index in path:
            if isinstance(value, Mapping):
                if index not in value:
                    return f"{written} has no key {index!r}; {suggest(str(index), value)}"
            elif not _is_sequence(value):
                return f"{written} is a single number; write {written} without [{index!r}]"
            elif isinstance(index, str) or not -len(value) <= index < len(value):
                return f"{written}[{index!r}] is out of range; use an index from 0 to {len(value) - 1}"
            value, written = value[index], f"{written}[{index!r}]"
        if _is_sequence(value):
            return f"{written} holds {len(value)} value(s); pick one with [ ]"
    return ""


def _is_sequence(value: Any) -> bool:
    return hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0


def check_obs_reads(lesson: Lesson, obs: Any) -> None:
    """Refuses a bad index now, even in a phase that may be reached only after hours."""
    for key, expression in expressions(lesson):
        if fault := _obs_fault(expression, obs):
            raise lesson.error(key, f"in {expression.text!r}: {fault}")
