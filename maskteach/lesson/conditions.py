"""A condition as a row of simple comparisons, joined by "and" and "or", which a mouse can edit."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from maskteach.lesson.expressions import syntax_tree

IS_TRUE = "is true"
IS_FALSE = "is false"
_SIGNS: dict[type, str] = {
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
COMPARISONS = (*_SIGNS.values(), IS_TRUE, IS_FALSE)


@dataclass(frozen=True)
class Clause:
    join: str
    """"and" or "or"; the first clause's does not count. "and" binds more tightly."""
    signal: str
    """A name, or any expression that is no comparison of two."""
    comparison: str
    value: str = ""

    @property
    def text(self) -> str:
        if self.comparison in (IS_TRUE, IS_FALSE):
            return "not " * (self.comparison == IS_FALSE) + self.signal
        return f"{self.signal} {self.comparison} {self.value}"


def clauses(condition: float | str) -> list[Clause]:
    """
    >>> [each.text for each in clauses("(down and seconds >= 0.1) or not (a or b)")]
    ['down', 'seconds >= 0.1', 'not (a or b)']
    """
    return [
        _clause("and" if index else "or", node)
        for either in _parts(syntax_tree(str(condition)), ast.Or)
        for index, node in enumerate(_parts(either, ast.And))
    ]


def joined(row: Sequence[Clause]) -> str:
    return " ".join(f"{each.join} {each.text}" if index else each.text for index, each in enumerate(row))


def _parts(node: ast.expr, kind: type) -> list[ast.expr]:
    return node.values if isinstance(node, ast.BoolOp) and isinstance(node.op, kind) else [node]


def _clause(join: str, node: ast.expr) -> Clause:
    match node:
        case ast.Compare(left, [op], [right]) if type(op) in _SIGNS:
            return Clause(join, _tight(left), _SIGNS[type(op)], _tight(right))
        case ast.UnaryOp(ast.Not(), operand):
            return Clause(join, _tight(operand), IS_FALSE)
    return Clause(join, _tight(node), IS_TRUE)


def _tight(node: ast.expr) -> str:
    is_loose = isinstance(node, ast.BoolOp | ast.Compare | ast.IfExp) or isinstance(
        getattr(node, "op", None), ast.Not
    )
    return f"({ast.unparse(node)})" if is_loose else ast.unparse(node)
