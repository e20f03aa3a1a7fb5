"""The small subset of Python in which a lesson does arithmetic.

An expression is parsed, and then written out again from the few kinds of node that are allowed, so
nothing else can reach the compiler. All numbers are floats, and there are no loops, powers or
strings: the cost of an expression is bounded by its length.
"""

import ast
import math
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NoReturn

from maskteach.errors import suggest
from maskteach.files.fields import DECIMAL_COMMA, fold, parse_number, plain_signs

MAX_LENGTH = 1000
MAX_DEPTH = 50

Formula = Callable[[list[float], Any, Mapping[str, Any]], float]
"""Compiled code: takes the values of the names, the observation and the info."""

Index = int | str


def _no_nan(pick: Callable[..., float]) -> Callable[..., float]:
    """Python's min and max drop a NaN or keep it, by its position; these always keep it."""
    return lambda *values: math.nan if any(map(math.isnan, values)) else pick(values)


def _clip(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value if low <= value <= high else math.nan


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
}
_QUOTES = str.maketrans("\u201c\u201d\u201e\u2018\u2019", '"""\'\'')
_PIECE = re.compile(r"""(?P<key>"[^"]*"|'[^']*')|#.*|(?P<code>[^"'#]+)""")
_CONDITIONS = (ast.Compare, ast.BoolOp, ast.IfExp, ast.Not)
RESERVED = {"obs", "info", "true", "false", *FUNCTIONS}
_SYMBOLS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.UAdd: "+", ast.USub: "-", ast.Not: "not ", ast.And: "and", ast.Or: "or"},
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
}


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

    def source(self, slot_of: Callable[[str], int]) -> str:
        """Python source that reads each name from the list `v`."""
        return "".join(p if isinstance(p, str) else f"v[{slot_of(self.names[p])}]" for p in self.parts)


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
        **more,
    }
    scope |= {name: entry[0] for name, entry in FUNCTIONS.items()}
    exec("\n ".join([f"def function({arguments}):", *lines]), scope)
    function: Callable[..., Any] = scope["function"]
    return function


