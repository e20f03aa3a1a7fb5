"""Following a NaN back to where it arose."""

from typing import Any, NamedTuple

import numpy as np

from maskteach.graph.nodes import Array, Node, ancestry
from maskteach.graph.operations import SUMMARIES, Op
from maskteach.graph.program import Columns, Program


class Origin(NamedTuple):
    node: Node
    """The first that is NaN: an input, a fault, or an operation on numbers."""
    about: float
    """The value of its first argument."""
    note: Any
    """That of the innermost label on the way; None if there was none."""
    entry: int
    """Which entry of the labelled value it is."""


def origin_of_nan(node: Node, columns: Columns, table: Array, row: int) -> Origin:
    values = Program.reading(columns, ancestry([node])).values(table, row)
    at, note, entry = int(np.isnan(values[node]).argmax()), None, 0
    while True:
        if node.op is Op.LABEL:
            note, entry = node.data, at
        causes = [(arg, place) for arg, place in _sources(node, at, values) if np.isnan(values[arg][place])]
        if not causes:
            return Origin(node, float(values[node.args[0]][at]) if node.op is Op.FAULT else 0.0, note, entry)
        node, at = causes[0]


def _sources(node: Node, at: int, values: dict[Node, Array]) -> list[tuple[Node, int]]:
    """The entries that one entry of a node has gone by."""
    if node.op in (Op.CONSTANT, Op.INPUT, Op.FAULT):
        return []
    first = node.args[0]
    if node.op is Op.TAKE:
        return [(first, int(node.data[at]))]
    if node.op is Op.GATHER:
        place = values[node.args[1]][at]
        return [(first, int(place))] if 0 <= place < first.width else [(node.args[1], at)]
    if node.op is Op.JOIN:
        for part in node.args:
            if at < part.width:
                return [(part, at)]
            at -= part.width
    if node.op in SUMMARIES:
        group = first.width // node.width
        return [(first, at * group + int(np.isnan(values[first][at * group : (at + 1) * group]).argmax()))]
    if node.op is Op.WHERE:
        return [(first, at), (node.args[1 if values[first][at] else 2], at)]
    return [(each, at) for each in node.args]
