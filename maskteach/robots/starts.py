"""A robot in the pose that some signals describe: for episodes that start lying, or on a move's path."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from maskteach.errors import suggest
from maskteach.files.fields import fold, listed, parse_number
from maskteach.masks.layout import Array
from maskteach.robots.design import TURNS, Design
from maskteach.robots.preparing import DECISION

LOOSE_JOINTS = 0.5
"""In radians: how far the joints of a robot that is put down lie from their stance, at most."""
CRAMPED = 0.1
"""A pose on a path may be raised by this share of the stance's height, to clear the ground."""
Path = Sequence[Sequence[tuple[str, float]]]
"""For each decision, the signals and their values."""


class Pose(NamedTuple):
    """Of the trunk."""

    turns: Array
    """In degrees, in the order of TURNS."""
    height: float | None = None
    """Above the ground; None for as low as it can be."""
    velocity: Sequence[float] = (0.0,) * 6
    step: int = 0
    """Its place on a path."""


def read_start(given: Any, design: Design) -> dict[str, list[float]]:
    """For each signal, the range that it is drawn from."""
    if not isinstance(given, Mapping):
        raise ValueError("start: give signals with their ranges, as in {tilt: [90, 180]}")
    ranges = {}
    for name, ends in given.items():
        if fold(name) not in design.sizes:
            raise ValueError(f"start: a robot cannot start at {name!r}; {suggest(fold(name), design.sizes)}")
        numbers = [parse_number(each) for each in listed(ends)] or [0.0]
        ranges[fold(name)] = [min(numbers), max(numbers)]
    return ranges


def drawn_pose(ranges: Mapping[str, Sequence[float]], rng: np.random.Generator) -> Pose:
    """A `tilt` is to either side."""
    values = {name: rng.uniform(low, high) for name, (low, high) in ranges.items()}
    if "tilt" in values:
        values["rolled"] = values["tilt"] * rng.choice([-1, 1])
    return Pose(_turns(values), values.get("height"))


def _turns(values: Mapping[str, float]) -> Array:
    return np.array([values.get(name, 0.0) for name in TURNS])


def orientation(turns: Array) -> Array:
    """As MuJoCo's quaternion."""
    quaternion: Array = np.roll(Rotation.from_euler("xyz", turns, degrees=True).as_quat(), 1)
    return quaternion


def gaps_beneath(design: Design, qpos: Array, geoms: list[int]) -> Array:
    """The height of each geom's lowest point in this pose, by its bounding box unless it is a ball."""
    model, data = design.model, design.scratch
    data.qpos = qpos
    mujoco.mj_kinematics(model, data)
    upward, boxes = data.geom_xmat[geoms, 6:], model.geom_aabb[geoms]
    is_ball = model.geom_type[geoms] == mujoco.mjtGeom.mjGEOM_SPHERE
    below = np.where(is_ball, boxes[:, 3], (np.abs(upward) * boxes[:, 3:]).sum(1))
    return np.asarray(data.geom_xpos[geoms, 2] + (upward * boxes[:, :3]).sum(1) - below)


def least_height(design: Design, qpos: Array) -> float:
    """That of the trunk, at which a robot in this pose just clears level ground."""
    return float(qpos[2] - gaps_beneath(design, qpos, design.solid_geoms).min())


@lru_cache(maxsize=16)
def poses_on(design: Design, path: Path) -> list[Pose]:
    """Those at which the legs' stance fits above the ground. In the air, the trunk flies to where the path lands."""
    values = [dict(each) for each in path]
    if any(each.keys() - {*TURNS, "height", "speed"} for each in values):
        return []
    turns, qpos = np.array([_turns(each) for each in values]), np.array(design.model.key_qpos[0])
    lowest = np.array([least_height(design, np.r_[qpos[:3], orientation(each), qpos[7:]]) for each in turns])
    heights = np.array([each.get("height", math.nan) for each in values])
    is_level = np.abs((turns[:, :2] + 180) % 360 - 180).max(1) < 30
    heights = np.where(np.isnan(heights) & is_level, lowest, heights)
    is_aloft, poses = heights - lowest > 0.2 * CRAMPED * design.height, []
    for step in range(1, len(values) - 1):
        landing = next((later for later in range(step, len(values)) if not is_aloft[later]), None)
        if landing is None or not heights[step] - lowest[step] > -CRAMPED * design.height:
            continue
        seconds, rising = (landing - step) * DECISION, (heights[step + 1] - heights[step]) / DECISION
        if seconds:
            rising = (lowest[landing] - heights[step]) / seconds + design.gravity * seconds / 2
        spin = np.radians(turns[step + 1] - turns[step]) / DECISION
        velocity = values[step].get("speed", 0.0), 0.0, np.nan_to_num(rising), *spin
        poses.append(Pose(turns[step], heights[step], velocity, step))
    return poses
