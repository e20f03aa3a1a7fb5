"""Values that stand for a row of floats in each env, and arithmetic on them.

Arithmetic only makes nodes. Equal nodes are one object, and constants are worked out at once.

>>> speed = input_node("speed", 1)
>>> where(constant(2) > 1, speed, 0) is speed
True
"""

from collections.abc import Hashable, Iterable, Sequence
from functools import reduce
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from maskteach.graph.operations import Op

Array = NDArray[Any]
Value: TypeAlias = "Node | float | Array"
_NODES: WeakValueDictionary[Hashable, "Node"] = WeakValueDictionary()


class Node:
    """A width of 1 goes with any other. `&`, `|` and `~` are for flags, which are 1 or 0."""

    __slots__ = ("__weakref__", "args", "data", "op", "width")
    __array_ufunc__ = None  # so that an array on the left leaves the operation to the node

    def __init__(self, op: Op, args: tuple["Node", ...], width: int, data: Any) -> None:
        self.op, self.args, self.width, self.data = op, args, width, data

    @property
    def is_constant(self) -> bool:
        return self.op is Op.CONSTANT

    def is_always(self, number: float) -> bool:
        return (
            self.op is Op.CONSTANT
            and self.data[0] == number
            and (self.width == 1 or (self.data == number).all())
        )

    def __bool__(self) -> bool:
        raise TypeError("a node has no value yet; use where()")

    def __add__(self, other: Value) -> "Node":
        return apply(Op.ADD, self, other)

    def __radd__(self, other: Value) -> "Node":
        return apply(Op.ADD, other, self)

    def __sub__(self, other: Value) -> "Node":
        return apply(Op.SUB, self, other)

    def __rsub__(self, other: Value) -> "Node":
        return apply(Op.SUB, other, self)

    def __mul__(self, other: Value) -> "Node":
        return apply(Op.MUL, self, other)

    __rmul__ = __mul__

    def __truediv__(self, other: Value) -> "Node":
        return apply(Op.DIV, self, other)

    def __rtruediv__(self, other: Value) -> "Node":
        return apply(Op.DIV, other, self)

    def __floordiv__(self, other: Value) -> "Node":
        return apply(Op.FLOOR_DIV, self, other)

    def __mod__(self, other: Value) -> "Node":
        return apply(Op.MOD, self, other)

    def __neg__(self) -> "Node":
        return self * -1.0

    def __abs__(self) -> "Node":
        return apply(Op.ABS, self)

    def __lt__(self, other: Any) -> "Node":
        return apply(Op.LESS, self, other)

    def __le__(self, other: Any) -> "Node":
        return apply(Op.AT_MOST, self, other)

    def __gt__(self, other: Any) -> "Node":
        return apply(Op.LESS, other, self)

    def __ge__(self, other: Any) -> "Node":
        return apply(Op.AT_MOST, other, self)

    def __and__(self, other: Value) -> "Node":
        return self * other

    def __or__(self, other: Value) -> "Node":
        return maximum(self, other)

    def __invert__(self) -> "Node":
        return 1.0 - self

    def __getitem__(self, index: int | slice | Sequence[int] | Array) -> "Node":
        places = np.array(
            range(self.width)[index] if isinstance(index, int | slice) else index, np.int64, ndmin=1
        )
        if self.op is Op.CONSTANT:
            return constant(self.data[places])
        if len(places) == self.width and (places == np.arange(self.width)).all():
            return self
        if self.op is Op.TAKE:
            return self.args[0][self.data[places]]
        return _node(Op.TAKE, (self,), len(places), places, places.tobytes())


def _node(op: Op, args: tuple[Node, ...], width: int, data: Any = None, mark: Hashable = None) -> Node:
    key = op, args, width, data if mark is None else mark
    node = _NODES.get(key)
    if node is None:
        node = _NODES[key] = Node(op, args, width, data)
    return node


def constant(value: "Value | Sequence[float]") -> Node:
    if isinstance(value, Node):
        return value
    numbers = np.array(value, float).ravel()
    return _node(Op.CONSTANT, (), len(numbers), numbers, numbers.tobytes())


def input_node(name: Hashable, width: int) -> Node:
    return _node(Op.INPUT, (), width, name)


def label(note: Hashable, value: Node) -> Node:
    """The same value. A NaN in it can be traced to this note."""
    return value if value.is_constant else _node(Op.LABEL, (value,), value.width, note)


def fault(note: Hashable, about: Value = 0.0) -> Node:
    """NaN. Whoever traces it gets the note, and the value that it is about."""
    node = constant(about)
    return _node(Op.FAULT, (node,), node.width, note)


