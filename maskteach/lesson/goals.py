"""Goals that are conditions, such as `left_down or right_down`, and how far one is from being met."""

import ast
import re

from maskteach.lesson.expressions import parse_expression, syntax_tree

NO_NAME = re.compile(r"[\s<>=(\[]")
FAR = 5
"""A comparison is half missed when its sides lie so many times its bound apart, or so many units."""


def is_condition(key: object) -> bool:
    """Whether a key of `goals` is an expression, and no signal's name."""
    if not (isinstance(key, str) and NO_NAME.search(key.strip())):
        return False
    try:
        parse_expression(key.strip())
    except ValueError:
        return False
    return True


def shortfall(condition: str, wanted: bool) -> str:
    """An expression for how many of its parts are missed. A comparison counts for less as it comes near to holding."""
    return _shortfall(syntax_tree(condition), wanted)


def _shortfall(node: ast.expr, wanted: bool) -> str:
    match node:
        case ast.UnaryOp(ast.Not(), operand):
            return _shortfall(operand, not wanted)
        case ast.BoolOp(op, values):
            parts = [_shortfall(each, wanted) for each in values]
            needs_one = isinstance(op, ast.Or) == wanted
            return f"({len(parts)} * min({', '.join(parts)}))" if needs_one else f"({' + '.join(parts)})"
        case ast.Compare(left, [op, *more], [right, *rest]) if more:
            pair = [ast.Compare(left, [op], [right]), ast.Compare(right, more, rest)]
            return _shortfall(ast.BoolOp(ast.And(), [*pair]), wanted)
        case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() as op], [right]):
            low, high = (left, right) if isinstance(op, ast.Lt | ast.LtE) == wanted else (right, left)
            bounds = (getattr(each, "operand", each) for each in (right, left))
            size = next((each.value for each in bounds if isinstance(each, ast.Constant) and each.value), 1)
            return (
                f"(1 - 1 / (1 + max(({ast.unparse(low)}) - ({ast.unparse(high)}), 0) / ({FAR} * {size!r})))"
            )
    return f"({'not ' * wanted}({ast.unparse(node)})) * 1" if wanted else f"(({ast.unparse(node)}) != 0)"
