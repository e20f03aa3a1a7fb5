"""A MuJoCo body in the middle of a phase's ranges, drawn from its geometry, with a handle on each limb."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from maskteach.ui.window.figure import FINE, Point, Ranges, dot
from maskteach.ui.window.style import BLUE, CARD, INK, YELLOW

TRIED = 72
"""The angles, within a joint's limits, among which a drag finds the nearest."""


class BodyPose:
    """It serves as a `figure.Pose` does."""

    def __init__(
        self, mannequin: Any, ranges: Ranges, limits: Mapping[str, tuple[float, float]], size: tuple[int, int]
    ) -> None:
        self._body, self.ranges, self._limits, self.size = mannequin, ranges, limits, size
        self._angles = {name: (low + high) / 2 for name, (low, high, _) in ranges.items()}
        corners = np.array([point for outline in mannequin.outlines({}) for point in outline[0]])
        self._scale = 0.84 * float(np.min(size / np.ptp(corners, axis=0)))
        self._shift = np.array(size) / 2 - self._scale * (corners.min(0) + corners.max(0)) / 2
        self.tips = {name: self._place(tip) for name, tip in mannequin.tips(self._angles).items()}

    def _place(self, point: Point, fine: int = 1) -> Point:
        x, y = (fine * (self._shift + self._scale * np.array(point))).tolist()
        return x, y

    def _path(self, name: str, low: float, high: float, count: int) -> dict[float, Point]:
        angles = np.linspace(low, high, count).tolist()
        return {angle: self._body.tips(self._angles | {name: angle})[name] for angle in angles}

    def angle_to(self, name: str, point: Point) -> float:
        path = self._path(name, *self._limits[name], TRIED)
        return min(path, key=lambda angle: math.dist(self._place(path[angle]), point))

    def draw(self, lit: Collection[str], handles: Collection[str] = ()) -> Image.Image:
        image = Image.new("RGB", (self.size[0] * FINE, self.size[1] * FINE), CARD)
        draw = ImageDraw.Draw(image)
        for corners, fill, edge in self._body.outlines(self._angles):
            draw.polygon([self._place(point, FINE) for point in corners], tuple(fill), tuple(edge), 2)
        for name in (name for name in handles if name in self.ranges):
            draw.line(
                [self._place(point, FINE) for point in self._path(name, *self.ranges[name][:2], 6).values()],
                BLUE,
                3 * FINE,
            )
        for name in sorted(handles, key=lambda name: name in lit):
            x, y = self.tips[name]
            dot(draw, (x * FINE, y * FINE), 4.5 * FINE, INK)
            dot(draw, (x * FINE, y * FINE), 3.3 * FINE, YELLOW if name in lit else CARD)
        return image.reduce(FINE)
