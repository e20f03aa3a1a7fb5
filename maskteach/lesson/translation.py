"""From the tree of an expression to Python source, written only from the few kinds of node that are allowed."""

import ast
from collections.abc import Mapping
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

from maskteach.errors import suggest
from maskteach.files.fields import DECIMAL_COMMA, fold, parse_number
from maskteach.lesson.arrays import SUMMARIES

MAX_DEPTH = 50
CHOICE = "choice"
RECALLS = ("last", "since")
Index = int | str
Parts = list[str | int]
"""Python source in pieces; an int stands for that entry of the names."""

_CONDITIONS = (ast.Compare, ast.BoolOp, ast.IfExp, ast.Not)
# kind: (its sign, its name for arrays)
_OPERATORS: dict[type, tuple[str, str]] = {
    **{ast.Add: ("+", "add"), ast.Sub: ("-", "sub"), ast.Mult: ("*", "mul"), ast.Div: ("/", "truediv")},
    **{
        ast.FloorDiv: ("//", "floordiv"),
        ast.Mod: ("%", "mod"),
        ast.And: ("and", "and"),
        ast.Or: ("or", "or"),
    },
    **{ast.UAdd: ("+", "pos"), ast.USub: ("-", "neg"), ast.Not: ("not ", "not")},
    **{ast.Eq: ("==", "eq"), ast.NotEq: ("!=", "ne"), ast.Lt: ("<", "lt"), ast.LtE: ("<=", "le")},
    **{ast.Gt: (">", "gt"), ast.GtE: (">=", "ge")},
}


class Source(NamedTuple):
    parts: Parts
    is_array: bool = False


