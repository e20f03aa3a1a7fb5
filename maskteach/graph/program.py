"""Running a graph on a table that has a row for each env."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np

from maskteach.graph.nodes import Array, Node, ancestry, widened
from maskteach.graph.operations import SUMMARIES, Op

REGISTERS = 2**16
"""How many floats a program works on at a time, unless one env needs more. They should fit in the processor's cache."""
MOST_AT_ONCE = 64


class Columns(dict[Hashable, slice]):
    """Where each named value stands in a row of a table."""

    width = 0

    def add(self, name: Hashable, width: int) -> slice:
        if name not in self:
            self[name] = slice(self.width, self.width + width)
            self.width += width
        return self[name]


class Program:
    """It reads each input from the columns of that name, and writes each node at the column that it is paired with."""

    def __init__(
        self, columns: Columns, stores: Sequence[tuple[int, Node]], guard: Node | None = None
    ) -> None:
        from maskteach.graph import kernel  # numba takes a while to load

        self._run, self.nodes = kernel.run, [node for _, node in stores]
        order = ancestry(self.nodes)
        order.sort(key=lambda node: node.op not in (Op.CONSTANT, Op.FAULT))
        self._constants = sum(node.op in (Op.CONSTANT, Op.FAULT) for node in order)
        places, size = _registers(order, self.nodes)
        lines: list[tuple[int, ...]] = []
        numbers, count = [np.zeros(0)], 0
        for node in order:
            to, (a, b, c, *_) = places[node], [*(places[each] for each in node.args), 0, 0, 0]
            if node.op in (Op.CONSTANT, Op.FAULT, Op.TAKE):
                numbers.append(np.full(node.width, np.nan) if node.op is Op.FAULT else node.data)
                is_take = node.op is Op.TAKE
                lines.append(
                    (Op.TAKE, node.width, to, a, count, 0)
                    if is_take
                    else (Op.CONSTANT, node.width, to, count, 0, 0)
                )
                count += node.width
            elif node.op is Op.INPUT:
                lines.append((node.op, node.width, to, columns[node.data].start, 0, 0))
            elif node.op is Op.JOIN:
                starts = accumulate((each.width for each in node.args), initial=to)
                lines += [
                    (node.op, each.width, at, places[each], 0, 0)
                    for each, at in zip(node.args, starts, strict=False)
                ]
            elif node.op is Op.GATHER:
                lines.append((node.op, node.width, to, a, b, node.args[0].width))
            elif node.op in SUMMARIES:
                lines.append((node.op, node.width, to, a, node.args[0].width // node.width, 0))
            elif node.op is not Op.LABEL:
                lines.append((node.op, node.width, to, a, b if len(node.args) > 1 else a, c))
        for start, node in stores:
            is_guarded = guard is not None and start > 0
            lines.append(
                (
                    Op.STORE,
                    node.width,
                    start,
                    places[node],
                    places[guard] if guard is not None else 0,
                    is_guarded,
                )
            )
        self._tape, self._numbers = np.array(lines, np.uint64).reshape(-1, 6), np.concatenate(numbers)
        self._most = min(max(REGISTERS // max(size, 1), 1), MOST_AT_ONCE)
        self._registers = np.zeros(size * self._most + 1)
        self._width, self._result_width = columns.width, sum(node.width for node in self.nodes)

    @classmethod
    def updating(cls, columns: Columns, outputs: Mapping[Hashable, Node]) -> "Program":
        """One that writes into the table. All that it reads is read before anything is written.

        The table's first column is `ok`. In a row where that comes to NaN, nothing else is written.
        """
        stores = [
            (columns[name].start, widened(node, columns[name].stop - columns[name].start))
            for name, node in outputs.items()
        ]
        return cls(columns, stores, outputs["ok"])

    @classmethod
    def reading(cls, columns: Columns, nodes: Sequence[Node]) -> "Program":
        starts = accumulate((node.width for node in nodes), initial=0)
        return cls(columns, list(zip(starts, nodes, strict=False)))

    def update(self, table: Array, rows: Array) -> bool:
        """Says whether the table's first column is now 1 in all these rows."""
        return self._call(table, rows, table, rows)

    def read(self, table: Array, rows: Array) -> Array:
        """The nodes' values side by side, in the shape (rows, the sum of their widths)."""
        result = np.empty((len(rows), self._result_width))
        if result.size:
            self._call(table, rows, result, np.arange(len(rows)))
        return result

    def values(self, table: Array, row: int) -> dict[Node, Array]:
        """Each node's value in one row."""
        [found] = self.read(table, np.array([row]))
        ends = pairwise(accumulate((node.width for node in self.nodes), initial=0))
        return {node: found[start:stop] for node, (start, stop) in zip(self.nodes, ends, strict=True)}

    def _call(self, table: Array, rows: Array, result: Array, at: Array) -> bool:
        if table.shape[1] < self._width:  # the kernel checks no index
            raise ValueError("the table lacks columns")
        is_sound: bool = self._run(
            self._tape, self._constants, self._numbers, self._registers, self._most, table, rows, result, at
        )
        return is_sound


def _registers(order: Sequence[Node], kept: Sequence[Node]) -> tuple[dict[Node, int], int]:
    """Where each value stands, and the room for them all. A place is used again once its value is no longer needed."""
    owners: dict[Node, Node] = {}
    last_use: dict[Node, Node | None] = {}
    for node in order:
        owners[node] = owners[node.args[0]] if node.op is Op.LABEL else node
        if node.op not in (Op.LABEL, Op.FAULT):
            last_use.update((owners[each], node) for each in node.args)
    last_use.update((owners[node], None) for node in kept)
    places: dict[Node, int] = {}
    free: dict[int, list[int]] = defaultdict(list)
    size = 0
    for node in order:
        if node.op is Op.LABEL:
            places[node] = places[node.args[0]]
            continue
        if free[node.width]:
            places[node] = free[node.width].pop()
        else:
            places[node], size = size, size + node.width
        for each in () if node.op is Op.FAULT else {owners[arg]: None for arg in node.args}:
            if last_use[each] is node and each.op not in (Op.CONSTANT, Op.FAULT):
                free[each.width].append(places[each])
    return places, size
