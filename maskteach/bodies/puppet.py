"""A body that a person poses by its handles: the limbs follow by inverse kinematics, and planted feet stay put."""

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from maskteach.bodies.anatomy import Anatomy, Limb
from maskteach.bodies.sketch import Outline, Sketch
from maskteach.masks.layout import Array

TRUNK, NOSE = "trunk", "nose"
APART = 0.25
"""The least distance between two handles of a limb, as a share of its length."""
ROUNDS = 12
DAMPING = 0.08
Angles = dict[str, float]
Limits = Mapping[str, tuple[float, float]]


class Handle(NamedTuple):
    limb: Limb
    body: int
    point: Array
    """In that body's frame."""
    joints: tuple[str, ...]
    """Those that move it."""
    at: str
    """The joint that it sits on, or else the last one before it."""


class Puppet:
    """Angles are in degrees, by the names of the controls. Points are in the pixels of the sketch's frame."""

    def __init__(self, anatomy: Anatomy, sketch: Sketch) -> None:
        self._anatomy, self.sketch, self._data = anatomy, copy(sketch), mujoco.MjData(anatomy.model)
        named = zip(anatomy.names, anatomy.controls, strict=True)
        self._joints = {name: each.joint for name, each in named if each.is_angle and each.joint is not None}
        model, posed = anatomy.model, anatomy.posed
        self.stance = {
            name: float(np.degrees(anatomy.stance[model.jnt_qposadr[at]]))
            for name, at in self._joints.items()
        }
        self.handles = {
            name: each
            for limb in (*anatomy.legs, *anatomy.arms)
            for name, each in self._handles(limb).items()
        }
        self.angles: Angles = dict(self.stance)
        self._root = posed.xpos[anatomy.trunk].copy()
        self.height = float(self._root[2])
        """The trunk's, in its stance."""
        self._feet = {leg: posed.geom_xpos[list(leg.foot)] for leg in anatomy.legs}
        self._is_free = bool(model.njnt and model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE)
        self._turn, self._shift = Rotation.identity(), np.zeros(3)
        self._rest = self._shift
        self._planted: list[Limb] = []
        self.focus = self.sketch.focus(posed)
        self._place()

    def _handles(self, limb: Limb) -> dict[str, Handle]:
        model, posed = self._anatomy.model, self._anatomy.posed
        names = [name for joint in limb.joints for name, each in self._joints.items() if each == joint]
        if not names:
            return {}
        anchors, last = (
            posed.xanchor[[self._joints[name] for name in names]],
            model.jnt_bodyid[limb.joints[-1]],
        )
        own = posed.geom_xpos[
            list(limb.foot) or model.body_weldid[model.geom_bodyid] == model.body_weldid[last]
        ]
        end = own[own[:, 0] > own[:, 0].max() - 1e-3].mean(0) if len(own) else posed.xipos[last]
        least = APART * np.linalg.norm(np.diff([*anchors, end], axis=0), axis=1).sum()

        def handle(body: int, point: Array, joints: Sequence[str], at: str) -> Handle:
            return Handle(
                limb, body, (point - posed.xpos[body]) @ posed.xmat[body].reshape(3, 3), tuple(joints), at
            )

        found, latest = {}, 0
        for index, name in enumerate(names):
            if np.linalg.norm(anchors[index] - anchors[latest]) > least:
                found[name], latest = (
                    handle(model.jnt_bodyid[self._joints[name]], anchors[index], names[:index], name),
                    index,
                )
        is_short = np.linalg.norm(end - anchors[latest]) < least
        tip = "_".join(filter(None, [limb.side, ("toe" if is_short else "foot") if limb.foot else "hand"]))
        return found | {
            tip: handle(last, end, names[latest:] if is_short and limb.foot else names, names[-1])
        }

    def _place(self) -> None:
        """The kinematics, with the whole body then shifted, which suits any kind of root."""
        model, data = self._anatomy.model, self._data
        data.qpos[:] = self._anatomy.stance
        data.qpos[model.jnt_qposadr[list(self._joints.values())]] = np.radians(
            [self.angles[name] for name in self._joints]
        )
        if self._is_free:
            own = Rotation.from_quat(np.roll(data.qpos[3:7], -1))
            data.qpos[3:7] = np.roll((self._turn * own).as_quat(), 1)
        mujoco.mj_kinematics(model, data)
        for points in data.xpos, data.xanchor:
            points += self._shift
        data.geom_xpos[model.geom_bodyid > 0] += self._shift

    def set(self, angles: Mapping[str, float]) -> None:
        """Moves the joints. The trunk stays where `stand` or `hang` put it."""
        self.angles, self._shift = self.stance | dict(angles), self._rest
        self._place()

    def stand(self, angles: Mapping[str, float], planted: Collection[str]) -> None:
        """In this pose, on the feet of these sides, or else on all."""
        self.angles, self._turn, self._shift = self.stance | dict(angles), Rotation.identity(), np.zeros(3)
        self._planted = [leg for leg in self._anatomy.legs if leg.side in planted] or list(self._anatomy.legs)
        self._place()
        if self._planted:
            gaps = np.concatenate(
                [self._feet[leg] - self._data.geom_xpos[list(leg.foot)] for leg in self._planted]
            )
            self._shift = np.array([*gaps[:, :2].mean(0), gaps[:, 2].max()])
            self._place()
        self._rest = self._shift

    def hang(
        self, angles: Mapping[str, float], height: float | None, turns: Sequence[float], limits: Limits
    ) -> None:
        """With the trunk at this height, and these degrees about x, y and z. Legs give way to the ground."""
        self.angles, self._planted = self.stance | dict(angles), []
        self._turn = Rotation.from_euler("xyz", turns, degrees=True)
        self._rest = self._shift = np.array([0, 0, 0 if height is None else height - self.height])
        self._place()
        for leg, floor in self._feet.items():
            if (depth := (floor - (feet := self._data.geom_xpos[list(leg.foot)]))[:, 2].max()) > 0:
                self._keep_feet(
                    {leg: floor if np.ptp(turns) == 0 else feet + np.array([0, 0, depth])}, limits
                )

    def _point(self, name: str) -> Array:
        data, trunk = self._data, self._anatomy.trunk
        if name in self.handles:
            _, body, point, *_ = self.handles[name]
            return np.asarray(data.xpos[body] + data.xmat[body].reshape(3, 3) @ point)
        lever = np.zeros(3)
        lever[1 if self._facing() == 0 else 0] = 0.35 * self.sketch.span * (name == NOSE)
        return np.asarray(data.xpos[trunk] + self._turn.apply(lever))

    def points(self) -> dict[str, tuple[float, float]]:
        """Those of the handles, from back to front, and then of the trunk and its nose."""
        names = [*self.handles, TRUNK, NOSE]
        seen = self.sketch.in_frame(np.array([self._point(name) for name in names]), self.focus).tolist()
        order = [*sorted(range(len(self.handles)), key=lambda at: -seen[at][2]), -2, -1]
        return {names[at]: (seen[at][0], seen[at][1]) for at in order}

    def outlines(self) -> list[Outline]:
        return self.sketch.outlines(
            self._data, [leg in self._planted for leg in self._anatomy.legs], focus=self.focus
        )

    def _facing(self) -> int:
        """The world's axis that points most nearly at the camera. A drag keeps to the plane across it."""
        return int(np.abs(self.sketch.camera()[2]).argmax())

    def target(self, name: str, pixel: Sequence[float]) -> Array:
        """The place in the world to which a handle is dragged."""
        start, axes = self._point(name), np.delete(np.eye(3), self._facing(), 0)
        seen = self.sketch.in_frame(np.array([start, *(start + axes)]), self.focus)[:, :2]
        return np.asarray(start + np.linalg.solve((seen[1:] - seen[0]).T, pixel - seen[0]) @ axes)

    def bearing(self, pixel: Sequence[float]) -> tuple[int, float]:
        """The axis about which the nose is dragged, and the degrees about it at which it would point there."""
        axis, (x, y, z) = self._facing(), self.target(TRUNK, pixel) - self._point(TRUNK)
        return axis, float(np.degrees([np.arctan2(z, y), np.arctan2(-z, x), np.arctan2(y, x)][axis]))

    def reach(self, name: str, pixel: Sequence[float], limits: Limits) -> None:
        """Moves a handle there, as far as the joints in `limits` can. The trunk takes the planted legs along."""
        target = self.target(name, pixel)
        if name != TRUNK:
            handle = self.handles[name]
            return self._solve(lambda: self._point(name)[None], target[None], handle.joints, limits)
        feet = {leg: self._data.geom_xpos[list(leg.foot)] for leg in self._planted}
        before, step = (dict(self.angles), self._shift), target - self._point(TRUNK)
        for share in (1, 0.7, 0.45, 0.25, 0.1, 0):  # as far as the legs can follow
            self.angles, self._shift = dict(before[0]), before[1] + share * step
            self._place()
            if not share or self._keep_feet(feet, limits) < 0.01 * self.sketch.span:
                return None

    def _keep_feet(self, places: Mapping[Limb, Array], limits: Limits) -> float:
        """Gives the worst miss."""
        for leg, place in places.items():
            joints = [name for name, joint in self._joints.items() if joint in leg.joints]
            self._solve(lambda: self._data.geom_xpos[list(leg.foot)], place, joints, limits)  # noqa: B023
        return max(
            (
                float(np.abs(self._data.geom_xpos[list(leg.foot)] - place).max())
                for leg, place in places.items()
            ),
            default=0,
        )

    def _solve(
        self, points: Callable[[], Array], targets: Array, joints: Sequence[str], limits: Limits
    ) -> None:
        """Damped least squares. Joints that turn across the plane of the drag take part only where they must."""
        if not (names := [name for name in joints if name in limits]):
            return
        ids, (low, high) = (
            [self._joints[name] for name in names],
            np.radians([limits[name] for name in names]).T,
        )
        angles = np.radians([self.angles[name] for name in names])
        low, high, size = np.minimum(low, angles), np.maximum(high, angles), 0.3 * self.sketch.span
        ease = 0.15 + np.abs(self._data.xaxis[ids, self._facing()])
        for _ in range(ROUNDS):
            now = points()
            slopes = np.cross(self._data.xaxis[ids], now[:, None] - self._data.xanchor[ids]).transpose(
                0, 2, 1
            )
            slopes, miss = (
                slopes.reshape(-1, len(ids)) * ease / size,
                ((targets - now) / size).clip(-0.4, 0.4).ravel(),
            )
            for _ in range(2):  # once more, without the joints that press against a limit
                step = ease * np.linalg.solve(
                    slopes.T @ slopes + DAMPING**2 * np.eye(len(ids)), slopes.T @ miss
                )
                slopes = slopes * ~(((angles <= low) & (step < 0)) | ((angles >= high) & (step > 0)))
            angles = (angles + step.clip(-0.3, 0.3)).clip(low, high)
            self.angles |= dict(zip(names, np.degrees(angles).tolist(), strict=True))
            self._place()
