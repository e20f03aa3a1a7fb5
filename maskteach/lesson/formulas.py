"""A lesson's expressions as nodes of a graph.

What would be an error for one number is NaN here, so that `and`, `or` and `if` can pass over it as Python would.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import NamedTuple, Protocol

import numpy as np

from maskteach.graph.nodes import (
    Node,
    Value,
    apply,
    clip,
    constant,
    equal,
    fault,
    floor,
    gather,
    maximum,
    minimum,
    summary,
    total,
    truth,
    where,
    widened,
)
from maskteach.graph.operations import Op
from maskteach.lesson.arrays import ENTRY, Resolver
from maskteach.lesson.syntax import CHOICE, Broken, Call, Lookup, Read, Summary, Term

MOST_ENTRIES = 2**24
"""Of an array that is summed up, times the choices that it is summed up for."""
OUT_OF_RANGE = "an index is out of range ({:g}); guard it, as in i < 5 and obs[i] > 0"
NOT_WHOLE = "the index {:g} is no whole number; divide with //, not /"


class Context(Protocol):
    """What an expression can read."""

    def name(self, name: str) -> Node: ...

    def definition(self, name: str) -> Term | None:
        """That of a signal which is written out wherever it is read."""

    def ages(self, name: str) -> tuple[int, Node]:
        """For `since(ACTION)`, the number of its first choice, and the decisions since each was made."""

    def read(self, read: Read) -> tuple[Node, tuple[int, ...]]:
        """Its entries in a row, and its shape."""


def _near(value: Node, target: Node, width: Node) -> Node:
    """1 on the target, and 0.37 when `width` off it."""
    miss = (value - target) / width
    return apply(Op.EXP, -miss * miss)


FUNCTIONS: dict[str, Callable[..., Node]] = {
    "+": partial(apply, Op.ADD),
    "-": partial(apply, Op.SUB),
    "*": partial(apply, Op.MUL),
    "/": partial(apply, Op.DIV),
    "//": partial(apply, Op.FLOOR_DIV),
    "%": partial(apply, Op.MOD),
    "negative": lambda x: -x,
    "==": equal,
    "!=": lambda x, y: ~equal(x, y),
    "<": lambda x, y: x < y,
    "<=": lambda x, y: x <= y,
    ">": lambda x, y: x > y,
    ">=": lambda x, y: x >= y,
    "and": lambda x, y: where(x, y, 0.0),
    "or": lambda x, y: where(x, x, y),
    "not": lambda x: equal(x, 0.0),
    "if": where,
    "min": lambda *values: reduce(minimum, values),
    "max": lambda *values: reduce(maximum, values),
    "clip": lambda x, low, high: where(x < low, clip(x, low, high), minimum(x, high)),
    "sign": lambda x: (x > 0.0) - (x < 0.0),
    "degrees": lambda x: x * (180 / math.pi),
    "radians": lambda x: x * (math.pi / 180),
    "near": _near,
    **{name: partial(apply, Op[name.upper()]) for name in ("abs", "sin", "cos", "atan2", "sqrt", "exp")},
}
# name: (its operation, what an entry that is not there counts as)
_SUMMARIES = {
    "sum": (Op.SUM_OF, 0.0),
    "min": (Op.MIN_OF, math.inf),
    "max": (Op.MAX_OF, -math.inf),
    "any": (Op.MAX_OF, 0.0),
    "all": (Op.MIN_OF, 1.0),
    "mean": (Op.SUM_OF, 0.0),
    "argmax": (Op.MAX_OF, -math.inf),
    "argmin": (Op.MIN_OF, math.inf),
}


class _Grid(NamedTuple):
    """A value for each choice and each entry of an array, choice after choice. Either number may be 1."""

    node: Node
    entries: int = 1
    length: Node | None = None
    """How many of the entries are there, which a slice with computed ends makes a node. None for a number."""

    @property
    def choices(self) -> int:
        return self.node.width // self.entries

    def spread(self, choices: int, entries: int) -> Node:
        if self.node.width == 1 or (self.choices, self.entries) == (choices, entries):
            return self.node
        rows, columns = np.arange(choices) % self.choices, np.arange(entries) % self.entries
        return self.node[(rows[:, None] * self.entries + columns).ravel()]


def formula(term: Term, context: Context, choices: Sequence[float] = ()) -> Node:
    """Its value; inside `only`, one for each of these choices."""
    resolver = Resolver(context.definition, lambda read: len(context.read(read)[1]))
    term = resolver.for_each_choice(term, float(choices[0])) if choices else resolver.resolved(term)
    grid = _Evaluator(context, choices).grid(term)
    node = grid.node
    if resolver.rank(term):
        node = fault(f"it holds {grid.entries} value(s); pick one with [ ], or take their sum")
    return widened(node, len(choices)) if choices else node


def is_number(term: Term, context: Context) -> bool:
    """Whether it is no array."""
    resolver = Resolver(context.definition, lambda read: len(context.read(read)[1]))
    return not resolver.rank(resolver.resolved(term))


class _Evaluator:
    def __init__(self, context: Context, choices: Sequence[float]) -> None:
        self._context, self._choices = context, choices
        self._known: dict[int, _Grid] = {}
        """By a term's id. The middle of a chain of comparisons stands in two of them."""

    def grid(self, term: Term | None) -> _Grid:
        if id(term) not in self._known:
            self._known[id(term)] = self._worked_out(term)
        return self._known[id(term)]

    def _worked_out(self, term: Term | None) -> _Grid:
        if isinstance(term, Lookup):
            return self._lookup(term)
        if isinstance(term, Broken):
            return _Grid(fault(term.words))
        if isinstance(term, Summary):
            return _Grid(_summary(term.function, self.grid(term.array)))
        if not isinstance(term, Call):
            return _Grid(
                self._context.name(term)
                if isinstance(term, str)
                else constant(term if isinstance(term, float) else 0.0)
            )
        if term.function == CHOICE:
            return _Grid(constant(self._choices))
        if term.function == "since":
            start, ages = self._context.ages(str(term.arguments[0]))
            choice = self.grid(term.arguments[1]).node
            missing = f"there is no choice {{:g}}; use {start} to {start + ages.width - 1}"
            return _Grid(gather(ages, _place(choice, choice - start, ages.width, missing)))
        return _together(FUNCTIONS[term.function], [self.grid(each) for each in term.arguments])

    def _lookup(self, term: Lookup) -> _Grid:
        values, shape = self._context.read(term.read)
        if values.op is Op.FAULT or term.read.kind != "array":
            return _Grid(values)
        if len(term.indices) > len(shape):
            return _Grid(fault("there is a [ ] too many"))
        if not term.is_summed and len(term.indices) < len(shape):
            count = math.prod(shape[len(term.indices) :])
            return _Grid(
                fault(f"it holds {count} value(s) for each choice; pick one with [ ], or take their sum")
            )
        starts, runs = [_Grid(constant(0.0))], []
        for axis, size in enumerate(shape):
            index = term.indices[axis] if axis < len(term.indices) else Call("slice", (None, None, None))
            stride = math.prod(shape[axis + 1 :])
            if isinstance(index, Call) and index.function == "slice":
                start, step, length = _slice(
                    size, *(each if each is None else self.grid(each).node for each in index.arguments)
                )
                starts.append(_Grid(start * stride))
                runs.append((step * stride, length, int(length.data[0]) if length.is_constant else size))
            else:
                if isinstance(index, Call) and index.function == ENTRY:
                    if size not in (1, len(self._choices)):
                        return _Grid(
                            fault(
                                f"{term.read} holds {size} values for {len(self._choices)} choices; pick one with [ ], or take their sum"
                            )
                        )
                    index = (index.arguments[0] or 0.0) if size > 1 else 0.0
                grid = self.grid(index)
                place = _place(
                    grid.node, where(grid.node < 0.0, grid.node + size, grid.node), size, OUT_OF_RANGE
                )
                starts.append(grid._replace(node=place * stride))
        picked = _together(lambda *parts: total(parts), starts)
        if not runs:
            return picked._replace(node=gather(values, picked.node))
        if picked.entries > 1:
            return _Grid(fault("an array of indices must pick single numbers; give an index for each axis"))
        first = picked.node
        entries = max(math.prod(most for _, _, most in runs), 1)
        if entries * max(len(self._choices), 1) > MOST_ENTRIES:
            return _Grid(
                fault(
                    f"{entries:,} values are more than the limit of {MOST_ENTRIES:,}, for all choices together"
                )
            )
        left, offsets, there = constant(np.arange(entries)), constant(np.zeros(entries)), constant(1.0)
        for step, length, _ in reversed(runs):
            offsets, left = offsets + left % maximum(length, 1.0) * step, left // maximum(length, 1.0)
            there = there * length
        places = _Grid(first).spread(first.width, entries) + _Grid(offsets, entries).spread(
            first.width, entries
        )
        return _Grid(gather(values, places), entries, there)


