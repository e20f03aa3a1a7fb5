"""Plain data from which other programs draw on top of the walker, or draw one of their own.

Directions are degrees counter-clockwise from +x, as seen on the screen.
"""

import math
from typing import Any

from walker_env.engine import original
from walker_env.terrain import rise

JOINTS = ("left_hip", "left_knee", "right_hip", "right_knee")  # in the order of actions and observations

_DOWN = -90.0
_SPLAY = math.degrees(0.05)  # Gymnasium makes the legs this far from upright, and calls that angle 0


def stick_figure() -> dict[str, dict[str, Any]]:
    """For each joint: its parent, its limb's length in metres and the limb's direction at angle 0.

    The direction is relative to the parent's limb, or absolute (under a level hull) without a parent.
    """
    figure: dict[str, dict[str, Any]] = {}
    for side, splay in (("left", -_SPLAY), ("right", _SPLAY)):
        figure[f"{side}_hip"] = {"parent": None, "length": original.LEG_H, "zero": _DOWN + splay}
        figure[f"{side}_knee"] = {"parent": f"{side}_hip", "length": original.LEG_H, "zero": 0.0}
    return figure


def camera(walker: Any, slope: float = 0.0) -> tuple[int, int]:
    """The frame's bottom left corner, in pixels from the world's origin. It climbs with a task's slope."""
    x = walker.hull.position.x
    scroll = max(0.0, x - original.VIEWPORT_W / original.SCALE / 5)
    return int(scroll * original.SCALE), int(rise(x, slope) * original.SCALE)


def joint_poses(walker: Any, slope: float = 0.0) -> dict[str, tuple[float, float, float]]:
    """For each joint: its pivot in the frame's pixels (y down) and its limb's direction at angle 0."""
    left, bottom = camera(walker, slope)
    poses = {}
    for name, joint, limb in zip(JOINTS, walker.joints, walker.legs, strict=True):
        x, y = joint.anchorB
        poses[name] = (
            x * original.SCALE - left,
            original.VIEWPORT_H - (y * original.SCALE - bottom),
            _DOWN + math.degrees(limb.angle - joint.angle),
        )
    return poses
