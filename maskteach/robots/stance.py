"""A robot's legs, and the poses that it might stand in."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np
from scipy.optimize import least_squares

from maskteach.bodies.anatomy import LOWEST
from maskteach.bodies.shapes import geom_shape
from maskteach.errors import RunError
from maskteach.masks.layout import Array

CROUCH = 0.7
"""The share of its length that a leg stands at."""
UPRIGHT_CROUCH = 0.92
"""The same on two legs, whose knees carry more."""
STRAIGHT = 0.96
"""A leg that stands at more of its length cannot push."""
CLEARANCE = 0.15
"""How far a stance keeps the trunk off the floor, and at most any foot, in lengths of a leg."""


@dataclass(frozen=True)
class Leg:
    joints: list[int]
    """The driven ones that are its alone, from the trunk outwards."""
    geoms: list[int]
    """Those beyond the last of them."""
    length: float


class Poser:
    """Puts a skeleton's model into poses. A pose is an angle for each of its `driven` joints."""

    def __init__(self, model: Any, driven: Sequence[int], start: Array | None) -> None:
        self.model, self.data, self.driven = model, mujoco.MjData(model), list(driven)
        self.zero: Array = model.qpos0[model.jnt_qposadr[self.driven]]
        self.low, self.high = np.where(
            model.jnt_limited[self.driven], model.jnt_range[self.driven].T, [[-np.pi], [np.pi]]
        )
        self._shapes = [geom_shape(model, geom) for geom in range(model.ngeom)]
        self.pose(self.zero.clip(self.low, self.high) if start is None else start)
        limbs = list(self._limbs())
        if not limbs:
            raise RunError("no limb has a shape at its end to stand on; give its last links collision geoms")
        lowest = min(limbs, key=lambda limb: self.bottom(limb.geoms))
        level = self.bottom(lowest.geoms) + LOWEST * lowest.length
        self.legs = [limb for limb in limbs if self.bottom(limb.geoms) <= level]
        if len(self.legs) < 3 and self.tip(lowest)[2] > self.data.xanchor[lowest.joints[0], 2]:
            self.legs = []  # an arm

    def pose(self, angles: Array) -> None:
        self.data.qpos[self.model.jnt_qposadr[self.driven]] = angles
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_comPos(self.model, self.data)

    def _above(self, body: int) -> list[int]:
        """The driven joints between the trunk and a body."""
        own = [joint for joint in sorted(self.driven) if self.model.jnt_bodyid[joint] == body]
        return [*self._above(self.model.body_parentid[body]), *own] if body else []

    def _limbs(self) -> Iterator[Leg]:
        paths = {joint: self._above(self.model.jnt_bodyid[joint]) for joint in self.driven}
        ends = [joint for joint in self.driven if not any(joint in path[:-1] for path in paths.values())]
        for end in ends:
            joints = [joint for joint in paths[end] if sum(joint in paths[other] for other in ends) == 1]
            geoms = [geom for geom, body in enumerate(self.model.geom_bodyid) if end in self._above(body)]
            if geoms:
                chain = np.array([*self.data.xanchor[joints], self.tip(Leg(joints, geoms, 0))])
                yield Leg(joints, geoms, float(np.linalg.norm(np.diff(chain, axis=0), axis=1).sum()))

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
        """The middle of a flat foot, or else the far end of the last link."""
        points = self.points(leg.geoms)[:, :3]
        reach = np.linalg.norm(points - self.data.xanchor[leg.joints[-1]], axis=1)
        tip: Array = points[reach >= (0 if len(self._folding(leg)) > 2 else 0.95) * reach.max()].mean(0)
        return tip

    def _folding(self, leg: Leg) -> list[int]:
        """The joints that swing it forwards and backwards."""
        return [joint for joint in leg.joints if abs(self.data.xaxis[joint, 1]) > 0.9]

    def _stretch(self, leg: Leg) -> tuple[float, float]:
        """Seen from the side: how far a leg with a knee reaches down from its hip, and how far it could."""
        chain = np.array([*self.data.xanchor[self._folding(leg)], self.tip(leg)])[:, ::2]
        links = np.linalg.norm(np.diff(chain, axis=0), axis=1)
        return (chain[0, 1] - chain[-1, 1], links.sum()) if len(links) > 1 else (0.0, 0.0)

    def fault(self, angles: Array) -> str:
        """Why this pose is no stance; empty if it could be one."""
        self.pose(angles)
        bottoms, length = [self.bottom(leg.geoms) for leg in self.legs], self.legs[0].length
        limbs = {joint for leg in self.legs for joint in leg.joints}
        trunk = [geom for geom, body in enumerate(self.model.geom_bodyid) if not limbs & {*self._above(body)}]
        if (angles < self.low - 1e-3).any() or (angles > self.high + 1e-3).any():
            return "it lies outside the joints' limits"
        if min(self.bottom(trunk), self.data.subtree_com[1, 2]) < min(bottoms) + CLEARANCE * length:
            return "no limb holds its trunk off the floor"
        if np.ptp(bottoms) > CLEARANCE * length:
            return "its feet are not level"
        return ""

    def is_stiff(self, angles: Array) -> bool:
        self.pose(angles)
        return any(down > STRAIGHT * most > 0 for down, most in map(self._stretch, self.legs))

    def candidates(self, keys: Mapping[str, Array]) -> dict[str, Array]:
        """Poses by what they are called, the likeliest stance first. Straight legs come last."""
        poses = {f"its keyframe {name}".strip(): angles for name, angles in keys.items()}
        poses |= {"its pose in the file": self.zero, "a crouch": self._crouch()}
        poses["the middle of its joints' ranges"] = (self.low + self.high) / 2
        return dict(sorted(poses.items(), key=lambda item: self.is_stiff(item[1])))

    def _crouch(self) -> Array:
        angles = self.zero.clip(self.low, self.high)
        for leg in self.legs:
            own = [self.driven.index(joint) for joint in leg.joints]
            angles[own] = self._bent(leg, own)
        return angles

    def _bent(self, leg: Leg, own: list[int]) -> Array:
        """The angles that put a foot beneath its hip, with a flat foot level; or that lower a sprawling leg."""
        self.pose(self.zero)
        data, folding, is_upright = self.data, self._folding(leg), len(self.legs) <= 2
        target, hip = self.tip(leg), data.xanchor[(folding or leg.joints)[0]].copy()
        turn, length = data.geom_xmat[leg.geoms[0]].copy(), self._stretch(leg)[1]
        hangs = bool(length) and abs(target[1] - hip[1]) < 0.4 * length
        if hangs:
            target[0] = data.subtree_com[1, 0] if is_upright else hip[0]
        target[2] = hip[2] - (
            (UPRIGHT_CROUCH if is_upright else CROUCH) * length if hangs else 0.5 * leg.length
        )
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

    def loads(self, angles: Array) -> Array:
        """The torque at each driven joint, if its foot bore all the weight."""
        self.pose(angles)
        torques, weight = np.zeros(len(self.driven)), self.model.body_subtreemass[1] * self.model.opt.gravity
        for leg in self.legs:
            for joint in leg.joints:
                lever = self.tip(leg) - self.data.xanchor[joint]
                torques[self.driven.index(joint)] = abs(np.cross(lever, weight) @ self.data.xaxis[joint])
        return torques
