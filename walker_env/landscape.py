"""Lays out a task's terrain at random, and puts it into a Box2D world.

With the default task, and with Hardcore's, the layout takes the same draws from the generator as
Gymnasium's and gives the same numbers. That fixes the order of the draws and of the arithmetic.
"""

from typing import Any

import numpy as np

from walker_env.engine import b2, original, raw
from walker_env.tasks import Task
from walker_env.terrain import CELL, POINTS, XS, Block, Terrain, rise

_LEVEL: float = original.TERRAIN_HEIGHT
_PIT_DEPTH = 4 * CELL
_STAIR_CELLS = 4


def lay_out(rng: np.random.Generator, task: Task) -> Terrain:
    """A level start pad, then stretches of grass, with an obstacle before each if the task has any."""
    course = _Course(rng, task)
    obstacles = {"stump": course.stump, "stairs": course.stairs, "pit": course.pit}
    on_grass = True
    while len(course.heights) <= POINTS:
        length = int(rng.integers(original.TERRAIN_GRASS // 2, original.TERRAIN_GRASS))
        on_grass = not (on_grass and task.obstacles)
        kind = None if on_grass else task.obstacles[rng.integers(len(task.obstacles))]
        if len(course.heights) == POINTS:  # Gymnasium chooses a next stretch even when no room is left
            break
        course.heights += obstacles[kind]() if kind else course.grass(length)

    heights, blocks = course.heights[:POINTS], course.blocks
    if task.slope:
        heights = [y + rise(x, task.slope) for x, y in zip(XS, heights, strict=True)]
        blocks = [Block(kind, [(x, y + rise(x, task.slope)) for x, y in corners]) for kind, corners in blocks]
    return Terrain(heights, blocks)


def build(world: Any, terrain: Terrain, friction: float) -> list[Any]:
    """Add the terrain to `world` and return its bodies.

    Each block and each edge has a body of its own, made in Gymnasium's order: the solver's results
    depend on both.
    """
    # Box2D uses the geometric mean of two surfaces' frictions, hence the square.
    friction = original.FRICTION * friction**2
    bodies = []
    static = b2.b2BodyDef()
    move, new_body, new_fixture = raw.b2Vec2_Set, raw.b2World___CreateBody, raw.b2Body___CreateFixture

    polygon = b2.b2PolygonShape()
    fixture = _fixture_def(polygon, friction)
    for block in terrain.blocks:
        polygon.vertices = block.corners
        bodies.append(new_body(world, static))
        new_fixture(bodies[-1], fixture)

    edge = b2.b2EdgeShape()
    fixture = _fixture_def(edge, friction)
    start, end = edge.vertex1.this, edge.vertex2.this  # views into the shape, which each fixture copies
    heights = terrain.heights
    for i in range(POINTS - 1):
        move(start, XS[i], heights[i])
        move(end, XS[i + 1], heights[i + 1])
        bodies.append(new_body(world, static))
        new_fixture(bodies[-1], fixture)
    return bodies


def _fixture_def(shape: Any, friction: float) -> Any:
    """A fixture definition that is good for as long as the caller keeps `shape`."""
    fixture = b2.b2FixtureDef(shape=shape, friction=friction)
    shape.thisown = True  # the definition has claimed the shape, but would never free it
    return fixture


class _Course:
    """A terrain in the making. Each kind of stretch returns its heights and records its blocks."""

    def __init__(self, rng: np.random.Generator, task: Task) -> None:
        self.heights = [_LEVEL] * original.TERRAIN_STARTPAD
        self.blocks: list[Block] = []
        self._rng = rng
        self._roughness = task.roughness
        self._size = task.obstacle_size
        self._climb = 0.0  # metres per cell, carried from one stretch of grass to the next

    def grass(self, length: int) -> list[float]:
        _, y = self._start()
        heights = [y]
        for bump in self._rng.uniform(-1, 1, min(length, POINTS - len(self.heights)) - 1).tolist():
            towards_level = (y < _LEVEL) - (y > _LEVEL)
            self._climb = 0.8 * self._climb + 0.01 * towards_level + bump / original.SCALE
            y += self._climb * self._roughness
            heights.append(y)
        return heights + [y] * (length - len(heights))

    def stump(self) -> list[float]:
        x, y = self._start()
        cells = int(self._rng.integers(1, 3))
        side = cells * CELL
        # A small stump is a whole one, partly buried: Box2D refuses a polygon with no area.
        self._block("stump", x, x + side, y + side * self._size, y - side * (1 - self._size))
        return [y] * cells

    def pit(self) -> list[float]:
        x, y = self._start()
        cells = int(self._rng.integers(3, 5))
        for shift in (0.0, cells * CELL):
            self._block("pit", x + shift, x + CELL + shift, y, y - _PIT_DEPTH)
        return [y, *[y - _PIT_DEPTH * self._size] * cells, y]

    def stairs(self) -> list[float]:
        x, y = self._start()
        direction = 1 if self._rng.random() > 0.5 else -1
        count = int(self._rng.integers(3, 5))
        climb = direction * self._size  # cells per stair
        for i in range(count):
            left, right = x + i * _STAIR_CELLS * CELL, x + (i + 1) * _STAIR_CELLS * CELL
            self._block("stairs", left, right, y + i * climb * CELL, y + (i * climb - 1) * CELL)
        ramp = [y + (i - direction) / _STAIR_CELLS * climb * CELL for i in range(1, count * _STAIR_CELLS)]
        return [y, *ramp]

    def _start(self) -> tuple[float, float]:
        return len(self.heights) * CELL, self.heights[-1]

    def _block(self, kind: str, left: float, right: float, top: float, bottom: float) -> None:
        self.blocks.append(Block(kind, [(left, top), (right, top), (right, bottom), (left, bottom)]))