class Translator:
    """`choices` is "one" or "all" inside `only`, where the variable `c` is then a choice, or the array of them."""

    def __init__(
        self,
        tree: ast.expr,
        arities: Mapping[str, tuple[int, int]],
        choices: str = "",
        is_condition: bool = False,
    ) -> None:
        self.arities, self.choices = arities, choices
        self.has_conditions = (
            bool(choices) or is_condition or any(isinstance(node, _CONDITIONS) for node in ast.walk(tree))
        )
        self.names: list[str] = []
        self.obs_reads: list[tuple[Index, ...]] = []
        """The paths, written out in full, that must each lead to one number."""
        self.is_float, self.has_arrays = True, False
        self._depth = 0
        self.parts = (self._tested(tree, False) if is_condition else self.write(tree, False)).parts

    def write(self, node: ast.expr, is_summed: bool) -> Source:
        """`is_summed` holds inside `sum` and its like."""
        if self._depth > MAX_DEPTH:
            raise ValueError(f"nested deeper than the limit of {MAX_DEPTH} operations; split it into signals")
        self._depth += 1
        source = self._source(node, is_summed)
        self._depth -= 1
        self.has_arrays |= source.is_array
        return source

    def _tested(self, node: ast.expr, is_summed: bool) -> Source:
        """For what a condition goes by. Arithmetic can make a NaN of infinite entries, which it would hide."""
        source = self.write(node, is_summed)
        is_computed = any(isinstance(part, ast.BinOp | ast.Call) for part in ast.walk(node))
        if source.is_array or not is_computed or isinstance(node, ast.Compare | ast.BoolOp):
            return source
        return Source(["(x if (x := ", *source.parts, ") == x else refuse_nan('a value that it tests'))"])

    def _source(self, node: ast.expr, is_summed: bool) -> Source:
        def each(*nodes: ast.expr) -> list[Source]:
            return [self.write(part, is_summed) for part in nodes]

        def tested(*nodes: ast.expr) -> list[Source]:
            return [self._tested(part, is_summed) for part in nodes]

        match node:
            case ast.Constant(value=bool() | int() | float() as value):
                return Source([repr(float(value) if isinstance(value, bool) else parse_number(value))])
            case ast.Name(id=name) if fold(name) in ("true", "false"):
                return Source([repr(float(fold(name) == "true"))])
            case ast.Name(id=name) if fold(name) == CHOICE and self.choices:
                return Source(["c"], self.choices == "all")
            case ast.Name(id=name) if fold(name) not in ("obs", "info"):
                return self._name(fold(name))
            case ast.Name() | ast.Subscript():
                return self._lookup(node, is_summed)
            case ast.Call(ast.Attribute(ast.Name("info"), "get"), [ast.Constant(str(key)), default], []):
                entry = ast.Subscript(ast.Name("info"), ast.Constant(key))
                return _choose(Source([f"{key!r} in info"]), *each(entry, default))
            case ast.Call(ast.Name(name), arguments, []) if fold(name) in RECALLS:
                return self._recall(fold(name), arguments)
            case ast.Call(ast.Name(name), [array], []) if fold(name) in SUMMARIES:
                return self._summary(fold(name), array)
            case ast.Call(ast.Name(name), arguments, []):
                name, parts = self._function(fold(name), len(arguments)), each(*arguments)
                return (
                    _call(f"each_{name}", parts)
                    if is_summed or _has_array(parts)
                    else Source([name, *_joined(parts, ", ")])
                )
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                if is_summed:  # a fault must be a NaN here, since no entry may take its branch
                    return _call(f"each_{_OPERATORS[type(op)][1]}", each(left, right))
                return _operation(op, each(left, right))
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                self.is_float &= not isinstance(op, ast.Not)
                [part] = (tested if isinstance(op, ast.Not) else each)(operand)
                sign, name = _OPERATORS[type(op)]
                return (
                    _call(f"each_{name}", [part]) if part.is_array else Source([f"({sign}", *part.parts, ")"])
                )
            case ast.BoolOp(op, values):
                return _operation(op, tested(*values))
            case ast.Compare(left, ops, rights) if all(type(op) in _OPERATORS for op in ops):
                self.is_float = False
                return _comparison(ops, tested(left, *rights))
            case ast.IfExp(test, yes, no):
                return _choose(*tested(test), *each(yes, no))
            case ast.BinOp(op=ast.Pow() | ast.BitXor()):
                raise ValueError("powers are not allowed; multiply instead (x * x)")
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr()) | ast.UnaryOp(op=ast.Invert()):
                raise ValueError("write and, or, not; they work on arrays too")
            case ast.Tuple():
                raise ValueError(f"a comma stands outside a function; {DECIMAL_COMMA}")
        raise ValueError(
            "only numbers, names, obs[...], info[...], arithmetic, comparisons, and/or/not, "
            f"if/else and the functions {', '.join(self._functions)} are allowed"
        )

    @property
    def _functions(self) -> list[str]:
        return list(dict.fromkeys([*self.arities, *SUMMARIES, *RECALLS]))

    def _name(self, name: str) -> Source:
        self.names.append(name)
        return Source([len(self.names) - 1])

    def _function(self, name: str, count: int) -> str:
        if name not in self._functions:
            raise ValueError(f"unknown function {name!r}; {suggest(name, self._functions)}")
        fewest, most = self.arities.get(name, (1, 1))
        if not fewest <= count <= most:
            wanted = fewest if fewest == most else f"{fewest} to {most}"
            raise ValueError(f"{name} takes {wanted} argument(s), not {count}")
        return name

    def _recall(self, kind: str, arguments: list[ast.expr]) -> Source:
        match kind, arguments:
            case "last", [ast.Name(action)]:
                return self._name(f"last({fold(action)})")
            case "since", [ast.Name(action), *rest] if len(rest) == 1 or (self.choices and not rest):
                choice = self.write(rest[0] if rest else ast.Name(CHOICE), False)
                call = _call("since", [Source(["v"]), self._name(f"since({fold(action)})"), choice])
                return Source(call.parts, choice.is_array)
        raise ValueError("write last(ACTION) or since(ACTION, CHOICE); inside `only`, also since(ACTION)")

    def _summary(self, name: str, array: ast.expr) -> Source:
        if not any(
            isinstance(node, ast.Name) and fold(node.id) in ("obs", "info") for node in ast.walk(array)
        ):
            many = ", or 2 to 50 numbers" * (name in self.arities)
            raise ValueError(f'{name} takes an array of obs or info, as in {name}(obs["weight"]){many}')
        choices = self.choices
        if choices and not any(map(_reads_choice, ast.walk(array))):
            self.choices = "one"
        call, is_for_each = _call(f"{name}_of", [self.write(array, True)]), self.choices == "all"
        self.choices = choices
        return call if is_for_each else Source(["number(", *call.parts, ")"])

    def _lookup(self, node: ast.expr, is_summed: bool) -> Source:
        groups: list[list[ast.expr]] = []
        while isinstance(node, ast.Subscript):
            groups.insert(0, node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice])
            node = node.value
        root = fold(node.id) if isinstance(node, ast.Name) else ""
        if root not in ("obs", "info"):
            raise ValueError("only obs and info take [ ]")
        path = [index for group in groups for index in group]
        fixed = [_fixed(index) for index in path]
        if root == "info" and not (path and isinstance(fixed[0], str)):
            raise ValueError('info takes a key in quotes, as in info["speed"]')
        if len(path) > 8:
            raise ValueError("more than the limit of 8 [ ] in a row")
        if any(
            isinstance(index, ast.Slice) for group in groups[: -1 if is_summed else None] for index in group
        ):
            raise ValueError(
                "a slice stands in the last [ ], inside sum, any, all, min or max, as in min(obs[14:24])"
            )
        known = fixed.index(None) if None in fixed else len(fixed)
        entry = root + "".join(f"[{index!r}]" for index in fixed[:known])
        if known == len(path) and not is_summed:
            self.obs_reads += [tuple(index for index in fixed if index is not None)] if root == "obs" else []
            return self._number([entry], entry)
        rest = [
            self._index(index) if value is None else Source([repr(value)])
            for index, value in zip(path[known:], fixed[known:], strict=True)
        ]
        if is_summed or _has_array(rest):
            listed = ["[", *_joined(rest, ", ")[1:-1], "]"] if rest else ["()"]
            return Source(
                [f"entries({entry}, ", *listed, f", {'c' if self.choices == 'all' else None}, {is_summed})"],
                True,
            )
        parts: Parts = [entry]
        for index, value in zip(rest, fixed[known:], strict=True):
            parts += ["[whole(", *index.parts, ")]"] if value is None else [f"[{value!r}]"]
        return self._number(parts, f"an entry of {entry}")

    def _index(self, node: ast.expr) -> Source:
        if not isinstance(node, ast.Slice):
            return self.write(node, False)
        ends = []
        for end in (node.lower, node.upper, node.step):
            source = Source(["None"]) if end is None else self.write(end, False)
            if source.is_array:
                raise ValueError("the ends of a slice cannot depend on `choice`")
            ends.append(source if end is None else Source(["whole(", *source.parts, ")"]))
        return Source(["slice", *_joined(ends, ", ")])

    def _number(self, entry: Parts, name: str) -> Source:
        """Source that reads it. Arithmetic passes a NaN on, but a condition would hide it, and switch a rule off."""
        read = ["float(", *entry, ")"]
        return Source(
            ["(x if (x := ", *read, f") == x else refuse_nan({name!r}))"] if self.has_conditions else read
        )


