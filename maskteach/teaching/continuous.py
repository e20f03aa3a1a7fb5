"""Continuous actions: each value from -1 to 1 is mapped into the interval that is allowed now."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from maskteach.errors import MaskError
from maskteach.masks.layout import Array, Layout, bits_of
from maskteach.teaching.compiler.compiled import CompiledLesson


def driven_dimensions(count: int, compiled: CompiledLesson | None, idle: Container[int]) -> list[int]:
    """Those that a continuous action has a value for: not one that does nothing, as a selector without any `may`."""
    if compiled is not None and compiled.links:
        raise compiled.lesson.error(
            ("rules",), "a continuous action is chosen at once, so no rule can have `given`"
        )
    phases = compiled.lesson.phases.values() if compiled else ()
    has_may = any(step.may is not None for phase in phases for step in phase.next.values())
    selector = compiled.selector if compiled else None
    return [each for each in range(count) if (has_may if each == selector else each not in idle)]


@dataclass(frozen=True)
class Allowed:
    """What a batch of envs is allowed now. It takes the place of masks for a continuous policy."""

    ends: Array
    """The lowest and the highest command, in the shape (env, dimension, 2)."""
    masks: Array
    layout: Layout
    driven: list[int]
    exact: slice
    """The dimensions that have no bins. In the others, the nearest allowed choice is taken."""

    def commands(self, actions: Array) -> Array:
        """For actions from -1 to 1, one command for every dimension."""
        unit = np.asarray(actions, float)
        if unit.size != len(self.ends) * len(self.driven) or np.isnan(unit).any():
            raise MaskError(f"the action {actions!s:.80} is not {len(self.driven)} number(s) from -1 to 1")
        shares = np.zeros(self.ends.shape[:2])
        shares[:, self.driven] = (unit.reshape(len(shares), -1).clip(-1, 1) + 1) / 2
        commands: Array = (1 - shares) * self.ends[..., 0] + shares * self.ends[..., 1]
        return commands

    def choices(self, actions: Array) -> Array:
        """Whole numbers, unless some dimension is exact."""
        between: Array = (self.commands(actions) + 1) * (np.array(self.layout.sizes) - 1) / 2
        choices: Array = between.round().astype(np.int64)
        is_allowed = self.masks[np.arange(len(choices))[:, None], choices + np.array(self.layout.offsets)]
        is_allowed[:, self.exact] = True
        for row in np.flatnonzero(~is_allowed.all(1)):
            choices[row] = self.layout.nearest(bits_of(self.masks[row]), between[row].tolist())
        if not between[:, self.exact].size:
            return choices
        between[:, : self.exact.start] = choices[:, : self.exact.start]
        return between
