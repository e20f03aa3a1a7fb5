"""A robot's meshes: where their files are, and the simpler shapes that stand in for them."""

import re
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from scipy.spatial import ConvexHull, QhullError

from maskteach.errors import RunError
from maskteach.masks.layout import Array

FORMATS = (".stl", ".obj", ".msh")
MOST_CORNERS = 32
ALL_CORNERS = 4000
"""Of all meshes together, so that the prepared robot fits into a run's config."""
_SCHEME = re.compile(r"(package|model|file)://")


def mesh_file(path: Path, name: str, folder: str) -> Path:
    """A `package://` path is looked for in the folders around the file, as a ROS package lays them out.

    A mesh that MuJoCo cannot read gives way to one of the same name that it can.
    """
    home, plain = path.resolve().parent, Path(_SCHEME.sub("", name).replace("\\", "/"))
    places, is_packaged = [home / folder / plain], name.startswith(("package://", "model://"))
    if is_packaged:
        tails = [Path(*plain.parts[start:]) for start in range(max(len(plain.parts) - 1, 2))]
        places += [around / tail for tail in tails for around in [home, *home.parents][:4]]
    places.append(home / folder / plain.name)
    suffixes = [plain.suffix] if plain.suffix.lower() in FORMATS else [".stl", ".STL", ".obj"]
    for place in places:
        for suffix in suffixes if place.name else ():
            if place.with_suffix(suffix).is_file():
                return place.with_suffix(suffix)
    if plain.suffix.lower() not in FORMATS:
        raise RunError(f"{path}: MuJoCo cannot read the mesh {name}; put it beside that as STL or OBJ")
    fix = f"there is no {places[0]}; copy the robot's whole folder"
    if is_packaged:
        fix = (
            f"package:// needs ROS; keep the file inside the folder of the package {plain.parts[0]}, or write "
            "the mesh's path from this file"
        )
    raise RunError(f"{path}: the mesh {name} is missing: {fix}")


def _points(model: Any, index: int) -> Array:
    """In the frame of the mesh's file, at its scale."""
    turn, first = np.zeros(9), model.mesh_vertadr[index]
    mujoco.mju_quat2Mat(turn, model.mesh_quat[index])
    points: Array = model.mesh_vert[first : first + model.mesh_vertnum[index]] @ turn.reshape(3, 3).T
    points += model.mesh_pos[index]
    return points


def _hull(points: Array, corners: int | None) -> tuple[Array, float]:
    """The corners of a hull, and how far the other points lie outside it. A flat mesh gets some thickness."""
    if np.linalg.matrix_rank(points - points.mean(0), 1e-4 * np.sqrt(len(points))) < 3:
        points = np.concatenate([points + step for step in 5e-4 * np.vstack([np.eye(3), -np.eye(3)])])
    points = points[ConvexHull(points, qhull_options="QJ").vertices]
    if corners is None or len(points) <= corners:
        return points, 0.0
    try:
        kept = points[ConvexHull(points, qhull_options=f"QJ Q9 TA{corners - 4}").vertices]
        faces = ConvexHull(kept, qhull_options="QJ").equations
    except QhullError:
        return points, 0.0
    return kept, float((points @ faces[:, :3].T + faces[:, 3]).max())


def inline_meshes(spec: Any, model: Any, is_exact: bool) -> list[str]:
    """Each mesh that a geom has becomes its hull, which is all of it that MuJoCo collides, and needs no file."""
    used = {geom.meshname for geom in spec.geoms if geom.meshname}
    corners = None if is_exact else int(np.clip(ALL_CORNERS // max(len(used), 1), 8, MOST_CORNERS))
    gaps = []
    for mesh in list(spec.meshes):
        if mesh.name not in used:
            spec.delete(mesh)
            continue
        name = mesh.name
        points, gap = _hull(_points(model, model.mesh(name).id), corners)
        spec.delete(mesh)
        digits = 6 if is_exact else int(max(4, 3 - np.log10(np.ptp(points, axis=0).min())))
        added = spec.add_mesh(name=name, uservert=points.round(digits).ravel(), scale=[1, 1, 1])
        added.inertia, added.maxhullvert = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL, -1
        gaps += [gap] if gap else []
    if not gaps:
        return []
    return [
        f"simplified {len(gaps)} mesh(es) to hulls of {corners} corners, for speed; "
        f"they are at most {1000 * max(gaps):.1f} mm smaller"
    ]
