"""Paints the walker in Gymnasium's colours, at a cost that does not grow as it advances."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pygame
from numpy.typing import NDArray
from pygame import gfxdraw

from walker_env.drawing import camera
from walker_env.engine import original
from walker_env.terrain import CELL, POINTS, XS, Terrain

Colour: TypeAlias = tuple[int, int, int]
Point: TypeAlias = tuple[float, float]
Outline: TypeAlias = tuple[list[Point], Colour, Colour | None]

_DARK_SOIL = (94, 143, 69)
_SIZE = _WIDTH, _HEIGHT = original.VIEWPORT_W, original.VIEWPORT_H
_SCALE = original.SCALE
_SKY = (215, 215, 255)
_SOIL = (102, 153, 76)
_GRASS = ((76, 255, 76), (76, 204, 76))
_WHITE = (255, 255, 255)
_GREY = (153, 153, 153)
_BLACK = (0, 0, 0)
_RED = (255, 0, 0)
_FLAG = (230, 51, 0)


class Scene:
    """A canvas the size of the frame. It is painted with y up, and turned over when it is read."""

    def __init__(self) -> None:
        self._canvas = pygame.Surface(_SIZE)
        self._clock = pygame.time.Clock()
        self._window: pygame.Surface | None = None
        self._left = self._bottom = 0

    def paint(self, walker: Any, terrain: Terrain, slope: float, beam: tuple[Point, Point] | None) -> None:
        """Paint the present moment, with one lidar ray if `beam` gives its two ends."""
        self._left, self._bottom = camera(walker, slope)
        self._canvas.fill(_SKY)
        for cloud, _, _ in walker.cloud_poly:  # far away, so they pass at half speed
            self._shape([(x * _SCALE - self._left / 2, y * _SCALE) for x, y in cloud], _WHITE)
        self._paint_ground(terrain)
        if beam:
            start, end = self._pixels(beam)
            pygame.draw.line(self._canvas, _RED, start, end)
        for body in [*walker.legs, walker.hull]:
            self._shape(self._pixels(_corners(body)), body.color1, body.color2)
        [(x, y)] = self._pixels([(3 * CELL, original.TERRAIN_HEIGHT)])
        if x > -25:
            pygame.draw.aaline(self._canvas, _BLACK, (x, y), (x, y + 50))
            self._shape([(x, y + 50), (x, y + 40), (x + 25, y + 45)], _FLAG, _BLACK)

    def frame(self) -> NDArray[np.uint8]:
        """The picture as [row, column, RGB]. This needs no display."""
        pixels = bytearray(pygame.image.tobytes(self._canvas, "RGB", True))
        return np.frombuffer(pixels, np.uint8).reshape(_HEIGHT, _WIDTH, 3)

    def show(self, fps: float) -> None:
        """Put the picture in a window, at most `fps` times a second."""
        if self._window is None or not pygame.display.get_init():
            pygame.display.init()
            self._window = pygame.display.set_mode(_SIZE)
        self._window.blit(pygame.transform.flip(self._canvas, False, True), (0, 0))
        pygame.event.pump()
        self._clock.tick(fps)
        pygame.display.flip()

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._window is not None:
            pygame.display.quit()
            self._window = None

    def _paint_ground(self, terrain: Terrain) -> None:
        first = min(int(self._left / _SCALE / CELL), POINTS - 2)
        seen = slice(first, first + int(_WIDTH / _SCALE / CELL) + 3)
        line = self._pixels(zip(XS[seen], terrain.heights[seen], strict=True))
        self._shape([*line, (line[-1][0], -1), (line[0][0], -1)], _SOIL)
        for i in range(len(line) - 1):
            pygame.draw.aaline(self._canvas, _GRASS[(first + i) % 2], line[i], line[i + 1])
        for block in terrain.blocks:
            self._shape(self._pixels(block.corners), _WHITE, _GREY)

    def _pixels(self, points: Iterable[Point]) -> list[Point]:
        return [(x * _SCALE - self._left, y * _SCALE - self._bottom) for x, y in points]

    def _shape(self, corners: list[Point], fill: Colour, outline: Colour | None = None) -> None:
        if all(x < 0 for x, _ in corners) or all(x > _WIDTH for x, _ in corners):
            return
        pygame.draw.polygon(self._canvas, fill, corners)
        if outline:
            pygame.draw.polygon(self._canvas, outline, corners, width=1)
        gfxdraw.aapolygon(self._canvas, corners, outline or fill)


def outlines(walker: Any, terrain: Terrain, slope: float) -> list[Outline]:
    """The scene as polygons in the frame's pixels (y down), for those who draw it at another size."""
    left, bottom = camera(walker, slope)

    def pixels(points: Iterable[Point]) -> list[Point]:
        return [(x * _SCALE - left, _HEIGHT - (y * _SCALE - bottom)) for x, y in points]

    first = max(min(int(left / _SCALE / CELL), POINTS - 2) - 10, 0)
    seen = slice(first, first + int(_WIDTH / _SCALE / CELL))
    line, deep = pixels(zip(XS[seen], terrain.heights[seen], strict=True)), 3 * _HEIGHT
    line = [(-_WIDTH, line[0][1]), *line, (2 * _WIDTH, line[-1][1])]
    found: list[Outline] = [
        ([(-_WIDTH, -deep), (2 * _WIDTH, -deep), (2 * _WIDTH, deep), (-_WIDTH, deep)], _SKY, None)
    ]
    for index, (start, end) in enumerate(pairwise(line), first):
        found.append(
            ([start, end, (end[0], deep), (start[0], deep)], _DARK_SOIL if index // 2 % 2 else _SOIL, None)
        )
    found += [(pixels(block.corners), _WHITE, _GREY) for block in terrain.blocks]
    return found + [
        (pixels(_corners(body)), body.color1, body.color2) for body in [*walker.legs, walker.hull]
    ]


def _corners(body: Any) -> list[Point]:
    return [body.GetWorldPoint(corner) for corner in body.fixtures[0].shape.vertices]
