"""The operations that a graph is made of."""

from enum import IntEnum, auto


class Op(IntEnum):
    """Each gives NaN where a value that it goes by is NaN, so a fault reaches whatever depends on it."""

    CONSTANT = auto()
    INPUT = auto()
    LABEL = auto()
    """Its argument, with a note of where that was written."""
    FAULT = auto()
    """NaN, with a note of why."""
    STORE = auto()

    TAKE = auto()
    """The entries at fixed places."""
    GATHER = auto()
    """The entries of its first argument, at the places that the second gives; NaN where there is none."""
    JOIN = auto()
    SUM_OF = auto()
    MIN_OF = auto()
    MAX_OF = auto()
    """These three make one entry of each group of neighbours."""

    WHERE = auto()
    """The second argument where the first is not 0, else the third. The other may be NaN."""
    ADD = auto()
    SUB = auto()
    MUL = auto()
    DIV = auto()
    FLOOR_DIV = auto()
    MOD = auto()
    """These three give NaN for a divisor of 0, and else what Python gives."""
    MIN = auto()
    MAX = auto()
    LESS = auto()
    AT_MOST = auto()
    EQUAL = auto()
    """These three give 1 or 0."""
    ATAN2 = auto()

    ABS = auto()
    FLOOR = auto()
    SQRT = auto()
    EXP = auto()
    SIN = auto()
    COS = auto()
    SINGLE = auto()
    """The nearest float32."""


SUMMARIES = (Op.SUM_OF, Op.MIN_OF, Op.MAX_OF)
