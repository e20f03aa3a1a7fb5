"""The small subset of Python in which a lesson does arithmetic.

An expression is parsed, and never run as Python. All numbers are floats, and there are no loops, powers or
strings: the cost of an expression is bounded by its length, times the size of the arrays that it reads.
"""

import ast
import re
import warnings
from dataclasses import dataclass
from functools import lru_cache

from maskteach.files.fields import plain_signs
from maskteach.lesson.syntax import FUNCTIONS, Parser, Read, Term

MAX_LENGTH = 1000
RESERVED = {"obs", "info", "true", "false", *FUNCTIONS} - {
    "exp",
    "near",
}  # stored lessons may use those as names
_QUOTES = str.maketrans("\u201c\u201d\u201e\u2018\u2019", '"""\'\'')
_PIECE = re.compile(r"""(?P<key>"[^"]*"|'[^']*')|#.*|(?P<code>[^"'#]+)""")


@dataclass(frozen=True)
class Expression:
    text: str
    term: Term
    names: tuple[str, ...]
    reads: tuple[Read, ...]
    arrays: tuple[str, ...]
    """Those of its names that may stand for arrays."""


@lru_cache(maxsize=4096)
def parse_expression(text: str, per_choice: object = False, is_array: bool = False) -> Expression:
    """Raises ValueError, with the fix, for anything outside the subset. `per_choice` holds inside `only`."""
    tree = syntax_tree(text)
    try:
        parsed = Parser(tree, bool(per_choice), is_array)
    except ValueError as cause:
        raise ValueError(f"in {text!r:.120}: {cause}") from None
    return Expression(text, parsed.term, tuple(parsed.names), tuple(parsed.reads), tuple(parsed.arrays))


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
