"""A lesson's expressions as functions, whose failures name the expression and the cause."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from maskteach.errors import suggest
from maskteach.files.document import Key
from maskteach.lesson.arrays import flags
from maskteach.lesson.expressions import Expression, Formula, Term, define, function_from, parse_expression
from maskteach.lesson.names import Names, expression_of, expressions
from maskteach.lesson.schema import Lesson
from maskteach.masks.layout import bits_of

FAULTS = (ArithmeticError, LookupError, TypeError, ValueError)
"""What compiled expressions raise for bad values. Run alone, the one at fault names itself."""


def constant(value: float) -> Term:
    return Term(f"({value!r})", lambda values, obs, info: value, is_constant=True)


def formula(names: Names, key: Key, value: float | str, is_condition: bool = False) -> Term:
    """Compiled once, although a lesson-wide rule is asked for in every phase."""
    if isinstance(value, float):
        return constant(value)
    if (place := (*key, value, is_condition)) not in names.compiled:
        expression = parse_expression(value, "", is_condition)
        run = _compile(names, [("return ", key, expression)])
        names.compiled[place] = Term(_source(names, key, expression), run)
    return names.compiled[place]


def condition(names: Names, key: Key, value: float | str) -> Term:
    """One that fails on a NaN, which would count as true."""
    return formula(names, key, value, is_condition=True)


def signal_reader(names: Names, starting: Collection[str] = ()) -> Formula:
    """A function that writes every signal into its place in the list of values, and starts that memory."""
    lesson, lines = names.lesson, []
    for name in names.signal_order(at_start=bool(starting)):
        if not (is_signal := name in lesson.signals) and name not in starting:
            continue
        expression = expression_of(lesson.signals[name] if is_signal else lesson.memory[name].start)
        start = f"v[{names.slots[name]}] = {'' if expression.is_float else 'float'}"
        lines.append((start, ("signals", name) if is_signal else ("memory", name, "start"), expression))
        if name in names.opposites:
            lines.append((f"v[{names.hidden[f'-{name}']}] = -", ("signals", name), expression_of(name)))
    return _compile(names, lines)


def for_one_choice(names: Names, key: Key, value: float | str) -> Callable[..., float]:
    """A function of the values, the observation, the info and a choice."""
    one = parse_expression(str(value), "one")
    for_one = function_from("v, obs, info, c", [f"return {_source(names, key, one)}"])

    def run(values: list[float], obs: Any, info: Mapping[str, Any], choice: int) -> float:
        try:
            if math.isnan(result := for_one(values, obs, info, float(choice))):
                raise ValueError("it is NaN")
        except Exception as error:
            cause = _cause(one, error, obs, info)
            raise names.lesson.error(key, f"in {one.text!r}, for the choice {choice}: {cause}") from None
        return float(result)

    return run


def choice_filter(names: Names, key: Key, value: float | str, choices: range) -> Callable[..., int]:
    """For an `only`, a function that gives the bits of the choices for which its condition holds."""
    for_one, numbers = for_one_choice(names, key, value), np.array(choices, float)
    for_all = function_from(
        "v, obs, info, c", [f"return {_source(names, key, parse_expression(str(value), 'all'))}"]
    )

    def allowed(values: list[float], obs: Any, info: Mapping[str, Any]) -> int:
        try:
            return bits_of(flags(for_all(values, obs, info, numbers), len(choices)))
        except FAULTS:  # one by one, a fault is named, or turns out to lie in a branch that no choice takes
            return bits_of(np.array([for_one(values, obs, info, choice) != 0 for choice in choices]))

    return allowed


def _compile(names: Names, lines: Sequence[tuple[str, Key, Expression]]) -> Formula:
    def fail(index: int, error: Exception, obs: Any, info: Mapping[str, Any]) -> NoReturn:
        _, key, expression = lines[index]
        raise names.lesson.error(
            key, f"in {expression.text!r}: {_cause(expression, error, obs, info)}"
        ) from None

    return define([start + _source(names, key, expression) for start, key, expression in lines], fail)


def _source(names: Names, key: Key, expression: Expression) -> str:
    return f"({expression.source(lambda name: names.slots_of(name, key))})"


def _cause(expression: Expression, error: Exception, obs: Any, info: Mapping[str, Any]) -> str:
    if isinstance(error, ZeroDivisionError):
        return "division by zero; guard the divisor, as in x / max(y, 0.01)"
    if fault := _obs_fault(expression, obs):
        return fault
    if isinstance(error, KeyError) and isinstance(obs, Mapping) and f"obs[{error}]" in expression.source(len):
        return f"obs has no key {error}; {suggest(str(error.args[0]), obs)}"
    if isinstance(error, KeyError):
        key = str(error.args[0])
        hint = suggest(key, map(str, info))
        if "x_position" in info and "physics_steps" not in info:  # one of Gymnasium's bodies, as it comes
            return (
                f"info has no key {key!r}; a body's lesson needs the wrapper Body: maskteach.envs.Body(env)"
            )
        return f'info has no key {key!r}; {hint} (if it comes only at times, write info.get("{key}", 0))'
    if isinstance(error, IndexError):
        return f"an index is out of range ({error}); guard it, as in i < 5 and obs[i] > 0"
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
            return f"{written} holds {len(value)} value(s); pick one with [ ], or take their sum, any, all, min or max"
    return ""


def _is_sequence(value: Any) -> bool:
    return hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0


def check_obs_reads(lesson: Lesson, obs: Any) -> None:
    """Refuses a bad index now, even in a phase that may be reached only after hours."""
    for key, expression in expressions(lesson):
        if fault := _obs_fault(expression, obs):
            raise lesson.error(key, f"in {expression.text!r}: {fault}")
