"""A body in poses that a person asks for, and the pose that lifts each foot."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import mujoco
import numpy as np
from scipy.optimize import least_squares

from maskteach.bodies.anatomy import Anatomy, Limb
from maskteach.bodies.puppet import Puppet
from maskteach.bodies.sketch import Sketch
from maskteach.masks.layout import Array

LIFT, UPRIGHT_LIFT = 0.25, 0.12
"""How high a foot is lifted, as a share of its distance from its hip: on more than two legs, and on two or one."""
ANKLE = 0.3
"""A joint that lies within this share from the foot is an ankle, and has no part in the lift."""
MOVED = 8.0
"""The least that a joint moves, in degrees, to count as part of the lift."""


class Mannequin:
    """Angles are in degrees, by the names of the controls. A joint that is not named keeps its stance."""

    def __init__(self, anatomy: Anatomy, sketch: Sketch, whole: Anatomy | None = None) -> None:
        self._whole = whole or anatomy
        """With the joints that are held, too."""
        self._anatomy, self._sketch, self._data = anatomy, sketch, mujoco.MjData(anatomy.model)
        named = zip(anatomy.names, anatomy.controls, strict=True)
        self._joints = {name: each.joint for name, each in named if each.is_angle and each.joint is not None}
        self._ends = {name: self._end(joint) for name, joint in self._joints.items()}

    def _end(self, joint: int) -> tuple[int, Array]:
        """The body that a joint turns, and the far end of its limb in that body's frame."""
        model, posed = self._anatomy.model, self._anatomy.posed
        body, pivot = model.jnt_bodyid[joint], posed.xanchor[joint]
        later = posed.xanchor[model.body_weldid[model.body_parentid[model.jnt_bodyid]] == body]
        own = posed.geom_xpos[model.body_weldid[model.geom_bodyid] == body]
        ends = (
            later
            if len(later)
            else [*own, *(2 * own.mean(0, keepdims=True) - pivot)]
            if len(own) < 2
            else own
        )
        end = max(ends, key=lambda each: np.linalg.norm(each - pivot))
        return body, (end - posed.xpos[body]) @ posed.xmat[body].reshape(3, 3)

    def _pose(self, angles: Mapping[str, float]) -> Any:
        model, data = self._anatomy.model, self._data
        data.qpos[:] = self._anatomy.stance
        for name in angles.keys() & self._joints.keys():
            data.qpos[model.jnt_qposadr[self._joints[name]]] = np.radians(angles[name])
        mujoco.mj_kinematics(model, data)
        return data

    def _tip(self, name: str) -> Array:
        body, end = self._ends[name]
        tip: Array = self._data.xpos[body] + self._data.xmat[body].reshape(3, 3) @ end
        return tip

    def puppet(self) -> Puppet:
        """A new one, with a camera of its own."""
        return Puppet(self._whole, self._sketch)

    @cached_property
    def limbs(self) -> dict[str, str]:
        """For each joint, in the model's order: "leg", "arm" or "trunk"."""
        whole = self._whole
        kinds = {joint: "arm" for arm in whole.arms for joint in arm.joints}
        kinds |= {joint: "leg" for leg in whole.legs for joint in leg.joints}
        named = zip(whole.names, whole.controls, strict=True)
        return {name: kinds.get(each.joint, "trunk") for name, each in named if each.joint is not None}

    def light(self, sides: Collection[str]) -> None:
        """From now on the body's own pictures have the limbs of these sides in yellow."""
        self._sketch.lit = sides

    @cached_property
    def lifts(self) -> dict[str, dict[str, float]]:
        """For each foot's contact, the angles that lift it straight up."""
        return {leg.contact: self._lift(leg) for leg in self._anatomy.legs}

    def _lift(self, leg: Limb) -> dict[str, float]:
        model, posed = self._anatomy.model, self._anatomy.posed
        names = [name for joint in leg.joints for name, each in self._joints.items() if each == joint]
        if not names:
            return {}
        self._pose({})
        anchors = posed.xanchor[[self._joints[name] for name in names]]
        gaps = np.linalg.norm(anchors - self._tip(names[-1]), axis=1)
        names = [name for name, gap in zip(names, gaps, strict=True) if gap >= ANKLE * gaps[0]]
        joints, foot = [self._joints[name] for name in names], self._tip(names[-1])
        stance = np.degrees(self._anatomy.stance[model.jnt_qposadr[joints]])
        low, high = np.where(
            model.jnt_limited[joints], np.degrees(model.jnt_range[joints]).T, [[-180], [180]]
        )
        length = np.linalg.norm(foot - anchors[0])
        lift = LIFT if len(self._anatomy.legs) > 2 else UPRIGHT_LIFT

        def misses(angles: Array) -> Array:
            self._pose(dict(zip(names, angles, strict=True)))
            off = (self._tip(names[-1]) - foot) / length - [0, 0, lift]
            return np.concatenate([off * [0.5, 0.5, 1], 0.0005 * (angles - stance)])

        start = (0.8 * stance + 0.1 * (low + high)).clip(
            low + 0.1, high - 0.1
        )  # a straight knee could bend either way
        found = least_squares(misses, start, bounds=(low, high)).x
        moved = zip(names, found.tolist(), stance.tolist(), strict=True)
        return {name: 5.0 * round(angle / 5) for name, angle, before in moved if abs(angle - before) > MOVED}
