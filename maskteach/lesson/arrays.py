"""What compiled expressions do with arrays: the entries inside `sum` and its like, and the choices in `only`.

A value is a float, or an array of the shape (choices,) or (entries, choices), where either length may be 1. What would
be an error for one number is NaN here, so that `and`, `or` and `if` can pass over it as Python would.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from maskteach.masks.layout import Array

MOST_ENTRIES = 2**24
"""Of an array that is summed up, times the choices that it is summed up for."""
NEVER = 1e6
"""`since` for a choice that has not been made in this episode."""


def _has_nan(value: Any) -> bool:
    if type(value) is not np.ndarray:
        return bool(value != value)
    return value.dtype.kind == "f" and bool((square := np.vdot(value, value)) != square)


def _unless_nan(result: Any, *inputs: Any) -> Any:
    for value in inputs:
        if _has_nan(value):
            result = np.where(np.isnan(value), np.nan, result)
    return result


def _compare(compare: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    return _unless_nan(compare(left, right), left, right)


def _divide(divide: Callable[..., Any], left: Any, right: Any) -> Any:
    result = divide(left, right, dtype=float)
    return result if np.count_nonzero(right) == np.size(right) else np.where(right == 0, np.nan, result)


def _pick(test: Any, yes: Any, no: Any) -> Any:
    return _unless_nan(np.where(test, yes, no), test)


def _both(left: Any, right: Any) -> Any:
    return left & right if _are_flags(left, right) else np.where(left, _unless_nan(right, left), 0.0)


def _either(left: Any, right: Any) -> Any:
    return left | right if _are_flags(left, right) else np.where(left, left, right)


def _are_flags(left: Any, right: Any) -> bool:
    return all(type(each) is np.ndarray and each.dtype.kind == "b" for each in (left, right))


def _clip(value: Any, low: Any, high: Any) -> Any:
    return _unless_nan(np.where(value < low, low, np.minimum(value, high)), low, high)


def whole(number: float) -> int:
    """A computed index."""
    if number % 1:
        raise ValueError(f"the index {number:g} is no whole number; divide with //, not /")
    return int(number)


def _place(index: Any, size: int) -> tuple[Array, Array | None]:
    """An index as whole numbers, and where it leads to no entry, if it does anywhere."""
    numbers = np.array(index, float, ndmin=1, copy=None)
    place = np.minimum(np.maximum(numbers.astype(np.intp), -size), size - 1)
    is_missing = place != numbers
    return place, is_missing if np.count_nonzero(is_missing) else None


def _entries(array: Any, indices: Sequence[Any], choices: Array | None, is_summed: bool) -> Array:
    """`array[indices]`, where an index is a slice, a number, or an array with a number for each choice."""
    values = np.asarray(array, float)
    if len(indices) == 1 and indices[0] is choices and values.shape == choices.shape and not choices[0]:
        return values
    picked = [axis for axis, index in enumerate(indices) if not isinstance(index, slice)]
    if len(indices) > values.ndim:
        raise IndexError("there is a [ ] too many")
    if len(picked) < len(indices):
        values = values[tuple(index if isinstance(index, slice) else slice(None) for index in indices)]
        values = values.transpose([*picked, *(axis for axis in range(values.ndim) if axis not in picked)])
    places: list[Any] = []
    misses: Any = None
    for axis, size in zip(picked, values.shape, strict=False):
        place, is_missing = _place(indices[axis], size)
        places.append(place)
        misses = misses if is_missing is None else is_missing if misses is None else misses | is_missing
    count = math.prod(values.shape[len(picked) :])
    if not is_summed and values.ndim > len(picked):
        raise IndexError(f"it holds {count} value(s) for each choice; pick one with [ ], or take their sum")
    if count * (1 if choices is None else len(choices)) > MOST_ENTRIES:
        raise ValueError(
            f"{count:,} values are more than the limit of {MOST_ENTRIES:,}, for all choices together"
        )
    rows = values[tuple(places)] if places else values[None]
    rows = rows.reshape(len(rows), count).T
    rows = np.where(misses, np.nan, rows) if misses is not None else rows
    return rows if is_summed else rows[0]


def _summed(how: Callable[..., Array], values: Any) -> Array:
    return how(np.atleast_2d(np.asarray(values, float)), axis=0)


def _number(values: Any) -> float:
    if _has_nan(number := float(values[0])):
        raise ValueError(
            "in an array, a value is NaN, an index is out of range, or there is a division by zero"
        )
    return number


def _truth(how: Callable[..., Array], values: Array, axis: int) -> Any:
    return _unless_nan(how(values, axis), np.max(values, axis, initial=0) if _has_nan(values) else 0.0)


def _since(values: Any, dimension: float, choice: Any) -> Any:
    """`values` has the episode's `history`."""
    start, made = values.history.made(int(dimension))
    ages = np.minimum(values.history.now - made, NEVER)
    if type(choice) is np.ndarray:
        return _entries(
            ages,
            [np.where(choice < start, np.nan, choice - start) if start or choice.min() < 0 else choice],
            None,
            False,
        )
    if not 0 <= (index := whole(choice) - start) < len(ages):
        raise ValueError(f"there is no choice {choice:g}; use {start} to {start + len(ages) - 1}")
    return float(ages[index])


_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_PLAIN = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "neg": np.negative, "pos": np.positive},
    **{"abs": np.absolute, "sign": np.sign, "degrees": np.degrees, "radians": np.radians},
    **{"sin": np.sin, "cos": np.cos, "atan2": np.arctan2, "sqrt": np.sqrt, "exp": np.exp},
}
_DIVISIONS = {"truediv": np.divide, "floordiv": np.floor_divide, "mod": np.mod}
SUMMARIES: dict[str, Callable[..., Array]] = {
    **{"sum": np.add.reduce, "min": np.minimum.reduce, "max": np.maximum.reduce},
    **{"any": partial(_truth, np.any), "all": partial(_truth, np.all)},
}
SCOPE: dict[str, Any] = {
    **{f"each_{name}": partial(_compare, getattr(operator, name)) for name in _COMPARISONS},
    **{f"each_{name}": partial(function, dtype=float) for name, function in _PLAIN.items()},
    **{f"each_{name}": partial(_divide, function) for name, function in _DIVISIONS.items()},
    **{f"{name}_of": partial(_summed, how) for name, how in SUMMARIES.items()},
    "each_min": lambda *values: reduce(np.minimum, values),
    "each_max": lambda *values: reduce(np.maximum, values),
    "each_not": partial(_compare, operator.eq, 0.0),
    "each_clip": _clip,
    "each_near": lambda value, target, width: np.exp(-np.square(_divide(np.divide, value - target, width))),
    "each_if": _pick,
    "each_and": _both,
    "each_or": _either,
    "entries": _entries,
    "number": _number,
    "since": _since,
    "slice": slice,
    "whole": whole,
}
"""The names that the source of an expression can reach, beside its plain functions."""


def flags(values: Any, count: int) -> Array:
    """What a condition comes to for each of so many choices."""
    if _has_nan(values):
        raise ValueError("a value is NaN")
    result: Array = np.not_equal(values, 0)
    return result if result.shape == (count,) else np.broadcast_to(result, count)