@lru_cache(maxsize=4096)
def parse_expression(text: str) -> Expression:
    """Raises ValueError, with the fix, for anything outside the subset."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"the expression is longer than the limit of {MAX_LENGTH} characters; split it")
    code = " ".join(_PIECE.sub(_plain_piece, line) for line in text.translate(_QUOTES).splitlines()).strip()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(code, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ValueError(f"cannot read {text!r:.120}; {_syntax_hint(code)}") from None
    writer = _Writer(any(isinstance(node, _CONDITIONS) for node in ast.walk(tree)))
    try:
        writer.write(tree, 0)
    except ValueError as cause:
        raise ValueError(f"in {text!r:.120}: {cause}") from None
    return Expression(
        text, tuple(writer.names), tuple(writer.obs_reads), tuple(writer.parts), writer.is_float
    )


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


class _Writer:
    def __init__(self, has_conditions: bool) -> None:
        self.has_conditions = has_conditions
        self.parts: list[str | int] = []
        self.names: list[str] = []
        self.obs_reads: list[tuple[Index, ...]] = []
        self.is_float = True

    def write(self, node: ast.expr, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise ValueError(f"nested deeper than the limit of {MAX_DEPTH} operations; split it into signals")
        if isinstance(node, ast.Compare) or isinstance(getattr(node, "op", None), ast.Not):
            self.is_float = False
        for piece in self.pieces(node):
            if isinstance(piece, ast.expr):
                self.write(piece, depth + 1)
            else:
                self.parts.append(piece)

    def pieces(self, node: ast.expr) -> list[str | int | ast.expr]:
        match node:
            case ast.Constant(value=bool() | int() | float() as value):
                return [repr(float(value) if isinstance(value, bool) else parse_number(value))]
            case ast.Name(id=name) if fold(name) in ("true", "false"):
                return [repr(float(fold(name) == "true"))]
            case ast.Name(id=name) if fold(name) not in ("obs", "info"):
                self.names.append(fold(name))
                return [len(self.names) - 1]
            case ast.Name() | ast.Subscript():
                return [self.lookup(node)]
            case ast.Call(ast.Attribute(ast.Name("info"), "get"), [ast.Constant(str(key)), default], []):
                return [f"({self.number(f'info[{key!r}]')} if {key!r} in info else ", default, ")"]
            case ast.Call(ast.Name(name), arguments, []):
                return [self.function(fold(name), len(arguments)), *_joined(arguments, ", ")]
            case ast.BinOp(left, op, right) if type(op) in _SYMBOLS:
                return _joined([left, right], f" {_SYMBOLS[type(op)]} ")
            case ast.UnaryOp(op, operand) if type(op) in _SYMBOLS:
                return [f"({_SYMBOLS[type(op)]}", operand, ")"]
            case ast.BoolOp(op, values):
                return _joined(values, f" {_SYMBOLS[type(op)]} ")
            case ast.Compare(left, ops, rights) if all(type(op) in _SYMBOLS for op in ops):
                pairs = zip((f" {_SYMBOLS[type(op)]} " for op in ops), rights, strict=True)
                return ["(", left, *(piece for pair in pairs for piece in pair), ")"]
            case ast.IfExp(test, yes, no):
                return ["(", yes, " if ", test, " else ", no, ")"]
            case ast.BinOp(op=ast.Pow() | ast.BitXor()):
                raise ValueError("powers are not allowed; multiply instead (x * x)")
            case ast.Tuple():
                raise ValueError(f"a comma stands outside a function; {DECIMAL_COMMA}")
        raise ValueError(
            "only numbers, names, obs[...], info[...], arithmetic, comparisons, and/or/not, "
            f"if/else and the functions {', '.join(FUNCTIONS)} are allowed"
        )

    def function(self, name: str, count: int) -> str:
        if name not in FUNCTIONS:
            raise ValueError(f"unknown function {name!r}; {suggest(name, FUNCTIONS)}")
        _, fewest, most = FUNCTIONS[name]
        if not fewest <= count <= most:
            wanted = fewest if fewest == most else f"{fewest} to {most}"
            raise ValueError(f"{name} takes {wanted} argument(s), not {count}")
        return name

    def lookup(self, node: ast.expr) -> str:
        path: list[Index] = []
        while isinstance(node, ast.Subscript):
            path.insert(0, _index(node.slice))
            node = node.value
        root = fold(node.id) if isinstance(node, ast.Name) else ""
        if root not in ("obs", "info"):
            raise ValueError("only obs and info take [ ]")
        if root == "info" and not (path and isinstance(path[0], str)):
            raise ValueError('info takes a key in quotes, as in info["speed"]')
        if len(path) > 8:
            raise ValueError("more than the limit of 8 [ ] in a row")
        if root == "obs":
            self.obs_reads.append(tuple(path))
        return self.number(root + "".join(f"[{index!r}]" for index in path))

    def number(self, entry: str) -> str:
        """Source that reads it. Arithmetic passes a NaN on, but a condition would hide it, and switch a rule off."""
        read = f"float({entry})"
        return f"(x if (x := {read}) == x else refuse_nan({entry!r}))" if self.has_conditions else read


def _refuse_nan(entry: str) -> NoReturn:
    raise ValueError(f"{entry} is nan")


def _joined(nodes: list[ast.expr], separator: str) -> list[str | int | ast.expr]:
    pieces: list[str | int | ast.expr] = ["("]
    for node in nodes:
        pieces += [node, separator]
    return [*pieces[:-1], ")"]


def _index(node: ast.expr) -> Index:
    match node:
        case ast.Constant(str(key)):
            return key
        case ast.Constant(int(index)) if not isinstance(index, bool):
            return index
        case ast.UnaryOp(ast.USub(), ast.Constant(int(index))):
            return -index
    raise ValueError('[ ] takes one whole number or quoted key, as in obs[3], obs[0][1] or info["speed"]')
