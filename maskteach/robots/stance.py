"""A robot's legs, and the poses that it might stand in."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import mujoco
import numpy as np
from scipy.optimize import least_squares

from maskteach.bodies.anatomy import LOWEST, loop_partners
from maskteach.bodies.shapes import AROUND, geom_shape
from maskteach.errors import RunError
from maskteach.masks.layout import Array
from maskteach.robots.ties import Ties

CROUCH = 0.7
"""The share of its length that a leg stands at."""
LIGHT_CROUCH = 0.85
"""The same, if it would else sag onto its shins."""
UPRIGHT_CROUCH = 0.92
"""The same on two legs, whose knees carry more."""
STRAIGHT = 0.96
"""A leg that stands at more of its length cannot push."""
CLEARANCE = 0.15
"""How far a stance keeps the trunk off the floor, and at most any foot, in lengths of a leg."""
SOLE = 0.04
"""A geom that ends within this share of a leg's length from its lowest point is part of the foot."""


@dataclass(frozen=True)
class Leg:
    joints: list[int]
    """The driven ones that are its alone, from the trunk outwards."""
    geoms: list[int]
    """Those beyond the last of them."""
    length: float
    others: list[int] = field(default_factory=list)
    """Its other driven joints: a wheel, or those of the second half of a closed loop."""


