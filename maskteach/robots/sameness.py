"""Whether a run's prepared robot is the one that a source gives."""

from typing import Any

import mujoco
import numpy as np

from maskteach.robots.preparing import prepared
from maskteach.robots.sources import format_of, is_text, parsed, robot_file, text_of


def is_same_robot(source: str, text: str) -> bool:
    """A prepared file must have that very text. Another may have been prepared otherwise by an earlier release."""
    kept, own = parsed(text), prepared(source).text
    if format_of(parsed(source if is_text(source) else robot_file(source))) or format_of(kept) == format_of(
        parsed(own)
    ):
        return _plain(parsed(own)) == _plain(kept)
    old, new = (_build(mujoco.MjModel.from_xml_string(each)) for each in (text, own))
    return old.keys() <= new.keys() and all(np.allclose(old[name], new[name], 2e-3, 1e-4) for name in old)


def _plain(root: Any) -> list[str]:
    return text_of(root).split()


def _build(model: Any) -> dict[str, Any]:
    """For each joint: its place beside the first, its axis, its range, and the mass that it moves."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    found = {"": model.body_subtreemass[1]}
    for joint in model.actuator_trnid[:, 0]:
        place, mass = data.xanchor[joint] - data.xanchor[1], model.body_subtreemass[model.jnt_bodyid[joint]]
        found[model.joint(joint).name] = [*place, *data.xaxis[joint], *model.jnt_range[joint], mass]
    return found
