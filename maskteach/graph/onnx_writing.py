"""Nodes as ONNX operators, in doubles, with NaN wherever the kernel gives it.

No operator is trusted to pass NaN on, but for arithmetic. Those that onnxruntime has only for floats are built from others.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from maskteach.graph.nodes import Node, ancestry, input_node
from maskteach.graph.operations import SUMMARIES, Op

OPSET = 17  # old enough for any runtime in use
IR_VERSION = 8  # the one that goes with it
_ARITHMETIC = {Op.ADD: "Add", Op.SUB: "Sub", Op.MUL: "Mul"}
_ARITHMETIC |= {Op.ABS: "Abs", Op.FLOOR: "Floor", Op.SQRT: "Sqrt", Op.EXP: "Exp", Op.SIN: "Sin"}
_COMPARISONS = {Op.LESS: "Less", Op.AT_MOST: "LessOrEqual", Op.EQUAL: "Equal"}


def tensor_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def batch_of(name: str, dtype: Any, shape: Sequence[int | str]) -> onnx.ValueInfoProto:
    """An input or an output with any number of rows."""
    return helper.make_tensor_value_info(name, tensor_type(dtype), ["batch", *shape])


class OnnxWriter:
    """Tensors go by their names. `rows` is an input whose first axis is the batch.

    Until `write` gives it out, a node's tensor may have one row for all, or one column for all.
    """

    def __init__(self, rows: str) -> None:
        self.operators: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._made: dict[Any, str] = {}
        self._tensors: dict[Node, str] = {}
        self._sizes: dict[str, tuple[bool, int]] = {}
        """Whether a tensor has all the rows, and its columns."""
        self._nans: dict[str, str | None] = {}
        """The flags for where a tensor is NaN; None if it never is."""
        self._truths: dict[str, str] = {}
        """The flags for where it is not 0."""
        self._rows = self.add("Shape", rows, start=0, end=1)

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._made:
            name = self._made[key] = f"c{len(self.constants)}"
            self.constants.append(numpy_helper.from_array(array, name))
            self._sizes[name] = False, array.size
        return self._made[key]

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """One operator. An input that is no name is a constant."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        key = operator, *names, repr(attributes)
        if key not in self._made:
            name = self._made[key] = f"t{len(self.operators)}"
            self.operators.append(helper.make_node(operator, names, [name], **attributes))
            sizes = [self._sizes.get(each, (True, 1)) for each in names]
            self._sizes[name] = any(rows for rows, _ in sizes), max(columns for _, columns in sizes)
        return self._made[key]

    def cast(self, tensor: str, dtype: Any) -> str:
        return self.add("Cast", tensor, to=tensor_type(dtype))

    def rename(self, tensor: str, name: str) -> None:
        self.operators.append(helper.make_node("Identity", [tensor], [name]))

    def bind(self, node: Node, tensor: str) -> None:
        """Gives an input node its values: a tensor of any type, with as many in each row as the node is wide."""
        numbers = self.add("Reshape", self.cast(tensor, float), [-1, node.width])
        self._tensors[node] = self._sized(numbers, node.width)

    def write(self, node: Node, dtype: Any = float, shape: Sequence[int] | None = None) -> str:
        """A tensor of the node's values, in the shape (batch, *shape), or else (batch, width)."""
        self._written(node)
        tensor = self.cast(self._whole(node), dtype)
        return tensor if shape is None else self.add("Reshape", tensor, [-1, *shape])

    def entry_by_entry(self, function: Callable[..., Node], *tensors: str) -> str:
        """A function of single numbers, for tensors of doubles in any shapes that broadcast."""
        given = [input_node(("tensor", each), 1) for each in tensors]
        self._tensors.update(zip(given, tensors, strict=True))
        return self._written(function(*given))

    def _written(self, node: Node) -> str:
        for each in ancestry([node]):
            if each not in self._tensors:
                self._tensors[each] = self._translated(each)
        return self._tensors[node]

    def model(
        self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]
    ) -> onnx.ModelProto:
        """With the operators that these outputs need, and no others."""
        needed, kept = {each.name for each in outputs}, []
        for operator in reversed(self.operators):
            if not needed.isdisjoint(operator.output):
                kept.append(operator)
                needed.update(_inputs_of(operator))
        constants = [each for each in self.constants if each.name in needed]
        return helper.make_model(
            helper.make_graph(kept[::-1], "maskteach", inputs, outputs, constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="maskteach",
        )

    def _sized(self, tensor: str, columns: int) -> str:
        self._sizes[tensor] = True, columns
        return tensor

    def _whole(self, node: Node) -> str:
        """With every row and every column."""
        tensor = self._tensors[node]
        if self._sizes[tensor] == (True, node.width):
            return tensor
        shape = self.add("Concat", self._rows, [node.width], axis=0)
        return self._sized(self.add("Expand", tensor, shape), node.width)

    def _translated(self, node: Node) -> str:
        if node.op is Op.INPUT:
            raise KeyError(f"the input {node.data!r} has not been bound")
        if node.op is Op.FAULT:
            return self.constant([[np.nan]])
        if node.op is Op.CONSTANT:
            tensor = self.constant(node.data[None, :1] if node.is_always(node.data[0]) else node.data[None])
            if not np.isnan(node.data).any():
                self._nans[tensor] = None
            return tensor
        first = self._tensors[node.args[0]]
        if node.op is Op.LABEL or (node.op is Op.TAKE and self._sizes[first][1] == 1):
            return first
        if node.op is Op.TAKE:
            return self._sized(self.add("Gather", self._whole(node.args[0]), node.data, axis=1), node.width)
        if node.op is Op.JOIN:
            return self._sized(self.add("Concat", *map(self._whole, node.args), axis=1), node.width)
        if node.op is Op.GATHER:
            return self._sized(self._gather(*node.args), node.width)
        if node.op in SUMMARIES:
            return self._summary(node)
        return self._entry_by_entry(node.op, *(self._tensors[each] for each in node.args))

    def _entry_by_entry(self, op: Op, *args: str) -> str:
        if op in _ARITHMETIC:
            return self.add(_ARITHMETIC[op], *args)
        if op in _COMPARISONS:
            holds, nan = self.add(_COMPARISONS[op], *args), self._any_nan(*args)
            result = self._nan_where(nan, self.cast(holds, float))
            self._truths[result], self._nans[result] = holds, nan
            return result
        if op in (Op.MIN, Op.MAX):
            nan = self._any_nan(*args)
            result = self._nan_where(nan, self.add(op.name.title(), *args))
            self._nans[result] = nan
            return result
        if op is Op.WHERE:
            holds = self._truths.get(args[0]) or self.cast(args[0], bool)
            return self._nan_where(self._any_nan(args[0]), self.add("Where", holds, *args[1:]))
        if op is Op.DIV:
            return self.add("Div", args[0], self._nan_where(self.add("Equal", args[1], 0.0), args[1]))
        if op in (Op.FLOOR_DIV, Op.MOD):
            return self._divmod(*args)[op is Op.MOD]
        if op is Op.ATAN2:
            return self._atan2(*args)
        if op is Op.COS:
            return self._cos(*args)
        assert op is Op.SINGLE, op
        return self.cast(self.cast(args[0], np.float32), float)

    def _any_nan(self, *tensors: str) -> str | None:
        found = [self._nans[each] if each in self._nans else self.add("IsNaN", each) for each in tensors]
        flags = [each for each in dict.fromkeys(found) if each]
        return self.add("Or", *flags) if len(flags) == 2 else next(iter(flags), None)

    def _nan_where(self, flags: str | None, tensor: str) -> str:
        return tensor if flags is None else self.add("Where", flags, np.nan, tensor)

    def _gather(self, values: Node, places: Node) -> str:
        """A place that is not there leads to a NaN after the last value."""
        given = self._whole(places)
        is_there = self.add(
            "And", self.add("GreaterOrEqual", given, 0.0), self.add("Less", given, float(values.width))
        )
        index = self.cast(self.add("Where", is_there, given, float(values.width)), np.int64)
        if values.is_constant:
            return self.add("Gather", np.append(values.data, np.nan), index)
        padded = self.add("Pad", self._whole(values), [0, 0, 0, 1], np.nan)
        return self.add("GatherElements", padded, index, axis=1)

    def _summary(self, node: Node) -> str:
        groups = self.add(
            "Reshape", self._whole(node.args[0]), [-1, node.width, node.args[0].width // node.width]
        )
        if node.op is Op.SUM_OF:  # ReduceSum would add in another order, and so round otherwise
            return self._sized(self.add("Gather", self.add("CumSum", groups, 2), -1, axis=2), node.width)
        nans = self.add("ReduceMax", self.cast(self.add("IsNaN", groups), np.float32), axes=[2], keepdims=0)
        found = self.add("ReduceMin" if node.op is Op.MIN_OF else "ReduceMax", groups, axes=[2], keepdims=0)
        return self._sized(self._nan_where(self.cast(nans, bool), found), node.width)

    def _divmod(self, x: str, y: str) -> tuple[str, str]:
        """Python's, from C's remainder, which has the sign of x."""
        add = self.add
        rest = add("Mod", x, y, fmod=1)
        is_opposed = add(
            "And", self.cast(rest, bool), add("Xor", add("Less", y, 0.0), add("Less", rest, 0.0))
        )
        quotient = add("Sub", add("Div", add("Sub", x, rest), y), self.cast(is_opposed, float))
        below = add("Floor", quotient)
        whole = add("Add", below, self.cast(add("Greater", add("Sub", quotient, below), 0.5), float))
        return whole, add("Where", is_opposed, add("Add", rest, y), rest)

    def _cos(self, x: str) -> str:
        half = self.add("Sin", self.add("Mul", x, 0.5))
        return self.add("Sub", 1.0, self.add("Mul", self.add("Mul", half, half), 2.0))

    def _atan2(self, y: str, x: str) -> str:
        """The angle in the first octant, from a float32's and one step of Newton's method; then its reflections."""
        add = self.add
        rise, run = add("Abs", y), add("Abs", x)
        slope = add("Div", add("Min", rise, run), add("Max", rise, run))
        slope = add("Where", add("Equal", rise, run), self.cast(self.cast(run, bool), float), slope)
        angle = self.cast(add("Atan", self.cast(slope, np.float32)), float)
        sin, cos = add("Sin", angle), self._cos(angle)
        miss = add("Div", add("Sub", add("Mul", slope, cos), sin), add("Add", cos, add("Mul", slope, sin)))
        angle = add("Where", add("Equal", slope, 1.0), np.pi / 4, add("Add", angle, miss))
        angle = add("Where", add("Greater", rise, run), add("Sub", np.pi / 2, angle), angle)
        angle = add("Where", self._has_minus(x), add("Sub", np.pi, angle), angle)
        return self._nan_where(
            self._any_nan(y, x), add("Mul", angle, add("Where", self._has_minus(y), -1.0, 1.0))
        )

    def _has_minus(self, x: str) -> str:
        """It holds for -0.0 too."""
        return self.add("Less", self.add("Add", x, self.add("Div", 1.0, x)), 0.0)


def _inputs_of(operator: onnx.NodeProto) -> Iterator[str]:
    """With those that its branches take from the graph around them."""
    yield from operator.input
    for attribute in operator.attribute:
        for inner in attribute.g.node:
            yield from _inputs_of(inner)
