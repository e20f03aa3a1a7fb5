"""The masses and inertias of a robot's links: as its file has them, unless no body can have them."""

from typing import Any

import mujoco
import numpy as np

from maskteach.bodies.shapes import geom_shape
from maskteach.errors import RunError
from maskteach.masks.layout import Array
from maskteach.robots.notes import some
from maskteach.robots.reading import NO_INERTIA, NO_MASS

LEAST_MASS = 1e-4
"""What a moving link without mass gets, as a share of the robot's."""


def fix_inertias(spec: Any, model: Any, bodies: list[int]) -> list[str]:
    """Writes them into these bodies of the spec, so that they no longer depend on its geoms."""
    masses = np.where(model.body_mass > 1.5 * NO_MASS, model.body_mass, 0.0)
    total, size = masses[bodies].sum(), _size(model, bodies)
    if not total:
        raise RunError("none of its links has a mass; give them <inertial> elements")
    weighted, mended = [], []
    for body, index in zip([spec.bodies[index] for index in bodies], bodies, strict=True):
        mass, inertia, turn = masses[index], model.body_inertia[index], model.body_iquat[index]
        if model.body_jntnum[index] and not masses[model.body_weldid == index].any():
            mass = LEAST_MASS * total
            weighted.append(body.name)
        if mass and not 3 * NO_INERTIA < inertia.max() < mass * size**2:
            inertia, turn = mass * _spread(model, index, size), np.array([1.0, 0, 0, 0])
            mended += [body.name] if masses[index] > LEAST_MASS * total else []
        body.explicitinertial, body.fullinertia = True, [np.nan, 0, 0, 0, 0, 0]
        body.mass, body.inertia = mass, inertia * bool(mass)
        body.ipos, body.iquat = model.body_ipos[index], turn
        body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    compiler = spec.compiler
    compiler.inertiafromgeom, compiler.settotalmass = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE, -1
    for each in (compiler, *(body.compiler for body in spec.bodies)):
        each.boundmass = each.boundinertia = 0
    notes = []
    if weighted:
        notes.append(f"supplied a mass of {LEAST_MASS * total:.2g} kg for {some(weighted)}, which had none")
    if mended:
        notes.append(f"worked out the inertia of {some(mended)} from its shape; the file's is a placeholder")
    return notes


def _size(model: Any, bodies: list[int]) -> float:
    """The robot's extent, from corner to corner."""
    data, geoms = mujoco.MjData(model), np.isin(model.geom_bodyid, bodies)
    mujoco.mj_kinematics(model, data)
    places = np.vstack([data.xipos[bodies], data.geom_xpos[geoms]])
    return float(np.linalg.norm(np.ptp(places, axis=0)) + 2 * model.geom_rbound[geoms].max(initial=0))


def _spread(model: Any, body: int, size: float) -> Array:
    """The inertia, for each kilogram, of the box around a link's geoms; or of a small ball."""
    corners, turn = [], np.zeros(9)
    for geom in np.flatnonzero(model.geom_bodyid == body).tolist():
        points, radius = geom_shape(model, geom)
        mujoco.mju_quat2Mat(turn, model.geom_quat[geom])
        placed = points @ turn.reshape(3, 3).T + model.geom_pos[geom]
        corners += [placed - radius, placed + radius]
    sides = np.ptp(np.vstack(corners), axis=0) if corners else np.zeros(3)
    squares = np.maximum(sides, 0.02 * size) ** 2
    spread: Array = (squares.sum() - squares) / 12
    return spread
