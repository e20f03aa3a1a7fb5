"""Where each choice of each action dimension stands in a flat mask.

Where one env's mask is read or explained it is an int with one bit per choice, lowest bit first: intersecting two
then costs one operation, and a batch becomes an array in one call.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Link = tuple[int, int]


@dataclass(frozen=True)
class Layout:
    """The sizes of the action dimensions, and which depend on which.

    A mask holds one flag per choice, dimension after dimension. Each link `(parent, child)` adds a
    table after those: a row of the child's flags for every choice of the parent.
    """

    sizes: tuple[int, ...]
    links: tuple[Link, ...] = ()

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        return (0, *accumulate(self.sizes[:-1]))

    @cached_property
    def everything(self) -> tuple[int, ...]:
        """For each dimension, the bits that allow all its choices."""
        return tuple((1 << size) - 1 for size in self.sizes)

    @cached_property
    def flat_width(self) -> int:
        return sum(self.sizes)

    @cached_property
    def table_offsets(self) -> tuple[int, ...]:
        """Where each link's table starts, and then where the mask ends."""
        return tuple(
            accumulate((self.sizes[p] * self.sizes[c] for p, c in self.links), initial=self.flat_width)
        )

    @property
    def width(self) -> int:
        return self.table_offsets[-1]

    @cached_property
    def first_choices(self) -> Array:
        """The mask that allows the first choice of each dimension alone."""
        tables = [[1] * self.sizes[parent] for parent, _ in self.links]
        mask: Array = self.to_array([self.pack([1] * len(self.sizes), tables)])[0]
        return mask

    def pack(self, allowed: Sequence[int], tables: Sequence[Sequence[int]] = ()) -> int:
        """One mask from the bits of each dimension, and of each row of each table."""
        bits = 0
        for dimension, offset in enumerate(self.offsets):
            bits |= allowed[dimension] << offset
        for link, rows in enumerate(tables):
            size = self.sizes[self.links[link][1]]
            for choice, row in enumerate(rows):
                bits |= row << (self.table_offsets[link] + choice * size)
        return bits

    def to_array(self, masks: Sequence[int]) -> Array:
        """Packed masks as a bool array of shape (len(masks), width)."""
        length = (self.width + 7) // 8
        data = np.frombuffer(b"".join([mask.to_bytes(length, "little") for mask in masks]), np.uint8)
        return np.unpackbits(data.reshape(-1, length), axis=1, count=self.width, bitorder="little").view(bool)

    def options(self, mask: int, dimension: int, earlier: Sequence[int] = ()) -> int:
        """The bits of one dimension, given the choices made in the dimensions before it."""
        start = self.offsets[dimension]
        for (parent, child), table in zip(self.links, self.table_offsets, strict=False):
            if child == dimension and parent < len(earlier):
                start = table + earlier[parent] * self.sizes[child]
        return mask >> start & self.everything[dimension]

    def allows(self, mask: int, action: Sequence[int]) -> bool:
        for dimension, choice in enumerate(action):
            if not (0 <= choice < self.sizes[dimension] and mask >> (self.offsets[dimension] + choice) & 1):
                return False
        return not self.links or all(self.options(mask, c, action) >> action[c] & 1 for _, c in self.links)

    def nearest(self, mask: int, action: Sequence[float]) -> list[int]:
        """The action, with each forbidden choice replaced by the nearest allowed one; of two, by the lower."""
        allowed: list[int] = []
        for dimension, choice in enumerate(action):
            choices = choices_in(self.options(mask, dimension, allowed))
            allowed.append(min((abs(each - choice), each) for each in choices)[1])
        return allowed

    def sample(self, mask: int, rng: np.random.Generator) -> list[int]:
        """An allowed action, each choice drawn uniformly."""
        action: list[int] = []
        for dimension in range(len(self.sizes)):
            choices = choices_in(self.options(mask, dimension, action))
            action.append(choices[rng.integers(len(choices))])
        return action


def choices_in(bits: int) -> list[int]:
    """The positions of the set bits."""
    return [choice for choice, digit in enumerate(f"{bits:b}"[::-1]) if digit == "1"]


def bits_of(flags: Array) -> int:
    """The int whose bits are these flags."""
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def reversed_bits(bits: int, size: int) -> int:
    """The same choices, counted from the other end."""
    return int(f"{bits:0{size}b}"[::-1], 2)
