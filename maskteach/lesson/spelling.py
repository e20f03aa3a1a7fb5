"""The ways in which a lesson's values may be written, and the one form that each is read as."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, PlainValidator

from maskteach.files.fields import (
    DECIMAL_COMMA,
    NUMBER,
    Keys,
    Listed,
    Name,
    Number,
    fold,
    folded_keys,
    listed,
    parse_name,
    parse_number,
    plain_signs,
)
from maskteach.lesson.expressions import parse_expression
from maskteach.lesson.goals import is_condition

_FLAGS = {"true": "true", "yes": "true", "false": "false", "no": "false"}


def _expression(value: object) -> float | str:
    """A number, or the text of an expression that parses."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and not NUMBER.fullmatch(plain_signs(value).strip()):
        return parse_expression(value.strip()).text
    return parse_number(value)


def _per_choice(value: object) -> float | str:
    """The same inside `only`."""
    if isinstance(value, str) and not NUMBER.fullmatch(plain_signs(value).strip()):
        return parse_expression(value.strip(), True, True).text
    if isinstance(value, list | tuple):
        raise ValueError("`only` takes a condition; to list the choices, write `allow`")
    return _expression(value)


def _array(value: object) -> float | str:
    """The same for what may be an array, or differ by choice."""
    if isinstance(value, str) and not NUMBER.fullmatch(plain_signs(value).strip()):
        return parse_expression(value.strip(), True, True).text
    return _expression(value)


def _setting(value: object) -> float | str:
    """A number, or the name of a param."""
    return fold(value) if isinstance(value, str) and fold(value).isidentifier() else parse_number(value)


def _sides(value: Any) -> str | tuple[str, ...]:
    sides = tuple(map(parse_name, listed(value) or [None]))
    return sides[0] if len(sides) == 1 else sides


def parse_bounds(value: Any) -> Any:
    if not isinstance(value, list | tuple) or len(value) != 2:
        many = isinstance(value, list | tuple) and len(value) > 2
        shown = "nothing" if value is None else repr(value).replace("'", "")
        has_comma = many or (isinstance(value, str) and re.search(r"\d,\d", value))
        raise ValueError(
            f"a range is [low, high], not {shown:.60}" + (f"; {DECIMAL_COMMA}" if has_comma else "")
        )
    low, high = map(_expression, value)
    if isinstance(low, float) and isinstance(high, float) and low > high:
        raise ValueError(f"[{low:g}, {high:g}] runs from high to low; write [{high:g}, {low:g}]")
    return low, high


def parse_rising(value: Any) -> Any:
    """Two numbers or more, from low to high."""
    if not isinstance(value, list | tuple) or len(value) % 2 == 0 or not 2 < len(value) < 100:
        return parse_bounds(value)
    numbers = list(map(parse_number, value))
    if numbers != sorted(numbers):
        raise ValueError(f"these must run from low to high; {DECIMAL_COMMA}")
    return numbers


def parse_starts(value: Any) -> Any:
    """A number as the range that holds nothing else."""
    if not isinstance(value, Mapping):
        return value
    return {name: each if isinstance(each, list | tuple) else [each, each] for name, each in value.items()}


def parse_goals(value: Any) -> Any:
    """`true` and `false` as the ranges that hold nothing else. A list, or one text, names what should be true."""
    if isinstance(value, str | list | tuple):
        value = dict.fromkeys(map(str, listed(value)), True)

    def spread(goal: Any) -> Any:
        if isinstance(goal, Mapping):
            return {key: spread(item) if fold(key) == "range" else item for key, item in goal.items()}
        return [_FLAGS[fold(goal)]] * 2 if isinstance(goal, bool | str) and fold(goal) in _FLAGS else goal

    if not isinstance(value, Mapping):
        return folded_keys(value)
    named = folded_keys({name: goal for name, goal in value.items() if not is_condition(name)})
    keys = [name.strip() if is_condition(name) else fold(name) for name in value]
    return {key: spread(named.get(key, goal)) for key, goal in zip(keys, value.values(), strict=True)}


def is_numbered(choice: Any) -> bool:
    return bool(re.fullmatch(r"[-+]?[0-9]{1,9}", plain_signs(str(choice))))


def _choice(value: Any) -> int | str:
    if is_numbered(value):
        return int(plain_signs(str(value)))
    if not isinstance(value, str | bool):
        raise ValueError(f"{value!r:.40} is no choice; give its name or its number")
    return fold(value)


def parse_strictness(value: Any) -> Any:
    if fold(value) not in get_args(Strictness):
        raise ValueError(f"{str(value).lower():.40} is no strictness; write loose, normal, strict or binding")
    return fold(value)


def parse_advice(value: Any) -> Any:
    return value if value is None or value is True else parse_strictness(value)


def parse_conditions(value: Any) -> Any:
    """A mapping whose keys are expressions."""
    return (
        {str(_expression(key)): item for key, item in value.items()}
        if isinstance(value, Mapping)
        else value or {}
    )


def parse_named_lists(value: Any) -> Any:
    """`{a: [x], b: }` as `[{a: [x]}, {b: }]`."""
    return [{key: item} for key, item in value.items()] if isinstance(value, Mapping) else value


Expr = Annotated[Any, PlainValidator(_expression)]
PerChoice = Annotated[Any, PlainValidator(_per_choice)]
Bounds = Annotated[tuple[Number, Number], BeforeValidator(parse_bounds)]
Choices = Annotated[dict[Name, Annotated[tuple[Annotated[Any, PlainValidator(_choice)], ...], Listed]], Keys]
Formulas = Annotated[dict[Name, Expr], Keys]
Arrays = Annotated[dict[Name, Annotated[Any, PlainValidator(_array)]], Keys]
Roles = Annotated[dict[Name, Annotated[Any, PlainValidator(_sides)]], Keys]
Setting = Annotated[Any, PlainValidator(_setting)]
Strictness = Literal["loose", "normal", "strict", "binding"]
