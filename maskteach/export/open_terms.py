"""A lesson's expressions as ONNX operators over arrays whose sizes are left open.

Each tensor has four axes: the batch, the choices of an earlier action, the choices, and an array's entries. Any may be 1.
"""

from collections.abc import Callable, Mapping

import numpy as np

from maskteach.export.ports import NoGraph, Port
from maskteach.graph.nodes import Node, equal, floor, truth, where
from maskteach.graph.onnx_writing import OnnxWriter
from maskteach.lesson.arrays import ENTRY, is_slice
from maskteach.lesson.formulas import FUNCTIONS
from maskteach.lesson.syntax import CHOICE, Call, Lookup, Read, Summary, Term

Source = Callable[[Read], tuple[Port, tuple[float, ...]]]
"""The input that holds what is read, and the indices that lead from it to that."""
FAR = 2**62


class OpenTerms:
    """For one action. `names` has a tensor for each name that is no signal, and for `choice`."""

    def __init__(self, writer: OnnxWriter, source: Source, names: Mapping[str, str]) -> None:
        self._writer, self._source, self._names = writer, source, names
        self._known: dict[int, tuple[Term | None, str]] = {}

    def tensor(self, term: Term | None) -> str:
        """Of a resolved term."""
        if id(term) not in self._known:
            self._known[id(term)] = term, self._worked_out(term)
        return self._known[id(term)][1]

    def _worked_out(self, term: Term | None) -> str:
        match term:
            case float() | int():
                return self._writer.constant(np.full((1, 1, 1, 1), term, float))
            case Lookup():
                return self._lookup(term)
            case Summary(function, array):
                return self._summary(function, self.tensor(array))
            case Call(function, arguments) if function in FUNCTIONS:
                return self._writer.entry_by_entry(FUNCTIONS[function], *map(self.tensor, arguments))
            case Call(function, ()) | str(function) if function in self._names:
                return self._names[function]
        raise NoGraph(f"it reads {term if isinstance(term, str) else 'the past'}")

    def _lookup(self, term: Lookup) -> str:
        add, (port, fixed) = self._writer.add, self._source(term.read)
        indices: list[Term] = [*fixed, *term.indices]
        indices += [Call("slice", (None, None, None))] * (len(port.shape) - len(indices))
        place, offsets = self.tensor(0.0), self._writer.constant([0.0])
        for axis, index in enumerate(indices):
            size = self._writer.cast(add("Gather", add("Shape", port.name), axis + 1), float)
            place, offsets = add("Mul", place, size), add("Mul", offsets, size)
            if isinstance(index, Call) and is_slice(index):
                start, stop, step = map(_constant, index.arguments)
                ends = (0, FAR) if (step or 1) > 0 else (-1, -FAR)
                start, stop = (
                    each if each is not None else end for each, end in zip((start, stop), ends, strict=True)
                )
                run = add("Slice", add("Range", 0.0, size, 1.0), [start], [stop], [0], [step or 1])
                offsets = add("Reshape", add("Add", add("Unsqueeze", offsets, [1]), run), [-1])
            else:
                if isinstance(index, Call) and index.function == ENTRY:
                    index = (index.arguments[0] or 0.0) if port.shape[axis] > 1 else 0.0
                place = add("Add", place, self._writer.entry_by_entry(_within, self.tensor(index), size))
        return self._gathered(port, add("Add", place, offsets))

    def _gathered(self, port: Port, places: str) -> str:
        """A place that is NaN gives NaN."""
        add, cast = self._writer.add, self._writer.cast
        values = add("Reshape", cast(port.name, float), [0, -1])
        rows, width = (cast(add("Gather", add("Shape", values), axis), float) for axis in (0, 1))
        starts = add("Reshape", add("Mul", add("Range", 0.0, rows, 1.0), width), [-1, 1, 1, 1])
        is_missing = add("IsNaN", places)
        index = cast(add("Add", add("Where", is_missing, 0.0, places), starts), np.int64)
        return add("Where", is_missing, np.nan, add("Gather", add("Reshape", values, [-1]), index))

    def _summary(self, name: str, array: str) -> str:
        add, cast = self._writer.add, self._writer.cast
        array = self._writer.entry_by_entry(truth, array) if name in ("any", "all") else array
        if name.startswith("arg"):
            found = cast(add("ArgMax" if name == "argmax" else "ArgMin", array, axis=3), float)
        elif name in ("sum", "mean"):
            found = add("ReduceSum", array, [3])
            found = (
                add("Div", found, cast(add("Gather", add("Shape", array), 3), float))
                if name == "mean"
                else found
            )
        else:
            found = add("ReduceMax" if name in ("max", "any") else "ReduceMin", array, axes=[3])
        has_nan = add("ReduceMax", cast(add("IsNaN", array), np.float32), axes=[3])
        return add("Where", cast(has_nan, bool), np.nan, found)


def _within(index: Node, size: Node) -> Node:
    place = where(index < 0.0, index + size, index)
    return where((place >= 0.0) & (place < size) & equal(floor(place), place), place, np.nan)


def _constant(term: Term | None) -> int | None:
    match term:
        case None:
            return None
        case float():
            return int(term)
        case Call("negative", (float(number),)):
            return -int(number)
    raise NoGraph("the end of a slice is computed")


def is_choice(term: Term | None) -> bool:
    """Whether it is `choice`, perhaps less the first one's number."""
    return isinstance(term, Call) and (
        term.function == CHOICE or (term.function in ("-", ENTRY) and is_choice(term.arguments[0]))
    )
