"""The ten lidar rays, cast by Box2D for one walker or by numpy for many, with the same bits."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from walker_env.engine import b2, original, raw
from walker_env.landscape import build, lay_out
from walker_env.tasks import Task
from walker_env.terrain import CELL, POINTS, XS, Terrain

# From the hull to the far end of each ray, in metres. The first points straight down.
RAYS: list[tuple[float, float]] = [
    (math.sin(1.5 * i / 10.0) * original.LIDAR_RANGE, -math.cos(1.5 * i / 10.0) * original.LIDAR_RANGE)
    for i in range(10)
]
SMALLEST_BATCH = 4  # below this, numpy's fixed cost is more than Box2D's casts

_RAY_OFFSETS = np.array(RAYS).T[:, :, None]  # [x or y, ray, 1]
_WINDOW = math.ceil(RAYS[-1][0] / CELL) + 2  # edges in reach, counted from the one behind the hull's
_XS = np.array(XS, np.float32)
_ZERO = np.float32(0)
_ONE = np.float32(1)

_density, _move, _ray_cast = raw.b2Fixture___GetDensity, raw.b2Vec2_Set, raw.b2World_RayCast


class _NearestGround(b2.b2RayCastCallback):  # type: ignore[misc]
    fraction = 1.0

    def ReportFixture(self, fixture: Any, point: Any, normal: Any, fraction: float) -> float:
        if _density(fixture):  # only the walker has mass
            return -1.0  # pass through
        self.fraction = fraction
        return fraction  # go on, looking only for nearer hits


class Lidar:
    """Measures the distance to one terrain along each ray, as a fraction of the ray's length."""

    def __init__(self, world: Any, terrain: Terrain) -> None:
        self._world = world
        self._nearest = _NearestGround()
        self._start, self._end = b2.b2Vec2(), b2.b2Vec2()
        # Box2D's result for a polygon can depend on the order in which it meets the fixtures.
        self.edges = None if terrain.blocks else _edge_table(terrain)

    def cast(self, x: float, y: float) -> list[float]:
        """The fractions from the point (x, y), by Box2D."""
        world, nearest, start, end = self._world.this, self._nearest, self._start.this, self._end.this
        _move(start, x, y)
        fractions = []
        for dx, dy in RAYS:
            nearest.fraction = 1.0
            _move(end, x + dx, y + dy)
            _ray_cast(world, nearest, start, end)
            fractions.append(nearest.fraction)
        return fractions


def cast_many(lidars: Sequence[Lidar], origins: Sequence[tuple[float, float]]) -> NDArray[np.float32]:
    """What `cast` gives for each lidar from its origin, as [lidar, ray], by the quickest exact way."""
    tables = [lidar.edges for lidar in lidars if lidar.edges is not None]
    if len(tables) < SMALLEST_BATCH or not numpy_matches_box2d():
        return np.array([lidar.cast(*at) for lidar, at in zip(lidars, origins, strict=True)], np.float32)
    if len(tables) == len(lidars):
        return _cast_at_edges(tables, origins)
    pairs = list(zip(lidars, origins, strict=True))
    batched = iter(_cast_at_edges(tables, [at for lidar, at in pairs if lidar.edges is not None]))
    rows = [lidar.cast(*at) if lidar.edges is None else next(batched) for lidar, at in pairs]
    return np.array(rows, np.float32)


@cache
def numpy_matches_box2d() -> bool:
    """Whether this build of Box2D rounds as numpy does. One that fuses multiplies and adds does not."""
    world, terrain = b2.b2World(), lay_out(np.random.default_rng(0), Task())
    build(world, terrain, friction=1.0)
    lidar = Lidar(world, terrain)
    points = [(x, terrain.ground(x) + 1.7) for x in np.linspace(10, 80, 16).tolist()]
    origins = [(x, y) for x, y in np.array(points, np.float32).tolist()]
    batched = _cast_at_edges([_edge_table(terrain)] * len(origins), origins)
    return bool(batched.tolist() == [lidar.cast(x, y) for x, y in origins])


def _edge_table(terrain: Terrain) -> NDArray[np.float32]:
    """[edge, (start x, y; span x, y; unit normal x, y; length squared)].

    Edge i is in row i + 1. The rows around the edges are NaN, which no ray hits.
    """
    ys = np.array(terrain.heights, np.float32)
    span_x, span_y = _XS[1:] - _XS[:-1], ys[1:] - ys[:-1]
    squared = span_x * span_x + span_y * span_y
    inverse = _ONE / np.sqrt(squared)
    table = np.full((POINTS + _WINDOW, 7), np.nan, np.float32)
    table[1:POINTS].T[:] = _XS[:-1], ys[:-1], span_x, span_y, span_y * inverse, -span_x * inverse, squared
    return table


def _cast_at_edges(
    tables: Sequence[NDArray[np.float32]], origins: Sequence[tuple[float, float]]
) -> NDArray[np.float32]:
    """Box2D's ray-against-edge test, in its order of float32 operations, on [ray, walker * edge] arrays."""
    windows = []
    for table, (hull_x, _) in zip(tables, origins, strict=True):
        row = int(hull_x / CELL) if 0 <= hull_x <= XS[-1] else 0 if hull_x < 0 else POINTS - 1
        windows.append(table[row : row + _WINDOW])
    edge_x, edge_y, span_x, span_y, normal_x, normal_y, squared = np.concatenate(windows).T.copy()

    exact = np.array(origins).T[:, None, :]  # [x or y, 1, walker]
    start = exact.astype(np.float32)
    ray_x, ray_y = ((exact + _RAY_OFFSETS).astype(np.float32) - start).repeat(_WINDOW, axis=2)
    x, y = start.repeat(_WINDOW, axis=2)

    with np.errstate(all="ignore"):  # a ray parallel to an edge gives inf or NaN, and so no hit
        fraction = (normal_x * (edge_x - x) + normal_y * (edge_y - y)) / (normal_x * ray_x + normal_y * ray_y)
        along = (
            (x + fraction * ray_x - edge_x) * span_x + (y + fraction * ray_y - edge_y) * span_y
        ) / squared
        hit = (fraction >= _ZERO) & (along >= _ZERO) & (along <= _ONE)
    firsts = np.arange(0, len(squared), _WINDOW)
    nearest: NDArray[np.float32] = np.minimum.reduceat(np.where(hit, fraction, _ONE), firsts, axis=1)
    return np.minimum(nearest, _ONE, out=nearest).T
