"""Continuous actions: each value from -1 to 1 is mapped into the interval that is allowed now."""

from copy import copy

import numpy as np

from maskteach.errors import MaskError
from maskteach.masks.layout import Array
from maskteach.teaching.table import Table
from maskteach.teaching.types import Rows


class Allowed:
    """What some envs are allowed now. It takes the place of masks for a continuous policy."""

    def __init__(self, table: Table, rows: Rows) -> None:
        self.ends = table.get("ends", rows).reshape(len(rows), -1, 2).copy()
        """The lowest and the highest command, in the shape (envs, dimensions, 2)."""
        self.driven = list(table.compiled.driven)
        """The dimensions that a continuous action has a value for."""
        self._table, self._row, self._state = table, rows[0], table.array[rows]

    def repeated(self, count: int) -> "Allowed":
        """For so many draws in each env."""
        many = copy(self)
        many.ends, many._state = self.ends.repeat(count, 0), self._state.repeat(count, 0)
        return many

    def _chosen(self, actions: Array) -> list[Array]:
        unit, table = np.asarray(actions, float), self._table
        if unit.size != len(self.ends) * len(self.driven) or np.isnan(unit).any():
            raise MaskError(f"the action {actions!s:.80} is not {len(self.driven)} number(s) from -1 to 1")
        self._state[:, table.columns["unit"]] = unit.reshape(len(self.ends), -1)
        program = table.reader(
            "choose", self._row, lambda now: [*table.compiled.choose(now.values, now.shapes).values.values()]
        )
        return np.hsplit(program.read(self._state, np.arange(len(self.ends))), 2)

    def commands(self, actions: Array) -> Array:
        """For actions in the shape (envs, driven), the commands in the shape (envs, dimensions)."""
        return self._chosen(actions)[0]

    def choices(self, actions: Array) -> Array:
        """The same as choices: the nearest allowed, or for a Box, numbers of bins with a fraction."""
        choices = self._chosen(actions)[1]
        return choices if self._table.bound.setting.is_exact else choices.astype(np.int64)
