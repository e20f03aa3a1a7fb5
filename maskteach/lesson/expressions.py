"""The small subset of Python in which a lesson does arithmetic.

An expression is parsed, and then written out again from the few kinds of node that are allowed, so
nothing else can reach the compiler. All numbers are floats, and there are no loops, powers or
strings: the cost of an expression is bounded by its length, times the size of the arrays that it reads.
"""

import ast
import math
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Any, NoReturn

import numpy as np

from maskteach.files.fields import plain_signs
from maskteach.lesson import arrays
from maskteach.lesson.translation import Index, Translator

MAX_LENGTH = 1000
MAX_BRACKETS = 150  # Python's parser takes 200

Formula = Callable[[list[float], Any, Mapping[str, Any]], float]
"""Compiled code: takes the values of the names, the observation and the info."""


def _no_nan(pick: Callable[..., float]) -> Callable[..., float]:
    """Python's min and max drop a NaN or keep it, by its position; these always keep it."""
    return lambda *values: math.nan if any(map(math.isnan, values)) else pick(values)


def _clip(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value if low <= value <= high else math.nan


def _near(value: float, target: float, width: float) -> float:
    """1 on the target, and 0.37 when `width` off it."""
    return math.exp(-(miss := (value - target) / width) * miss)


# name: (function, fewest arguments, most arguments)
FUNCTIONS: dict[str, tuple[Callable[..., float], int, int]] = {
    "abs": (abs, 1, 1),
    "min": (_no_nan(min), 2, 50),
    "max": (_no_nan(max), 2, 50),
    "clip": (_clip, 3, 3),
    "sign": (lambda x: 1.0 if x > 0 else -1.0 if x < 0 else x * 1.0, 1, 1),
    "degrees": (math.degrees, 1, 1),
    "radians": (math.radians, 1, 1),
    "sin": (math.sin, 1, 1),
    "cos": (math.cos, 1, 1),
    "atan2": (math.atan2, 2, 2),
    "sqrt": (math.sqrt, 1, 1),
    "exp": (math.exp, 1, 1),
    "near": (_near, 3, 3),
}
_QUOTES = str.maketrans("\u201c\u201d\u201e\u2018\u2019", '"""\'\'')
_PIECE = re.compile(r"""(?P<key>"[^"]*"|'[^']*')|#.*|(?P<code>[^"'#]+)""")
_ARITIES = {name: entry[1:] for name, entry in FUNCTIONS.items()}
RESERVED = {"obs", "info", "true", "false", *FUNCTIONS} - {
    "exp",
    "near",
}  # released lessons may use these as names


@dataclass(frozen=True, slots=True)
class Term:
    """An expression whose names are resolved: as source to build on, and as a function."""

    source: str
    run: Formula
    is_constant: bool = False


@dataclass(frozen=True)
class Expression:
    text: str
    names: tuple[str, ...]
    obs_reads: tuple[tuple[Index, ...], ...]
    parts: tuple[str | int, ...]
    """Python source in pieces; an int stands for that entry of `names`."""
    is_float: bool
    """Whether it holds no comparison and no `not`, which give bools."""

    has_arrays: bool = False

    def source(self, slots_of: Callable[[str], int | Sequence[int]]) -> str:
        """Python source that reads each name from the list `v`. One with several slots is their mean."""

        def read(name: str) -> str:
            if isinstance(slots := slots_of(name), int):
                return f"v[{slots}]"
            total = " + ".join(f"v[{slot}]" for slot in slots)
            return total if len(slots) == 1 else f"(({total}) / {len(slots)})"

        source = "".join(part if isinstance(part, str) else read(self.names[part]) for part in self.parts)
        return f"quietly(lambda: {source})" if self.has_arrays else source


def define(statements: Sequence[str], fail: Callable[[int, Exception, Any, Any], NoReturn]) -> Formula:
    """A function that runs statements made of `Expression.source`.

    If one raises, `fail` gets its position, the error, the observation and the info.
    """
    lines = []
    for index, statement in enumerate(statements):
        lines += [f"try: {statement}", f"except Exception as error: fail({index}, error, obs, info)"]
    return function_from("v, obs, info", [*lines, "return 0.0"], Exception=Exception, fail=fail)


def function_from(arguments: str, lines: Sequence[str], **more: Any) -> Callable[..., Any]:
    """Compiles lines made of numbers and `Expression.source`. They can reach no builtin but `float`."""
    scope: dict[str, Any] = {
        "__builtins__": {},
        "float": float,
        "floor": math.floor,
        "refuse_nan": _refuse_nan,
        "quietly": _quietly,
        **arrays.SCOPE,
        **more,
    }
    scope |= {name: entry[0] for name, entry in FUNCTIONS.items()}
    exec("\n ".join([f"def function({arguments}):", *lines]), scope)
    function: Callable[..., Any] = scope["function"]
    return function


@np.errstate(all="ignore")
def _quietly(compute: Callable[[], Any]) -> Any:
    return compute()


@lru_cache(maxsize=4096)
def parse_expression(text: str, choices: str = "", is_condition: bool = False) -> Expression:
    """Raises ValueError, with the fix, for anything outside the subset.

    The condition of an `only` is parsed for "one" choice at a time, or for "all" at once.
    """
    tree = syntax_tree(text)
    try:
        made = Translator(tree, _ARITIES, choices, is_condition)
    except ValueError as cause:
        raise ValueError(f"in {text!r:.120}: {cause}") from None
    if made.has_arrays and _nesting(made.parts) > MAX_BRACKETS:
        raise ValueError(f"in {text!r:.120}: its work on arrays is nested too deeply; split it")
    return Expression(
        text, tuple(made.names), tuple(made.obs_reads), tuple(made.parts), made.is_float, made.has_arrays
    )


def syntax_tree(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"the expression is longer than the limit of {MAX_LENGTH} characters; split it")
    code = " ".join(_PIECE.sub(_plain_piece, line) for line in text.translate(_QUOTES).splitlines()).strip()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(code, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ValueError(f"cannot read {text!r:.120}; {_syntax_hint(code)}") from None


def _nesting(parts: Sequence[str | int]) -> int:
    return max(accumulate((char in "([") - (char in ")]") for part in parts for char in str(part)))


def _plain_piece(piece: re.Match[str]) -> str:
    """A quoted key stays as it is, and a comment ends with its line."""
    return piece["key"] or plain_signs(piece["code"] or "")


def _syntax_hint(code: str) -> str:
    if "=>" in code or "=<" in code:
        return "write >= or <="
    if "=" in code.replace("==", "").replace("<=", "").replace(">=", "").replace("!=", ""):
        return "write == to compare, not ="
    if re.search(r"\b(AND|OR|NOT|And|Or|Not)\b", code):
        return "write and, or, not in lower case"
    if "&&" in code or "||" in code or "!" in code.replace("!=", ""):
        return "write and, or, not"
    if code.count("(") != code.count(")"):
        return "the brackets do not match (inside { } or [ ], put quotes around an expression with a comma)"
    return "write arithmetic and comparisons as in Python"


def _refuse_nan(entry: str) -> NoReturn:
    raise ValueError(f"{entry} is nan")