def _reads_choice(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and fold(node.id) in (CHOICE, "since")


def _has_array(sources: list[Source]) -> bool:
    return any(source.is_array for source in sources)


def _joined(sources: list[Source], separator: str) -> Parts:
    parts: Parts = ["("]
    for source in sources:
        parts += [*source.parts, separator]
    return [*parts[:-1], ")"]


def _call(function: str, arguments: list[Source]) -> Source:
    return Source([function, *_joined(arguments, ", ")], True)


def _operation(op: ast.AST, operands: list[Source]) -> Source:
    sign, name = _OPERATORS[type(op)]
    if not _has_array(operands):
        return Source(_joined(operands, f" {sign} "))
    if isinstance(op, ast.And | ast.Or) and not operands[0].is_array:  # Python can skip the rest
        rest = operands[1] if len(operands) == 2 else _operation(op, operands[1:])
        return Source(_joined([operands[0], rest], f" {sign} "), True)
    if len(operands) > MAX_DEPTH:
        raise ValueError(f"more than the limit of {MAX_DEPTH} conditions on arrays in a row; split them")
    return reduce(lambda left, right: _call(f"each_{name}", [left, right]), operands)


def _comparison(ops: list[ast.cmpop], operands: list[Source]) -> Source:
    if not _has_array(operands):
        signs = [f" {_OPERATORS[type(op)][0]} " for op in ops]
        pairs = zip(signs, operands[1:], strict=True)
        return Source(
            ["(", *operands[0].parts, *(part for sign, right in pairs for part in (sign, *right.parts)), ")"]
        )
    if len(ops) == 1:
        return _operation(ops[0], operands)
    # A middle operand is kept in a variable: written twice, it could double the source with each level.
    names = [f"y{len(operand.parts)}_{index}" for index, operand in enumerate(operands)]
    kept = [
        Source([f"({name} := ", *each.parts, ")"], each.is_array)
        for name, each in zip(names, operands, strict=True)
    ]
    links = [
        _operation(op, [Source([names[left]], operands[left].is_array) if left else kept[0], kept[right]])
        for op, (left, right) in zip(ops, pairwise(range(len(operands))), strict=True)
    ]
    return _operation(ast.And(), links)


def _choose(test: Source, yes: Source, no: Source) -> Source:
    if test.is_array:
        return _call("each_if", [test, yes, no])
    return Source(
        ["(", *yes.parts, " if ", *test.parts, " else ", *no.parts, ")"], yes.is_array or no.is_array
    )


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
