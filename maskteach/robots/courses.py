"""Stairs and slopes: a hill across the robot's way along x, made of boxes that a task moves."""

import math
from typing import Any

import numpy as np
from mujoco import mjtGeom

from maskteach.masks.layout import Array

STAIRS = 8
LONGEST_TREAD = 0.3
"""In metres. A small robot's is 1.1 times its height."""
APPROACH, LANDING = 2, 4
"""In treads: the level ground before the first stair, and at the top."""
HALF_WIDTH = 50.0
"""In metres, so that there is no way round."""
NAME = "maskteach_course_{}"


def add_blocks(spec: Any) -> list[Any]:
    """They lie beneath the floor until `Course.build` moves them."""
    return [
        spec.worldbody.add_geom(
            name=NAME.format(number),
            type=mjtGeom.mjGEOM_BOX,
            size=[1, HALF_WIDTH, 0.5],
            pos=[0, 0, -2 - number],
            quat=[1, 0, 0, 0],
        )
        for number in range(STAIRS)
    ]


class Course:
    """A task's `stairs` or `slope` leads up, across a landing, and down again. A negative one starts on the landing.

    Where it takes `stairs` and `slope`, they are numbers, or arrays that broadcast with the places.
    """

    def __init__(self, height: float) -> None:
        self.tread = tread = min(1.1 * height, LONGEST_TREAD)
        self._flight = (STAIRS - 1) * tread
        self._half = self._flight + LANDING * tread / 2
        """From the hill's middle to its foot."""

    def _middle(self, stairs: Any, slope: Any) -> Any:
        return np.where(stairs + slope < 0, 0.0, APPROACH * self.tread + self._half)

    def ground(self, x: Any, stairs: Any, slope: Any) -> Array:
        """Its height at these places."""
        inside = self._half - np.abs(x - self._middle(stairs, slope))
        steps = np.clip(np.floor(inside / self.tread) + 1, 0, STAIRS)
        heights: Array = np.abs(stairs) * steps + np.tan(np.radians(np.abs(slope))) * np.clip(
            inside, 0, self._flight
        )
        return heights

    def is_behind(self, x: Any, stairs: Any, slope: Any) -> Array:
        """Whether a trunk at x has crossed it, with all its feet."""
        is_past: Array = (x > self._middle(stairs, slope) + self._half + 1.5 * self.tread) & (
            stairs + slope != 0
        )
        return is_past

    def outline(self, stairs: float, slope: float) -> list[tuple[float, float]]:
        """The corners of its surface, as x and z, from foot to foot."""
        if stairs:
            corners = [(at * self.tread, (at + up) * abs(stairs)) for at in range(STAIRS) for up in (0, 1)]
        else:
            corners = [(0.0, 0.0), (self._flight, self._flight * math.tan(math.radians(abs(slope))))]
        middle = float(self._middle(stairs, slope))
        rising = [(middle - self._half + inside, z) for inside, z in corners]
        return rising + [(2 * middle - x, z) for x, z in reversed(rising)]

    def build(self, model: Any, stairs: float, slope: float) -> None:
        """Moves the blocks of a model that has them."""
        middle, tilt = float(self._middle(stairs, slope)), math.radians(abs(slope))
        top = self._flight * math.tan(tilt)
        # Each block is the middle of its top, half its length, and its tilt.
        blocks = [(middle, (at + 1) * abs(stairs), self._half - at * self.tread, 0.0) for at in range(STAIRS)]
        if not stairs:
            away, length = self._half - self._flight / 2, self._flight / 2 / math.cos(tilt)
            blocks = [(middle + way * away, top / 2, length, way * tilt) for way in (-1, 1)]
            blocks += [(middle, top, self._half - self._flight, 0.0)] + [(0.0, -2.0, 1.0, 0.0)] * (STAIRS - 3)
        for number, (x, z, length, angle) in enumerate(blocks):
            geom, depth = model.geom(NAME.format(number)), abs(stairs) or self.tread
            geom.size, geom.quat = (
                (length, HALF_WIDTH, depth),
                (math.cos(angle / 2), 0, math.sin(angle / 2), 0),
            )
            geom.pos = x - depth * math.sin(angle), 0, z - depth * math.cos(angle)
            geom.rbound, geom.sameframe = np.linalg.norm(geom.size), 0
            model.geom_aabb[geom.id, 3:] = geom.size
            sine, cosine = abs(math.sin(angle)), math.cos(angle)
            extent = length * cosine + depth * sine, HALF_WIDTH, length * sine + depth * cosine
            model.bvh_aabb[_world_nodes(model)[model.bvh_nodeid[_world_nodes(model)] == geom.id]] = (
                *geom.pos,
                *extent,
            )
        _enclose(model, 0)


def _world_nodes(model: Any) -> Array:
    return np.arange(model.body_bvhnum[0]) + int(model.body_bvhadr[0])


def _enclose(model: Any, node: int) -> tuple[Array, Array]:
    """Fits the world's bounding boxes, which MuJoCo works out only as it compiles, around its geoms again."""
    box = model.bvh_aabb[model.body_bvhadr[0] + node]
    children = [child for child in model.bvh_child[model.body_bvhadr[0] + node] if child >= 0]
    if not children:
        return box[:3] - box[3:], box[:3] + box[3:]
    lows, highs = zip(*(_enclose(model, child) for child in children), strict=True)
    low, high = np.min(lows, 0), np.max(highs, 0)
    box[:] = *((low + high) / 2), *((high - low) / 2)
    return low, high
