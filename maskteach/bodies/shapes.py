"""A geom of any kind as the points of a convex shape."""

import math
from itertools import product
from typing import Any

import numpy as np
from mujoco import mjtGeom

from maskteach.masks.layout import Array

AROUND = np.array(
    [(math.cos(turn), math.sin(turn)) for turn in np.linspace(0.03, math.tau + 0.03, 24, False)]
)
MOST_POINTS = 64


def _ball(count: int) -> Array:
    """Directions spread evenly over a sphere."""
    heights, turns = np.linspace(-1, 1, count), np.arange(count) * math.pi * (3 - math.sqrt(5))
    widths = np.sqrt(1 - heights**2)
    return np.stack([widths * np.cos(turns), widths * np.sin(turns), heights], 1)


def geom_shape(model: Any, geom: int) -> tuple[Array, float]:
    """Points in the geom's frame, and a radius around their hull."""
    size = model.geom_size[geom]
    match mjtGeom(model.geom_type[geom]):
        case mjtGeom.mjGEOM_SPHERE:
            return np.zeros((1, 3)), size[0]
        case mjtGeom.mjGEOM_CAPSULE:
            return np.array([[0, 0, -size[1]], [0, 0, size[1]]]), size[0]
        case mjtGeom.mjGEOM_CYLINDER:
            return np.array([[*(size[0] * way), end * size[1]] for way in AROUND for end in (-1, 1)]), 0.0
        case mjtGeom.mjGEOM_ELLIPSOID:
            return _ball(MOST_POINTS) * size, 0.0
        case mjtGeom.mjGEOM_MESH:
            mesh = model.mesh(model.geom_dataid[geom])
            vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
            return vertices[(vertices @ _ball(MOST_POINTS).T).argmax(0)], 0.0
    return np.array(list(product((-1, 1), repeat=3))) * size, 0.0
