"""The teacher of an env whose actions are a Box, without bins."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from maskteach.errors import MaskError
from maskteach.masks.forms import read_bounds
from maskteach.masks.layout import Array
from maskteach.teaching.compiler.compiled import CompiledLesson
from maskteach.teaching.env_teacher import EnvTeacher
from maskteach.teaching.intervals import GAP, Ends, check_intervals, has_gap, hull, narrow
from maskteach.teaching.lesson_masker import LessonMasker
from maskteach.teaching.masker import Masker
from maskteach.teaching.types import Teaching

ROUNDING = 1e-6


class IntervalTeacher(EnvTeacher):
    """Its choices are numbers of bins with a fraction. Its mask is only for show: the bins nearest to each interval."""

    is_exact = True
    bounds: Array | None = None
    """The env's own, in the order and units of its outermost wrapper."""
    _intervals: Sequence[Ends] = ()

    def _bind(self, lesson: Teaching) -> CompiledLesson | None:
        if compiled := super()._bind(lesson):
            check_intervals(compiled)
            if not self.codec.added and any(
                phase.mays for both in compiled.phases.values() for phase in both
            ):
                message = "a continuous value of the env cannot choose a phase; name a new selector first in `actions`"
                raise compiled.lesson.error(("selector",), message)
        return compiled

    def _within(self, bounds: Any, own: Sequence[int]) -> list[int]:
        if self.units is None:
            self.bounds = read_bounds(bounds, np.asarray(self.codec.values))
        else:
            commands = self.units.commands(read_bounds(bounds, self.units.values), len(self.codec.env_sizes))
            self.bounds = self.codec.from_commands(commands)
        self._bits = 0
        return list(own)

    def intervals(self) -> Sequence[Ends]:
        self.bits()
        return self._intervals

    def own_intervals(self) -> list[Ends]:
        return self._joined(self._limits())

    def _joined(self, bits: Sequence[int]) -> list[Ends]:
        """What a mask and the env's bounds allow together."""
        added = self.codec.added
        for dimension in (index for index in range(added, len(bits)) if has_gap(bits[index])):
            raise MaskError(f"the mask of dimension {dimension} {GAP}; allow bins in one row, or use bins")
        allowed = [hull(each, size) for each, size in zip(bits, self.layout.sizes, strict=True)]
        if self.bounds is not None:
            own = self._routed_ends([(0, 0)] * added + self.codec.to_commands(self.bounds).T.tolist())
            for dimension, (start, stop) in enumerate(own, added):
                low, high = allowed[dimension] = (
                    max(allowed[dimension][0], start),
                    min(allowed[dimension][1], stop),
                )
                if low > high + ROUNDING:
                    raise MaskError(f"dimension {dimension} is empty: its mask and the env's bounds clash")
        return allowed

    def _routed_ends(self, intervals: Sequence[Ends]) -> Sequence[Ends]:
        """From the policy's order to the env's, or back, and without a selector that the teacher has added."""
        return self._mirrored(intervals, lambda ends, _: (-ends[1], -ends[0]))[self.codec.added :]

    def restrict_to(self, intervals: Sequence[Ends]) -> None:
        """As if the env allowed these, in the policy's order."""
        own = np.array(self._routed_ends(intervals))
        self.bounds, self._bits = self.codec.from_commands(own.T), 0

    def _mask_by(self, masker: Masker) -> int:
        layout, selector = self.layout, 0
        if isinstance(masker, LessonMasker):
            narrow(masker, allowed := self.own_intervals())
            if (at := masker.compiled.selector) is not None:
                selector = masker.offer()
                for rule in masker.bound.rules:
                    if rule.dimension == at and masker.holds(rule.when):
                        left = selector & rule.bits(masker.values, masker.obs, masker.info)
                        selector = left or masker.clash(at, self._own, [selector] * (at + 1), rule.label)
                if not self.codec.added:  # it is one of the env's values, which then says the phase
                    allowed[at], selector = hull(selector, layout.sizes[at]), 0
        else:
            mask = masker.mask(self._limits())
            allowed = self._joined(
                [layout.options(mask, dimension) for dimension in range(len(layout.sizes))]
            )
        if masker is self.masker:
            self._intervals = allowed
        halves = ((size - 1) / 2 for size in layout.sizes)
        bits = [
            (2 << round((max(low, high) + 1) * half)) - (1 << round((low + 1) * half))
            for (low, high), half in zip(allowed, halves, strict=True)
        ]
        return layout.pack([selector, *bits[1:]] if selector else bits)

    def allows(self, action: Sequence[Any]) -> bool:
        added, rows = self.codec.added, zip(action, self.intervals(), self.layout.sizes, strict=True)
        inside = [
            low - ROUNDING <= 2 * choice / max(size - 1, 1) - 1 <= high + ROUNDING
            for choice, (low, high), size in rows
        ]
        return all(inside[added:]) and (
            not added or bool(self.layout.options(self.bits(), 0) >> int(action[0]) & 1)
        )

    def env_action(self, action: Sequence[Any], strict: bool) -> Array:
        """No rounding takes it out of what is allowed, not even that to the space's type."""
        added, space = self.codec.added, self.codec.env_space
        values = self.codec.from_commands(
            2 * np.array(self.route(action, strict)[added:]) / (self.layout.sizes[-1] - 1) - 1
        )
        ends = self.codec.from_commands(np.array(self._routed_ends(self.intervals())).T)
        outer = np.asarray(self.codec.values)[:, [0, -1]].T if self.bounds is None else self.bounds
        low, high = ends.clip(*outer)
        cast = values.clip(low, high).astype(space.dtype)
        inwards = np.nextafter(cast, np.where(cast > high, -np.inf, np.inf).astype(space.dtype))
        is_better = ((cast < low) | (cast > high)) & (low <= inwards) & (inwards <= high)
        return np.where(is_better, inwards, cast).reshape(space.shape or ())
