"""From Python's tree of an expression to a tree of the few kinds of term that are allowed."""

import ast
from functools import partial, reduce
from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias

from maskteach.errors import suggest
from maskteach.files.fields import DECIMAL_COMMA, fold, parse_number

MAX_DEPTH = 50
CHOICE = "choice"
IN_A_ROW = "in_a_row"
RECALLS = ("last", "since")
SUMMARIES = ("sum", "min", "max", "any", "all", "mean", "argmax", "argmin")
# name: (fewest arguments, most arguments)
FUNCTIONS = {
    **{"abs": (1, 1), "min": (2, 50), "max": (2, 50), "clip": (3, 3), "sign": (1, 1)},
    **{"degrees": (1, 1), "radians": (1, 1), "sin": (1, 1), "cos": (1, 1), "atan2": (2, 2)},
    **{"sqrt": (1, 1), "exp": (1, 1), "near": (3, 3)},
}
_OPERATORS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"},
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
    **{ast.And: "and", ast.Or: "or", ast.Not: "not", ast.USub: "negative"},
}
_ALL_FUNCTIONS = list(dict.fromkeys([*FUNCTIONS, *SUMMARIES, *RECALLS, IN_A_ROW]))
Index = int | str


class Read(NamedTuple):
    """What is fetched from the observation or the info: a number, an array, or whether a key is there."""

    root: str
    path: tuple[Index | None, ...]
    """None stands for every index, as in `info["jobs"][choice]["due"]`."""
    kind: Literal["number", "array", "key"]

    def __str__(self) -> str:
        return self.root + "".join("[...]" if index is None else f"[{index!r}]" for index in self.path)


class Call(NamedTuple):
    """A function or an operator; also `if`, `choice`, `since` and `slice`."""

    function: str
    arguments: tuple["Term | None", ...]


class Summary(NamedTuple):
    function: str
    array: "Term"


class Lookup(NamedTuple):
    read: Read
    indices: tuple["Term", ...] = ()
    is_summed: bool = False


class Indexed(NamedTuple):
    """Some entries of a signal that is an array."""

    array: "Term"
    indices: tuple["Term", ...]


class Broken(NamedTuple):
    """What an `Indexed` comes to where it does not fit its array."""

    words: str


Term: TypeAlias = float | str | Call | Summary | Lookup | Indexed | Broken
"""A str is a name."""