def widened(value: Value, width: int) -> Node:
    node = constant(value)
    if node.width not in (1, width):
        raise ValueError(f"{node.width} values cannot go with {width}")
    return node if node.width == width else node[np.zeros(width, int)]


def apply(op: Op, *values: Value) -> Node:
    """An operation that goes entry by entry."""
    args = tuple(map(constant, values))
    width = max(each.width for each in args)
    args = tuple(each if each.width == width else widened(each, width) for each in args)
    if all(each.op is Op.CONSTANT for each in args):
        from maskteach.graph import kernel  # numba takes a while to load

        registers = np.concatenate([each.data for each in (*args, args[0], args[0], args[0])])
        to, *places = (np.uint64(at * width) for at in (3, 0, 1, 2))
        kernel.apply(int(op), registers, to, *places, np.uint64(width))
        result = registers[3 * width : 4 * width]
        if not np.isnan(result).any():  # else it stays, so that it can be traced
            return constant(result)
    if op in (Op.ADD, Op.SUB, Op.MUL):
        neutral = float(op is Op.MUL)
        if args[1].is_always(neutral):
            return args[0]
        if op is not Op.SUB and args[0].is_always(neutral):
            return args[1]
    return _node(op, args, width)


def where(test: Value, yes: Value, no: Value) -> Node:
    test, yes, no = map(constant, (test, yes, no))
    if test.is_constant and test.data.all() == test.data.any():
        return widened(yes if test.data[0] else no, max(test.width, yes.width, no.width))
    return apply(Op.WHERE, test, yes, no)


def select(index: Node, options: Sequence[Value]) -> Node:
    """The option with that number, which must be one of theirs."""
    nodes = [constant(each) for each in options]
    if all(each is nodes[0] for each in nodes):
        return nodes[0]
    if all(each.is_constant and each.width == 1 for each in nodes):
        return gather(join(nodes), index)
    chosen = nodes[0]
    for number, node in enumerate(nodes[1:], 1):
        chosen = chosen if node is nodes[0] else where(equal(index, number), node, chosen)
    return chosen


def gather(values: Value, places: Node) -> Node:
    node = constant(values)
    if places.is_constant and ((places.data >= 0) & (places.data < node.width)).all():
        return node[places.data]
    return _node(Op.GATHER, (node, places), places.width)


def join(values: Iterable[Value]) -> Node:
    parts = tuple(map(constant, values))
    if len(parts) == 1:
        return parts[0]
    if all(each.is_constant for each in parts):
        return constant(np.concatenate([each.data for each in parts]))
    return _node(Op.JOIN, parts, sum(each.width for each in parts))


def summary(op: Op, values: Node, width: int = 1) -> Node:
    """The sum, least or greatest of each of `width` groups of neighbours."""
    if values.width == width:
        return values
    if values.is_constant:
        how: Any = {Op.SUM_OF: np.sum, Op.MIN_OF: np.min, Op.MAX_OF: np.max}[op]
        return constant(how(values.data.reshape(width, -1), 1))
    return _node(op, (values,), width)


def least(values: Node) -> Node:
    return summary(Op.MIN_OF, values)


def greatest(values: Node) -> Node:
    return summary(Op.MAX_OF, values)


def total(values: Iterable[Value]) -> Node:
    return reduce(lambda first, second: first + second, values, constant(0.0))


def minimum(first: Value, second: Value) -> Node:
    return apply(Op.MIN, first, second)


def maximum(first: Value, second: Value) -> Node:
    return apply(Op.MAX, first, second)


def clip(value: Value, low: Value, high: Value) -> Node:
    return maximum(minimum(value, high), low)


def equal(first: Value, second: Value) -> Node:
    return apply(Op.EQUAL, first, second)


def floor(value: Value) -> Node:
    return apply(Op.FLOOR, value)


def truth(value: Node) -> Node:
    """1 where it is not 0."""
    inner = value.args[0] if value.op is Op.LABEL else value
    return value if inner.op in (Op.LESS, Op.AT_MOST, Op.EQUAL) else where(value, 1.0, 0.0)


def ancestry(nodes: Iterable[Node]) -> list[Node]:
    """These and all that they depend on, each after its arguments."""
    found: dict[Node, None] = {}
    waiting = [(node, False) for node in reversed(list(nodes))]
    while waiting:
        node, is_ready = waiting.pop()
        if is_ready:
            found[node] = None
        elif node not in found:
            waiting.append((node, True))
            waiting += [(each, False) for each in reversed(node.args)]
    return list(found)
