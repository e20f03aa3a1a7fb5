"""The shape of the ground: a line of heights, with solid blocks for the obstacles."""

import math
from typing import NamedTuple

import numpy as np

from walker_env.engine import original

CELL: float = original.TERRAIN_STEP  # metres from one height to the next
POINTS: int = original.TERRAIN_LENGTH
XS = [i * CELL for i in range(POINTS)]

_BEHIND = 1.5  # metres from the hull within which an obstacle is blamed for an episode's end
_AHEAD = 2.5  # the same in front of it


class Block(NamedTuple):
    """A stump, one stair or one wall of a pit. Its corners run clockwise from the top left."""

    kind: str
    corners: list[tuple[float, float]]


def rise(x: float, slope: float) -> float:
    """Metres that a slope, in degrees, adds to the ground at `x`. The start pad stays level."""
    return max(0.0, x - original.TERRAIN_STARTPAD * CELL) * math.tan(math.radians(slope))


class Terrain:
    """One episode's ground. `heights` has one entry for each of `XS`."""

    def __init__(self, heights: list[float], blocks: list[Block]) -> None:
        self.heights = heights
        # Rounded as Box2D stores them, so that blocks read back from a world give the same answers.
        self.blocks = [
            Block(kind, [(x, y) for x, y in np.array(corners, np.float32).tolist()])
            for kind, corners in blocks
        ]
        # Within cell i, the top surface is at offsets[i] + gradients[i] * x.
        gradients = np.diff(heights) / CELL
        self._gradients: list[float] = gradients.tolist()
        self._offsets: list[float] = (heights[:-1] - gradients * XS[:-1]).tolist()
        for block in self.blocks:
            self._cover(block)

    def ground(self, x: float) -> float:
        """The height of the top surface at `x`, obstacles included."""
        cell = int(x / CELL)
        if not 0 <= cell < POINTS - 1:
            return self.heights[0 if cell < 0 else -1]
        return self._offsets[cell] + self._gradients[cell] * x

    def obstacle_near(self, x: float) -> str:
        """The kind of the nearest obstacle at or just ahead of `x`, or ""."""
        near = [
            (max(left - x, x - right), kind)
            for kind, ((left, _), (right, _), *_) in self.blocks
            if left - _AHEAD <= x <= right + _BEHIND
        ]
        return min(near)[1] if near else ""

    def _cover(self, block: Block) -> None:
        (left, left_y), (right, right_y) = block.corners[:2]
        gradient = (right_y - left_y) / (right - left)
        offset = left_y - gradient * left
        for cell in range(round(left / CELL), min(round(right / CELL), POINTS - 1)):
            middle = (cell + 0.5) * CELL
            if offset + gradient * middle > self.ground(middle):
                self._offsets[cell], self._gradients[cell] = offset, gradient
