"""A recorded move, checked against its robot: where the trunk goes, and which feet are down."""

import math
import re
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from maskteach.errors import InputError, suggest
from maskteach.files.fields import fold
from maskteach.masks.layout import Array
from maskteach.robots.design import TURNS, Design
from maskteach.robots.episodes import turned_by
from maskteach.robots.preparing import DECISION
from maskteach.robots.recording_files import Columns, read_columns
from maskteach.robots.starts import gaps_beneath

LONGEST = 30.0
"""In seconds."""
DOWN = 0.05
"""A foot that is nearer to the ground than this share of the stance's height is on it."""
PAST_STOP = math.radians(30)
"""How far a retargeted angle may overshoot."""
_UNIT = re.compile(r"[\s_(\[]+(deg|degrees|rad|radians|ms|s|mm|cm|m)[)\]]?$")
_FACTORS = {"deg": math.pi / 180, "degrees": math.pi / 180, "ms": 1e-3, "mm": 1e-3, "cm": 1e-2}
_OF_TRUNK = re.compile(r"^((root|base|trunk|pelvis)_)?((pos|position|trans)_)?")
_ALIASES = {"t": "time", "seconds": "time", "timestamp": "time", "height": "z", "w": "qw"}


class Recording(NamedTuple):
    """Each array has a value for each decision."""

    trunk: dict[str, Array]
    """By the keys of a robot's info."""
    angles: dict[str, Array]
    """In degrees, by the names of the actions."""
    feet: dict[str, Array]


def read_recording(path: Path, design: Design, rate: float | None, is_in_degrees: bool) -> Recording:
    try:
        columns = _plain(read_columns(path), design, is_in_degrees)
        times = _times(columns, rate)
        qpos = _poses(columns, design, len(times))
        _check_gravity(design, qpos, times)
    except InputError:
        raise
    except ValueError as cause:
        raise InputError(f"{path}: {cause}") from None
    even = np.arange(0, times[-1] + 1e-9, DECISION).clip(0, times[-1])
    turns = Slerp(times, Rotation.from_quat(np.roll(qpos[:, 3:7], -1, 1)))(even)
    qpos = np.array([np.interp(even, times, column) for column in qpos.T]).T
    qpos[:, 3:7] = np.roll(turns.as_quat(), 1, 1)
    turned = np.vstack([np.zeros(3), turned_by(qpos[:-1, 3:7], qpos[1:, 3:7]).cumsum(0)])
    down = _foot_gaps(design, qpos) < DOWN * design.height
    angles = qpos[:, design.angles] * design.units[design.observed]
    return Recording(
        dict(zip(TURNS, turned.T, strict=True)) | {"height": qpos[:, 2]},
        dict(zip(design.anatomy.names, angles.T, strict=False)),
        dict(zip(design.contacts, down.T, strict=True)),
    )


def _plain(columns: Columns, design: Design, is_in_degrees: bool) -> Columns:
    """In seconds, metres and radians. A joint's column is under its name in the file."""
    joints = {
        fold(name): joint
        for joint, own in zip(design.servos, design.whole.names, strict=True)
        for name in (joint, own)
    }
    joints |= {name.removesuffix("_joint"): joint for name, joint in joints.items()}
    found = {}
    for given, values in columns.items():
        unit = None if fold(given) in joints else _UNIT.search(fold(given))
        name = re.sub(r"[\s.]+", "_", fold(given)[: unit.start() if unit else None])
        name = joints.get(name) or re.sub(r"^(quat|rot|orientation)_", "q", _OF_TRUNK.sub("", name))
        is_angle = name in design.servos or name in ("roll", "pitch", "yaw")
        factor = _FACTORS.get(unit[1] if unit else "deg" if is_angle and is_in_degrees else "", 1.0)
        if not np.isfinite(values).all():
            raise ValueError(f"{given} is not a number in frame {np.isfinite(values).argmin() + 1}")
        found[_ALIASES.get(name, name)] = values * factor
    for joint in design.for_hardware["joints"]:
        if joint not in found:
            others = [name for name in found if name not in design.servos]
            raise ValueError(f"it has no column for the joint {joint}; {suggest(fold(joint), others)}")
    if len({len(values) for name, values in found.items() if name != "rate"}) > 1:
        raise ValueError("its arrays do not all have the same number of frames")
    return found