class Parser:
    """With `per_choice`, as inside `only`, the name `choice` is the choice's number. With `is_array`, it may be one.

    `arrays` lists those of its `names` that may stand for arrays.
    """

    def __init__(self, tree: ast.expr, per_choice: bool, is_array: bool) -> None:
        self._per_choice, self._depth = per_choice, 0
        self._may_choose = per_choice or is_array
        self.names: list[str] = []
        self.reads: list[Read] = []
        self.arrays: list[str] = []
        self.term = self._parse(tree, is_array)

    def _parse(self, node: ast.expr, is_summed: bool) -> Term:
        """`is_summed` holds inside `sum` and its like."""
        if self._depth > MAX_DEPTH:
            raise ValueError(f"nested deeper than the limit of {MAX_DEPTH} operations; split it into signals")
        self._depth += 1
        term = self._term(node, is_summed)
        self._depth -= 1
        return term

    def _term(self, node: ast.expr, is_summed: bool) -> Term:
        def each(*nodes: ast.expr) -> tuple[Term, ...]:
            return tuple(self._parse(part, is_summed) for part in nodes)

        match node:
            case ast.Constant(value=bool() | int() | float() as value):
                return float(value) if isinstance(value, bool) else parse_number(value)
            case ast.Name(id=name) if fold(name) in ("true", "false"):
                return float(fold(name) == "true")
            case ast.Name(id=name) if fold(name) == CHOICE and self._per_choice:
                return Call(CHOICE, ())
            case ast.Name(id=name) if fold(name) not in ("obs", "info"):
                self.arrays += [fold(name)] * is_summed
                return self._name(fold(name))
            case ast.Name() | ast.Subscript():
                return self._lookup(node, is_summed)
            case ast.Call(ast.Attribute(ast.Name("info"), "get"), [ast.Constant(str(key)), default], []):
                self.reads.append(Read("info", (key,), "key"))
                is_there = Lookup(self.reads[-1])
                return Call(
                    "if", (is_there, *each(ast.Subscript(ast.Name("info"), ast.Constant(key)), default))
                )
            case ast.Call(ast.Name(name), arguments, []) if fold(name) in RECALLS:
                return self._recall(fold(name), arguments)
            case ast.Call(ast.Name(name), [array], []) if fold(name) in SUMMARIES:
                return self._summary(fold(name), array)
            case ast.Call(ast.Name(name), arguments, []) if fold(name) == IN_A_ROW:
                if len(arguments) != 3:
                    raise ValueError("write in_a_row(BOARD, ROW, COLUMN)")
                return Call(IN_A_ROW, (self._parse(arguments[0], True), *each(*arguments[1:])))
            case ast.Call(ast.Name(name), arguments, []):
                return Call(_function(fold(name), len(arguments)), each(*arguments))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return Call(_OPERATORS[type(op)], each(left, right))
            case ast.UnaryOp(ast.UAdd(), operand):
                return each(operand)[0]
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return Call(_OPERATORS[type(op)], each(operand))
            case ast.BoolOp(op, values):
                return _chained(_OPERATORS[type(op)], each(*values))
            case ast.Compare(left, ops, rights) if all(type(op) in _OPERATORS for op in ops):
                pairs = zip(ops, pairwise(each(left, *rights)), strict=True)
                return _chained("and", tuple(Call(_OPERATORS[type(op)], pair) for op, pair in pairs))
            case ast.IfExp(test, yes, no):
                return Call("if", each(test, yes, no))
            case ast.BinOp(op=ast.Pow() | ast.BitXor()):
                raise ValueError("powers are not allowed; multiply instead (x * x)")
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr()) | ast.UnaryOp(op=ast.Invert()):
                raise ValueError("write and, or, not; they work on arrays too")
            case ast.Tuple():
                raise ValueError(f"a comma stands outside a function; {DECIMAL_COMMA}")
        raise ValueError(
            "only numbers, names, obs[...], info[...], arithmetic, comparisons, and/or/not, "
            f"if/else and the functions {', '.join(_ALL_FUNCTIONS)} are allowed"
        )

    def _name(self, name: str) -> str:
        self.names.append(name)
        return name

    def _recall(self, kind: str, arguments: list[ast.expr]) -> Term:
        match kind, arguments:
            case "last", [ast.Name(action)]:
                return self._name(f"last({fold(action)})")
            case "since", [ast.Name(action), *rest] if len(rest) == 1 or (self._may_choose and not rest):
                choice = self._parse(rest[0] if rest else ast.Name(CHOICE), False)
                return Call("since", (self._name(f"since({fold(action)})"), choice))
        raise ValueError("write last(ACTION) or since(ACTION, CHOICE); inside `only`, also since(ACTION)")

    def _summary(self, name: str, array: ast.expr) -> Term:
        if not any(isinstance(each, ast.Name) for each in ast.walk(array)):
            many = ", or 2 to 50 numbers" * (name in FUNCTIONS)
            raise ValueError(f'{name} takes an array, as in {name}(obs["weight"]){many}')
        return Summary(name, self._parse(array, True))

    def _lookup(self, node: ast.expr, is_summed: bool) -> Term:
        groups: list[list[ast.expr]] = []
        while isinstance(node, ast.Subscript):
            groups.insert(0, node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice])
            node = node.value
        root = fold(node.id) if isinstance(node, ast.Name) else ""
        path = [index for group in groups for index in group]
        if not root or root in ("true", "false", CHOICE):
            raise ValueError("only obs, info and the name of a signal take [ ]")
        fixed = [_fixed(index) for index in path]
        if root == "info" and not (path and isinstance(fixed[0], str)):
            raise ValueError('info takes a key in quotes, as in info["speed"]')
        if len(path) > 8:
            raise ValueError("more than the limit of 8 [ ] in a row")
        unsliced = groups[:-1] if is_summed else groups
        if any(isinstance(index, ast.Slice) for group in unsliced for index in group):
            raise ValueError(
                "a slice stands in the last [ ], of a signal or inside sum and its like, as in min(obs[14:24])"
            )
        indices = partial(self._index, is_summed=is_summed)
        if root not in ("obs", "info"):
            if any(isinstance(each, str) for each in fixed):
                raise ValueError(f"{root} takes numbers in its [ ], and no key")
            self.arrays.append(root)
            return Indexed(self._name(root), tuple(map(indices, path)))
        if None not in fixed:
            self.reads.append(Read(root, tuple(fixed), "array" if is_summed else "number"))
            return Lookup(self.reads[-1], (), is_summed)
        keys = [at + 1 for at, index in enumerate(fixed) if isinstance(index, str)]
        fetched = max([fixed.index(None), *keys])
        read = Read(root, tuple(fixed[:fetched]), "array")
        self.reads.append(read)
        left = [index for at, index in enumerate(path) if at >= fetched or fixed[at] is None]
        return Lookup(read, tuple(map(indices, left)), is_summed)

    def _index(self, node: ast.expr, is_summed: bool) -> Term:
        if not isinstance(node, ast.Slice):
            return self._parse(node, is_summed)
        ends = node.lower, node.upper, node.step
        if self._per_choice and any(end and _mentions(end, CHOICE) for end in ends):
            raise ValueError("the ends of a slice cannot depend on `choice`")
        return Call("slice", tuple(None if end is None else self._parse(end, False) for end in ends))


def _mentions(node: ast.expr, *names: str) -> bool:
    return any(isinstance(each, ast.Name) and fold(each.id) in names for each in ast.walk(node))


def _chained(function: str, terms: tuple[Term, ...]) -> Term:
    return reduce(lambda left, right: Call(function, (left, right)), terms)


def _function(name: str, count: int) -> str:
    if name not in _ALL_FUNCTIONS:
        raise ValueError(f"unknown function {name!r}; {suggest(name, _ALL_FUNCTIONS)}")
    fewest, most = FUNCTIONS.get(name, (1, 1))
    if not fewest <= count <= most:
        wanted = fewest if fewest == most else f"{fewest} to {most}"
        raise ValueError(f"{name} takes {wanted} argument(s), not {count}")
    return name


def _fixed(node: ast.expr) -> Index | None:
    """A key or a whole number as it is written; None for an index that is computed."""
    match node:
        case ast.Constant(str(key)):
            return key
        case ast.Constant(int(index)) if not isinstance(index, bool):
            return index
        case ast.UnaryOp(ast.USub(), ast.Constant(int(index))):
            return -index
        case ast.Constant():
            raise ValueError(
                '[ ] takes a whole number or quoted key, as in obs[3], obs[0][1] or info["speed"]'
            )
    return None
