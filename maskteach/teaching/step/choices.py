"""What a lesson says of each choice: its `features`, and how much it is preferred."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from maskteach.files.document import Key
from maskteach.graph.nodes import Node, Value, join, least, where
from maskteach.masks.choices import ChoiceKey
from maskteach.teaching.step.bound import BoundLesson
from maskteach.teaching.step.moment import Moment, Scope


class Table(NamedTuple):
    """One part of the policy's observation."""

    key: ChoiceKey
    columns: dict[Key, float | str]
    parent: int | None
    """The earlier dimension whose choice it reads, if any."""
    shape: tuple[int, ...]
    """That dimension's choices, if there is one; its own; and the columns."""


def tables(bound: BoundLesson) -> Iterator[Table]:
    lesson, names = bound.lesson, bound.names[0]
    given: list[tuple[str, str, dict[Key, float | str]]] = [
        ("features", name, {("features", name, each): text for each, text in row.items()})
        for name, row in lesson.features.items()
    ]
    given += [("prefer", name, {("prefer", name): text}) for name, text in lesson.prefer.items()]
    for kind, name, columns in given:
        dimension = names.dimensions[name]
        parent = next((at for text in columns.values() for at in names.earlier_read(text)), None)
        rows = () if parent is None else (bound.sizes[parent],)
        yield Table(
            ChoiceKey(kind, dimension), columns, parent, (*rows, bound.sizes[dimension], len(columns))
        )


def _columns(moment: Moment, table: Table) -> list[Node]:
    """Each has the choices of the parent's first choice, then those of its second, and so on."""
    bound, choices = moment.bound, moment.bound.choices[table.key.dimension]

    def column(scope: Scope, key: Key, text: float | str) -> Node:
        if table.parent is None:
            return scope.number(key, text, None, choices)
        rows = (scope.names.after(table.parent, each) for each in bound.choices[table.parent])
        return join(scope.number(key, text, names, choices) for names in rows)

    return [moment.each(lambda scope: column(scope, key, text)) for key, text in table.columns.items()]  # noqa: B023


def entries(moment: Moment, table: Table) -> Node:
    """In the order of its shape. Those of a forbidden choice may be NaN."""
    columns = _columns(moment, table)
    return join(columns)[np.arange(len(columns) * columns[0].width).reshape(len(columns), -1).T.ravel()]


def soundness(moment: Moment, flags: Node) -> list[Value]:
    """For each column, 1; or NaN unless it is finite for every allowed choice."""
    layout, found = moment.bound.layout, list[Value]()
    for table in tables(moment.bound):
        at = table.key.dimension
        allowed = flags[layout.offsets[at] : layout.offsets[at] + layout.sizes[at]]
        if table.parent is not None:
            start, size = layout.table_offsets[layout.links.index((table.parent, at))], table.shape[0]
            rows = flags[layout.offsets[table.parent] + np.arange(size).repeat(layout.sizes[at])]
            allowed = flags[start : start + rows.width] & rows
        found += [least(where(allowed, 1.0 + 0.0 * column, 1.0)) for column in _columns(moment, table)]
    return found
