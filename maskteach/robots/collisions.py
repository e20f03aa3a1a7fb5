"""Which links of a robot may touch: as its file says, but for those that touch as it stands."""

import copy
from typing import Any

import mujoco
import numpy as np

from maskteach.masks.layout import Array
from maskteach.robots.notes import some
from maskteach.robots.stance import Poser

SWING_ROOM = 0.06
"""How far a held limb keeps from a leg, in lengths of a leg."""
TOUCHING = 0.003
"""Links that are closer than this in the stance, in the same unit, count as touching."""
_TRIED = np.radians([5, -5, 10, -10, 20, -20])


class _Gaps:
    """Finds the pairs of links that come within a margin of each other."""

    def __init__(self, poser: Poser, margin: float) -> None:
        self._poser, self._model, self._margin = poser, copy.copy(poser.model), margin
        self._model.geom_margin[:], self._model.geom_gap[:] = margin, 0
        self._model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)
        self._model.body_margin[:] = margin
        self._data = mujoco.MjData(self._model)

    def at(self, angles: Array) -> dict[tuple[int, int], float]:
        """By how much each pair is too close."""
        self._poser.pose(angles)
        self._data.qpos = self._poser.data.qpos
        self._data.qpos[2] = 1000  # off the floor
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_collision(self._model, self._data)
        found: dict[tuple[int, int], float] = {}
        contacts = self._data.contact
        for bodies, distance in zip(
            self._model.geom_bodyid[contacts.geom].tolist(), contacts.dist, strict=True
        ):
            pair = min(bodies), max(bodies)
            if distance < self._margin:
                found[pair] = max(found.get(pair, 0.0), self._margin - distance)
        return found


def clear_of_legs(poser: Poser, angles: Array, low: Array, high: Array) -> Array:
    """The pose, with the held limbs moved a little where they would be in the legs' way."""
    model, length = poser.model, poser.legs[0].length
    held = np.flatnonzero(~poser.is_in_leg & poser.is_hinge)
    in_leg = {model.geom_bodyid[geom] for leg in poser.legs for geom in poser.beyond(leg.joints[0])}
    limb_of = {at: set(model.geom_bodyid[poser.beyond(poser.driven[at])]) for at in held}
    limb_of = {at: bodies for at, bodies in limb_of.items() if not bodies & in_leg}
    gaps = _Gaps(poser, SWING_ROOM * length)

    def crowding(pose: Array, limb: set[int]) -> float:
        pairs = gaps.at(pose).items()
        return sum(depth for pair, depth in pairs if limb & set(pair) and in_leg & set(pair))

    angles = angles.copy()
    for at, limb in limb_of.items():
        is_to_one_side = abs(poser.data.xanchor[poser.driven[at], 1]) > 0.05 * length
        if is_to_one_side and abs(poser.data.xaxis[poser.driven[at], 0]) > 0.7 and crowding(angles, limb):
            poses = [angles + np.eye(len(angles))[at] * step for step in (0, *_TRIED)]
            angles = min(
                (pose.clip(low, high) for pose in poses), key=lambda pose: round(crowding(pose, limb), 4)
            )
    return angles


def exclude_touching(spec: Any, poser: Poser, angles: Array) -> list[str]:
    """Hulls and boxes of links that are nested in each other overlap, and would jam the joints between them."""
    pairs = _Gaps(poser, TOUCHING * poser.legs[0].length).at(angles)
    names = [[poser.model.body(body).name for body in pair] for pair in sorted(pairs)]
    for first, second in names:
        spec.add_exclude(bodyname1=first, bodyname2=second)
    listed = some([" with ".join(pair) for pair in names])
    return [f"links collide as the file says, but not those that touch in the stance: {listed}"] * bool(names)


def make_feet_solid(spec: Any, model: Any, feet: list[list[int]]) -> list[str]:
    [floor] = np.flatnonzero(model.geom_bodyid == 0)
    pairs = {frozenset(pair) for pair in zip(model.pair_geom1, model.pair_geom2, strict=True)}
    meets = (model.geom_contype & model.geom_conaffinity[floor]) | (
        model.geom_conaffinity & model.geom_contype[floor]
    )
    loose = [foot for foot in feet if not any(meets[geom] or {geom, floor} in pairs for geom in foot)]
    geoms, own_kind = spec.geoms, 2**30
    for geom in (geom for foot in loose for geom in foot):
        geoms[geom].contype |= own_kind
        geoms[floor].conaffinity |= own_kind
    return ["its feet did not collide with the floor, and now do"] * bool(loose)