def _times(columns: Columns, rate: float | None) -> Array:
    count = max(map(len, columns.values()))
    if rate is None and "time" in columns:
        times = columns["time"] - columns["time"][0]
        if (np.diff(times) <= 0).any():
            raise ValueError(f"its time does not rise at frame {(np.diff(times) <= 0).argmax() + 2}")
    elif rate is None and "rate" not in columns:
        raise ValueError("it has no time and no rate; add a column `time` in seconds, or give --rate")
    else:
        rate = float(columns["rate"][0]) if rate is None else rate
        if not rate > 0:
            raise ValueError(f"the rate is {rate:g}; give the frames in a second")
        times = np.arange(count) / rate
    if not 5 * DECISION <= times[-1] <= LONGEST:
        hint = "if its time is in milliseconds, name the column `time (ms)`; else " * bool(
            rate is None and times[-1] > 1
        )
        words = f"at {(count - 1) / max(times[-1], 1e-9):.3g} frames a second it lasts {times[-1]:.3g} s"
        raise ValueError(f"{words}, and a move takes 0.1 to {LONGEST:g}; {hint}give the right --rate")
    return np.asarray(times)


def _poses(columns: Columns, design: Design, count: int) -> Array:
    """The qpos of each frame. The lowest that a foot ever comes is the ground."""
    model, qpos = design.model, np.tile(design.model.key_qpos[0], (count, 1))
    for name in columns.keys() & design.servos.keys():
        qpos[:, model.joint(name).qposadr[0]] = columns[name]
    _check_stops(design, qpos)
    if {"qw", "qx", "qy", "qz"} <= columns.keys():
        qpos[:, 3:7] = np.array([columns[f"q{axis}"] for axis in "wxyz"]).T
        if not np.allclose(np.linalg.norm(qpos[:, 3:7], axis=1), 1, atol=0.1):
            raise ValueError("qw, qx, qy and qz are no unit quaternion")
    elif {"roll", "pitch", "yaw"} & columns.keys():
        turns = np.array([columns.get(name, np.zeros(count)) for name in ("roll", "pitch", "yaw")]).T
        if np.abs(turns).max() > 4 * math.tau:
            raise ValueError(
                f"the trunk turns by {np.abs(turns).max():.0f} radians; if those are degrees, give --degrees"
            )
        qpos[:, 3:7] = np.roll(Rotation.from_euler("xyz", turns).as_quat(), 1, 1)
    qpos[:, 2] = columns.get("z", 0.0)
    gaps = _foot_gaps(design, qpos).min(1)
    if "z" in columns and abs(gaps.min()) > 0.5 * design.height:
        words = f"the trunk's height starts at {columns['z'][0]:.3g}, where the robot stands at {design.height:.2f} m"
        raise ValueError(f"{words}; give it in metres along z, or name its unit, as in `z (mm)`")
    qpos[:, 2] -= np.quantile(gaps, 0.1) if "z" in columns else gaps
    return qpos


def _check_stops(design: Design, qpos: Array) -> None:
    angles, (low, high) = qpos[:, design.angles], design.stops
    past = np.maximum(low - angles, angles - high).max(0)
    if past.max() > PAST_STOP:
        at = int(past.argmax())
        worst = angles[np.maximum(low - angles, angles - high)[:, at].argmax(), at]
        fits = np.maximum(low - np.radians(angles), np.radians(angles) - high).max() <= PAST_STOP
        fix = "its angles look like degrees; give --degrees" if fits else "check its sign, and its unit"
        words = f"{design.for_hardware['joints'][at]} comes to {worst:.3g} radians"
        raise ValueError(f"{words}, outside its range of {low[at]:.2f} to {high[at]:.2f}; {fix}")


def _foot_gaps(design: Design, qpos: Array) -> Array:
    """In the shape (frames, feet)."""
    feet = [list(leg.foot) for leg in design.whole.legs]
    return np.array([[gaps_beneath(design, pose, foot).min() for foot in feet] for pose in qpos])


def _check_gravity(design: Design, qpos: Array, times: Array) -> None:
    """In its longest flight, the centre of mass has to fall about as things do. Sparse keyframes pass."""
    is_aloft = np.r_[False, _foot_gaps(design, qpos).min(1) > 2 * DOWN * design.height, False]
    edges = np.flatnonzero(np.diff(is_aloft)).reshape(-1, 2)
    first, stop = max(edges.tolist(), key=lambda pair: pair[1] - pair[0], default=(0, 0))
    if stop - first < 8:
        return
    heights, data = [], design.scratch
    for data.qpos in qpos[first:stop]:
        mujoco.mj_kinematics(design.model, data)
        mujoco.mj_comPos(design.model, data)
        heights.append(data.subtree_com[design.whole.trunk, 2])
    seen = -2 * np.polyfit(times[first:stop], heights, 2)[0] / design.gravity
    if seen > 0 and not 0.4 < seen < 2.5:
        rate = (len(times) - 1) / times[-1]
        words = f"at {rate:.3g} frames a second, it falls with {seen:.2g} times gravity"
        raise ValueError(
            f"{words}; its rate may be about {rate / math.sqrt(seen):.0f}, so give the right --rate"
        )
