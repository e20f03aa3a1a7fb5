"""The loop that runs a program. It is the same for every lesson, so numba compiles it only once.

A register holds one value for a few envs: entry after entry, and within each entry, env after env.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

from maskteach.graph.operations import Op

Array = NDArray[Any]


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Without numba's runtime, which would count references to the arrays at every operation."""
    options: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
    compiled = njit(**options)(function)
    with suppress(RuntimeError):  # no folder for the cache can be written, so each process compiles anew
        compiled.enable_caching()
    return cast("Callable[..., Any]", compiled)


@_compiled
def apply(op: int, r: Array, to: int, a: int, b: int, c: int, count: int) -> None:
    """An operation that goes entry by entry. `to`, `a`, `b` and `c` are unsigned places in the registers `r`."""
    if op == Op.WHERE:
        for i in range(count):
            test, yes, no = r[a + i], r[b + i], r[c + i]
            r[to + i] = test if test != test else yes if test != 0 else no
    elif op == Op.ADD:
        for i in range(count):
            r[to + i] = r[a + i] + r[b + i]
    elif op == Op.SUB:
        for i in range(count):
            r[to + i] = r[a + i] - r[b + i]
    elif op == Op.MUL:
        for i in range(count):
            r[to + i] = r[a + i] * r[b + i]
    elif op == Op.MIN:
        for i in range(count):
            x, y = r[a + i], r[b + i]
            r[to + i] = x if (x <= y) | (x != x) else y
    elif op == Op.MAX:
        for i in range(count):
            x, y = r[a + i], r[b + i]
            r[to + i] = x if (x >= y) | (x != x) else y
    elif op == Op.LESS:
        for i in range(count):
            x, y = r[a + i], r[b + i]
            r[to + i] = 1.0 if x < y else 0.0 if x >= y else np.nan
    elif op == Op.AT_MOST:
        for i in range(count):
            x, y = r[a + i], r[b + i]
            r[to + i] = 1.0 if x <= y else 0.0 if x > y else np.nan
    elif op == Op.EQUAL:
        for i in range(count):
            x, y = r[a + i], r[b + i]
            r[to + i] = np.nan if (x != x) | (y != y) else 1.0 if x == y else 0.0
    elif op == Op.FLOOR:
        for i in range(count):
            r[to + i] = np.floor(r[a + i])
    else:
        for i in range(count):
            r[to + i] = _rarer(op, r[a + i], r[b + i])


@_compiled
def _rarer(op: int, x: float, y: float) -> float:
    if op == Op.ABS:
        return abs(x)
    if op == Op.DIV:
        return x / y if y != 0 else np.nan
    if op == Op.FLOOR_DIV:
        return x // y if y != 0 else np.nan
    if op == Op.MOD:
        return x % y if y != 0 else np.nan
    if op == Op.ATAN2:
        return float(np.arctan2(x, y))
    if op == Op.SQRT:
        return float(np.sqrt(x))
    if op == Op.EXP:
        return float(np.exp(x))
    if op == Op.SIN:
        return float(np.sin(x))
    if op == Op.COS:
        return float(np.cos(x))
    return float(np.float64(np.float32(x)))


@_compiled
def _summarize(op: int, r: Array, to: int, a: int, group: int, width: int, n: int) -> None:
    for entry in range(width):
        first = a + entry * group * n
        for env in range(n):
            total = r[first + env]
            for member in range(np.uint64(1), group):
                x = r[first + member * n + env]
                if op == Op.SUM_OF:
                    total += x
                elif (x != x) | (x < total if op == Op.MIN_OF else x > total):
                    total = x
            r[to + entry * n + env] = total


@_compiled
def _run_some(
    tape: Array, numbers: Array, r: Array, table: Array, rows: Array, result: Array, at: Array
) -> None:
    n = np.uint64(len(rows))
    for line in range(len(tape)):
        op, width, to, a, b = (
            np.int64(tape[line, 0]),
            tape[line, 1],
            tape[line, 2],
            tape[line, 3],
            tape[line, 4],
        )
        if op >= Op.WHERE:
            apply(op, r, to * n, a * n, b * n, tape[line, 5] * n, width * n)
        elif op == Op.INPUT:
            for env in range(n):
                for entry in range(width):
                    r[(to + entry) * n + env] = table[np.uint64(rows[env]), a + entry]
        elif op == Op.STORE:
            for env in range(n):
                if tape[line, 5] and np.isnan(r[b * n + env]):
                    continue
                for entry in range(width):
                    result[np.uint64(at[env]), to + entry] = r[(a + entry) * n + env]
        elif op == Op.TAKE:
            for entry in range(width):
                place = (a + np.uint64(numbers[b + entry])) * n
                for env in range(n):
                    r[(to + entry) * n + env] = r[place + env]
        elif op == Op.JOIN:  # one part of it
            for i in range(width * n):
                r[to * n + i] = r[a * n + i]
        elif op == Op.GATHER:
            for entry in range(width):
                for env in range(n):
                    index = r[(b + entry) * n + env]
                    is_there = index >= 0 and index < tape[line, 5]
                    r[(to + entry) * n + env] = r[(a + np.uint64(index)) * n + env] if is_there else np.nan
        elif op == Op.CONSTANT:
            for entry in range(width):
                for env in range(n):
                    r[(to + entry) * n + env] = numbers[a + entry]
        else:
            _summarize(op, r, to * n, a * n, b, width, n)


@_compiled
def run(
    tape: Array,
    constants: int,
    numbers: Array,
    r: Array,
    most: int,
    table: Array,
    rows: Array,
    result: Array,
    at: Array,
) -> bool:
    """Runs the tape for these rows of the table, `most` at a time, and stores to the rows `at` of the result.

    The tape begins with so many constants. They stay in the registers, whose last entry says for how many envs.
    Returns whether the first column of the result is 1 in all those rows.
    """
    for first in range(0, len(rows), most):
        some = rows[first : first + most]
        lines = tape[constants:] if r[-1] == len(some) else tape
        _run_some(lines, numbers, r, table, some, result, at[first : first + most])
        r[-1] = len(some)
    is_sound = True
    for row in at:
        is_sound &= result[row, 0] == 1
    return is_sound
