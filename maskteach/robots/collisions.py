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
TRUNK_ROOM = 0.03
"""The same from any other link."""
TOUCHING = 0.003
"""Links that are closer than this in the stance, in the same unit, count as touching."""
_TRIED = np.radians([0, 5, 10, 15, 20])
"""How far an arm is moved outwards: the least of these that makes most of the room."""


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
    """The pose, with the held limbs moved a little where they would be in the legs' way, or rub on the trunk."""
    model, length = poser.model, poser.legs[0].length
    held = np.flatnonzero(~poser.is_in_leg & poser.is_hinge)
    in_leg = {model.geom_bodyid[geom] for leg in poser.legs for geom in poser.beyond(leg.joints[0])}
    limb_of = {at: set(model.geom_bodyid[poser.beyond(poser.driven[at])]) for at in held}
    limb_of = {at: bodies for at, bodies in limb_of.items() if not bodies & in_leg}
    gaps = _Gaps(poser, SWING_ROOM * length)

    def crowding(pose: Array, limb: set[int]) -> float:
        pairs = gaps.at(pose).items()
        spare = (SWING_ROOM - TRUNK_ROOM) * length
        outside = [(pair, depth) for pair, depth in pairs if len(limb & set(pair)) == 1]
        return sum(depth if in_leg & set(pair) else max(depth - spare, 0) for pair, depth in outside)

    poser.pose(angles)
    places, axes = poser.data.xanchor[poser.driven], poser.data.xaxis[poser.driven, 0]
    for at in (at for at in limb_of if places[at, 1] > 0.05 * length and abs(axes[at]) > 0.7):
        twins = [
            each for each in limb_of if np.allclose(places[each] * [1, -1, 1], places[at], 0, 0.02 * length)
        ]
        twins = [each for each in twins if abs(axes[each]) > 0.7][:1]
        outwards, limbs = np.zeros(len(angles)), limb_of[at].union(*(limb_of[each] for each in twins))
        outwards[at], outwards[twins] = np.sign(axes[at]), -np.sign(axes[twins])
        poses = [(angles + outwards * step).clip(low, high) for step in _TRIED]
        left = np.array([crowding(pose, limbs) for pose in poses])
        angles = poses[np.argmax(left <= left.min() + 0.25 * (left[0] - left.min()) + 1e-3 * length)]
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