def _whole(index: Node, value: Value) -> Node:
    return where(equal(floor(index), index), value, fault(NOT_WHOLE, index))


def _place(index: Node, place: Node, size: int, missing: str) -> Node:
    """The place that an index stands for, if there is one."""
    return _whole(index, where((place >= 0.0) & (place < size), place, fault(missing, index)))


def _slice(size: int, start: Node | None, stop: Node | None, step: Node | None) -> tuple[Node, Node, Node]:
    """Its first place, its step and its length, as Python has them."""
    step = constant(1.0) if step is None else _whole(step, step)
    is_back = step < 0.0
    low, high = -is_back, size - is_back

    def end(given: Node | None, default: Node) -> Node:
        return (
            default
            if given is None
            else _whole(given, clip(where(given < 0.0, given + size, given), low, high))
        )

    first, after = end(start, where(is_back, high, low)), end(stop, where(is_back, low, high))
    return first, step, maximum(-((first - after) // step), 0.0)


def _together(function: Callable[..., Node], grids: Sequence[_Grid]) -> _Grid:
    """Arrays go entry by entry, and must have as many."""
    arrays = [each for each in grids if each.length is not None and not each.length.is_always(1)]
    choices, entries = max(each.choices for each in grids), min((each.entries for each in arrays), default=1)
    result = widened(function(*(each.spread(choices, entries) for each in grids)), choices * entries)
    counts = [each.length for each in arrays if each.length is not None]
    for other in counts[1:]:
        unequal = fault("the shapes of its arrays differ; one has {:g} values", other)
        counts[0] = counts[0] if other is counts[0] else where(equal(other, counts[0]), counts[0], unequal)
    return _Grid(result, entries, counts[0] if counts else None)


def _summary(name: str, grid: _Grid) -> Node:
    op, absent = _SUMMARIES[name]
    values = truth(grid.node) if name in ("any", "all") else grid.node
    if grid.length is None:
        return 0.0 * values if name.startswith("arg") else values
    is_there = _Grid(constant(np.arange(grid.entries)) < grid.length, grid.entries).spread(
        grid.choices, grid.entries
    )
    result = summary(op, where(is_there, values, absent), grid.choices)
    if name.startswith("arg"):
        is_best = is_there & equal(
            where(is_there, values, absent), _Grid(result).spread(grid.choices, grid.entries)
        )
        places = _Grid(constant(np.arange(grid.entries)), grid.entries).spread(grid.choices, grid.entries)
        result = summary(Op.MIN_OF, where(is_best, places, math.inf), grid.choices)
    if name in ("sum", "any", "all"):
        return result
    result = result / grid.length if name == "mean" else result
    return where(grid.length, result, fault(f"an empty array has no {name}"))