class Poser:
    """Puts a robot's model into poses. A pose is an angle, or a length, for each of its `driven` joints.

    `start` is a whole qpos, in which its legs are looked for. `spinning` names the joints that have speed servos.
    """

    def __init__(self, model: Any, driven: Sequence[int], start: Array, spinning: Sequence[int]) -> None:
        self.model, self.data, self.driven = model, mujoco.MjData(model), list(driven)
        self.places = model.jnt_qposadr[self.driven]
        self.zero: Array = model.qpos0[self.places]
        self.is_hinge: Array = model.jnt_type[self.driven] == mujoco.mjtJoint.mjJNT_HINGE
        self.low, self.high = np.where(
            model.jnt_limited[self.driven], model.jnt_range[self.driven].T, [[-np.pi], [np.pi]]
        )
        self._shapes = [geom_shape(model, geom) for geom in range(model.ngeom)]
        self._ties, self._start = Ties(model, driven), start
        self._paths: list[list[int]] = [[]]
        """For each body, the driven joints between the trunk and it."""
        for body in range(1, model.nbody):
            own = [joint for joint in sorted(driven) if model.jnt_bodyid[joint] == body]
            self._paths.append([*self._paths[model.body_parentid[body]], *own])
        self.pose(start[self.places].clip(self.low, self.high))
        self.wheels = [joint for joint in self.driven if self._is_wheel(joint, joint in spinning)]
        limbs = list(self._limbs())
        if not limbs:
            raise RunError("no limb has a shape at its end to stand on; give its last links collision geoms")
        lowest = min(limbs, key=lambda limb: self.bottom(limb.geoms))
        level = self.bottom(lowest.geoms) + LOWEST * lowest.length
        self.legs = [limb for limb in limbs if self.bottom(limb.geoms) <= level]
        if len(self.legs) < 3 and self.tip(lowest)[2] > self.data.xanchor[lowest.joints[0], 2]:
            self.legs = []  # an arm
        in_legs = {joint for leg in self.legs for joint in (*leg.joints, *leg.others)}
        self.is_in_leg = np.array([joint in in_legs for joint in self.driven])

    def pose(self, angles: Array) -> None:
        qpos = self._start.copy()
        qpos[self.places] = angles
        self.data.qpos = self._ties.closed(qpos)
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_comPos(self.model, self.data)

    def beyond(self, joint: int) -> list[int]:
        """The geoms that a joint moves: the solid ones, if there are any."""
        model = self.model
        geoms = [geom for geom, body in enumerate(model.geom_bodyid) if joint in self._paths[body]]
        paired = {*model.pair_geom1, *model.pair_geom2}
        solid = [
            each
            for each in geoms
            if model.geom_contype[each] | model.geom_conaffinity[each] or each in paired
        ]
        return solid or geoms

    def _is_wheel(self, joint: int, has_speed_servo: bool) -> bool:
        """Whether it turns without end, and what it turns is round."""
        is_last = not any(joint in path[:-1] for path in self._paths)
        if self.model.jnt_limited[joint] or not (is_last and self.is_hinge[self.driven.index(joint)]):
            return False
        if has_speed_servo or not self.beyond(joint):
            return has_speed_servo
        points, across = self.points(self.beyond(joint)), np.linalg.svd(self.data.xaxis[[joint]])[2][1:]
        reaches = ((points[:, :3] - self.data.xanchor[joint]) @ (AROUND @ across).T + points[:, 3:]).max(0)
        return bool(reaches.min() > 0.9 * reaches.max())

    def _limbs(self) -> Iterator[Leg]:
        paths = {joint: self._paths[self.model.jnt_bodyid[joint]] for joint in self.driven}
        paths = {joint: path[: path.index(joint) + 1] for joint, path in paths.items()}
        ends = [joint for joint in self.driven if not any(joint in path[:-1] for path in paths.values())]
        own = {
            end: [each for each in paths[end] if sum(each in paths[other] for other in ends) == 1]
            for end in ends
        }
        halves: dict[int, list[int]] = {}
        for bodies in loop_partners(self.model):
            pair = [end for end in ends if any(self._paths[body][-1:] == [end] for body in bodies)]
            if len(pair) == 2:
                first, second = sorted(pair, key=self._foot_rank)
                halves[first], own[second] = own[second], []
        for end in ends:
            joints, geoms = [each for each in own[end] if each not in self.wheels], self.beyond(end)
            others = [each for each in own[end] if each in self.wheels] + halves.get(end, [])
            if geoms and not joints and others:
                joints, others = others, []
            if geoms and joints:
                chain = np.array([*self.data.xanchor[joints], self.tip(Leg(joints, geoms, 0, others))])
                yield Leg(joints, geoms, float(np.linalg.norm(np.diff(chain, axis=0), axis=1).sum()), others)

    def _foot_rank(self, end: int) -> tuple[bool, float]:
        geoms = self.beyond(end)
        return not self.model.geom_contype[geoms].any(), round(self.bottom(geoms), 3)

    def leg_links(self) -> set[str]:
        """The names of the bodies that the legs' joints move."""
        hips = {leg.joints[0] for leg in self.legs}
        return {self.model.body(body).name for body, path in enumerate(self._paths) if hips & set(path)}

    def foot(self, leg: Leg) -> list[int]:
        """The geoms that a leg stands on, in the present pose."""
        return [
            geom for geom in leg.geoms if self.bottom([geom]) <= self.bottom(leg.geoms) + SOLE * leg.length
        ]

    def points(self, geoms: Sequence[int]) -> Array:
        """Those of their shapes, each with its radius as a fourth number."""
        rows = []
        for geom in geoms:
            points, radius = self._shapes[geom]
            placed = points @ self.data.geom_xmat[geom].reshape(3, 3).T + self.data.geom_xpos[geom]
            rows.append(np.column_stack([placed, np.full(len(placed), radius)]))
        return np.concatenate(rows)

    def bottom(self, geoms: Sequence[int]) -> float:
        return float(np.min(self.points(geoms) @ [0, 0, 1, -1])) if geoms else np.inf

    def tip(self, leg: Leg) -> Array:
        """The middle of a flat foot or of a wheel, or else the far end of the last link."""
        points = self.points(leg.geoms)[:, :3]
        if set(leg.others) & set(self.wheels):
            return np.array(points.mean(0))
        reach = np.linalg.norm(points - self.data.xanchor[leg.joints[-1]], axis=1)
        tip: Array = points[reach >= (0 if len(self._folding(leg)) > 2 else 0.95) * reach.max()].mean(0)
        return tip

    def _folding(self, leg: Leg) -> list[int]:
        """The joints that swing it forwards and backwards."""
        hinges = [joint for joint in leg.joints if self.is_hinge[self.driven.index(joint)]]
        return [joint for joint in hinges if abs(self.data.xaxis[joint, 1]) > 0.9]

    def _stretch(self, leg: Leg) -> tuple[float, float]:
        """Seen from the side: how far a leg with a knee reaches down from its hip, and how far it could."""
        chain = np.array([*self.data.xanchor[self._folding(leg)], self.tip(leg)])[:, ::2]
        links = np.linalg.norm(np.diff(chain, axis=0), axis=1)
        return (chain[0, 1] - chain[-1, 1], links.sum()) if len(links) > 1 else (0.0, 0.0)

    def fault(self, angles: Array) -> str:
        """Why this pose is no stance; empty if it could be one."""
        self.pose(angles)
        bottoms, length = [self.bottom(leg.geoms) for leg in self.legs], self.legs[0].length
        bodies = enumerate(self.model.geom_bodyid)
        trunk = [geom for geom, body in bodies if body and not self._paths[body]]
        is_out = (angles < self.low - 1e-3) | (angles > self.high + 1e-3)
        if (is_out & self.is_in_leg).any():
            return "it lies outside the joints' limits"
        if min(self.bottom(trunk), self.data.subtree_com[1, 2]) < min(bottoms) + CLEARANCE * length:
            return "no limb holds its trunk off the floor"
        if np.ptp(bottoms) > CLEARANCE * length:
            return "its feet are not level"
        aside = np.array([self.tip(leg)[1] for leg in self.legs]) - self.data.subtree_com[1, 1]
        if max(aside.min(), -aside.max()) > CLEARANCE * length:
            return "its feet are all to one side of it"
        return ""

    def is_stiff(self, angles: Array) -> bool:
        self.pose(angles)
        return any(down > STRAIGHT * most > 0 for down, most in map(self._stretch, self.legs))

    def candidates(self, keys: Mapping[str, Array]) -> dict[str, Array]:
        """Poses by what they are called, the likeliest stance first. Straight legs come last."""
        poses = {f"its keyframe {name}".strip(): angles for name, angles in keys.items()}
        poses |= {
            "its pose in the file": self.zero,
            "a crouch": self._crouch(UPRIGHT_CROUCH if len(self.legs) <= 2 else CROUCH),
        }
        poses |= {"a light crouch": self._crouch(LIGHT_CROUCH)} if len(self.legs) > 2 else {}
        poses["the middle of its joints' ranges"] = np.where(
            self.is_in_leg, (self.low + self.high) / 2, self.zero
        )
        return dict(sorted(poses.items(), key=lambda item: self.is_stiff(item[1])))

    def _crouch(self, share: float) -> Array:
        angles = self.zero.clip(self.low, self.high)
        for leg in self.legs:
            own = [self.driven.index(joint) for joint in leg.joints]
            angles[own] = self._bent(leg, own, share)
        return angles

    def _bent(self, leg: Leg, own: list[int], share: float) -> Array:
        """The angles that put a foot beneath its hip, with a flat foot level; or that lower a sprawling leg."""
        self.pose(self.zero)
        data, folding, is_upright = self.data, self._folding(leg), len(self.legs) <= 2
        target, hip = self.tip(leg), data.xanchor[(folding or leg.joints)[0]].copy()
        turn, length = data.geom_xmat[leg.geoms[0]].copy(), self._stretch(leg)[1]
        hangs = bool(length) and abs(target[1] - hip[1]) < 0.4 * length
        if hangs:
            target[0] = data.subtree_com[1, 0] if is_upright else hip[0]
        target[2] = hip[2] - (share * length if hangs else 0.5 * leg.length)
        low, high, angles = self.low[own] + 1e-3, self.high[own] - 1e-3, self.zero.copy()

        def misses(values: Array) -> Array:
            angles[own] = values
            self.pose(angles)
            place = (self.tip(leg) - target) / leg.length * ([1, 1, 1] if hangs else [0.1, 0.1, 1])
            tilt = (data.geom_xmat[leg.geoms[0]] - turn) * (len(folding) > 2)
            return np.concatenate([place, tilt, 0.01 * (values - self.zero[own])])

        def bent(way: float) -> Any:
            start = self.zero[own].copy()
            if hangs:  # a straight knee could bend either way
                knee = leg.joints.index(folding[1])
                start[knee] += way * np.sign(data.xaxis[folding[1], 1])
            return least_squares(misses, start.clip(low, high), bounds=(low, high))

        usual, other = bent(1 if is_upright else -1), bent(-1 if is_upright else 1)
        best: Array = (usual if usual.cost < other.cost + 1e-3 else other).x
        return best
