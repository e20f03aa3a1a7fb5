"""A body as its MuJoCo model describes it: trunk, legs, feet, sides and the joints that mirror each other.

It is taken to face along x, with z up.
"""

import copy
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np
from mujoco import mjtJoint

from maskteach.bodies import naming
from maskteach.bodies.actuators import Control, read_controls
from maskteach.masks.layout import Array

GAUGES = ("height", "pitch", "tilt", "speed", "distance")
"""The keys of a trunk's readings."""
TAKEN = (
    *GAUGES,
    *(
        "sideways_speed",
        "turn_speed",
        "forward",
        "sideways",
        "turn",
        "fell",
        "falls",
        "wear",
        "touch",
        "self_contact",
    ),
    *("pitched", "rolled", "turned", "heading", "off_stance", "ground", "on_path", "is_success"),
    *("steps", "episode_steps", "seconds", "phase", "obs", "info", "choice", "env_reward", "command_change"),
    *(
        "true",
        "false",
        "null",
        "task",
        "episode",
        "last",
        "since",
        "sum",
        "any",
        "all",
        "min",
        "max",
        "sign",
        "abs",
    ),
    *("clip", "sqrt", "degrees", "radians", "exp", "near", "sin", "cos", "atan2"),
)
"""The names that a lesson, its starter or the info has a use for, and so no joint can have."""
OFF_CENTRE = 0.02
"""How far to one side, as a share of the body's size, a limb must be to be a left or a right one."""
LOWEST = 0.25
"""A limb that ends within this share of the trunk's height from the lowest point is a leg."""
MOST_PAIRED = 16
"""The most legs that the roles of a lesson can take."""
INSIDE = np.radians(10)
"""How far a stance keeps from a joint's limit."""
_REFLECT = np.array([1.0, -1.0, 1.0])


@dataclass(frozen=True)
class Limb:
    side: str
    """Such as "left" or "front_right"; empty for a single leg."""
    joints: tuple[int, ...]
    """From the trunk outwards, driven or not."""
    foot: tuple[int, ...] = ()
    """The geoms that it stands on; none for an arm."""

    @property
    def contact(self) -> str:
        return f"{self.side or 'foot'}_down"

    @property
    def other_side(self) -> str:
        return "_".join({"left": "right", "right": "left"}.get(word, word) for word in self.side.split("_"))


def subtree(model: Any, top: int) -> list[int]:
    """A body, and all that it carries."""
    bodies = [int(top)]
    for body in range(top + 1, model.nbody):
        if model.body_parentid[body] in bodies:
            bodies.append(body)
    return bodies


def loop_partners(model: Any) -> list[tuple[int, int]]:
    """The pairs of bodies that an equality joins into a closed loop."""
    kinds = [int(mujoco.mjtEq.mjEQ_CONNECT), int(mujoco.mjtEq.mjEQ_WELD)]
    pairs = []
    for at in np.flatnonzero(np.isin(model.eq_type, kinds) & model.eq_active0.astype(bool)):
        ends = np.array([model.eq_obj1id[at], model.eq_obj2id[at]])
        first, second = model.site_bodyid[ends] if model.eq_objtype[at] == mujoco.mjtObj.mjOBJ_SITE else ends
        pairs.append((int(first), int(second)))
    return pairs


class Anatomy:
    """All that is read once from a model.

    `start` is the `qpos` that episodes begin near, and `feet` has the geoms of each foot, if those are known.
    """

    def __init__(self, model: Any, start: Array | None = None, feet: list[list[int]] | None = None) -> None:
        self.model, self.controls = model, read_controls(model)
        self._driven = [each.joint for each in self.controls if each.joint is not None]
        self.trunk = self._find_trunk()
        self.stance = self._stance(start)
        self.posed = mujoco.MjData(model)
        """The body in its stance."""
        self.posed.qpos[:] = self.stance
        mujoco.mj_kinematics(model, self.posed)
        self.bodies = subtree(model, model.body_rootid[self.trunk]) if self.trunk else []
        self.legs = self._legs(feet or self._feet()) if self.trunk else []
        self.arms = self._arms() if self.legs else []
        self.twins = self._twins()
        """For each joint, the one that takes its place in a mirror, and the sign of that one's angle."""
        self.roles = self._roles()
        self.names = self._names()
        """One for each control."""

    def _path(self, body: int) -> list[int]:
        """From the world, which is left out, to this body."""
        return [*self._path(int(self.model.body_parentid[body])), body] if body else []

    def _joints_to(self, body: int) -> list[int]:
        path = self._path(body)
        return [joint for joint in range(self.model.njnt) if self.model.jnt_bodyid[joint] in path]

    def _find_trunk(self) -> int:
        """The body that moves freely and carries the driven joints; 0 if they are fixed to the world."""
        if not self._driven:
            return 0
        model, shared = self.model, set(range(self.model.njnt))
        for joint in self._driven:
            shared &= set(self._joints_to(model.jnt_bodyid[joint]))
        free = sorted(joint for joint in shared if joint < min(self._driven))
        moves = any(
            mjtJoint(model.jnt_type[joint]) in (mjtJoint.mjJNT_FREE, mjtJoint.mjJNT_SLIDE) for joint in free
        )
        return int(model.jnt_bodyid[free[-1]]) if moves else 0

    def forward_speeds(self) -> list[int]:
        """The entries of `qvel` that move the trunk along x."""
        model = self.model
        kinds = {joint: mjtJoint(model.jnt_type[joint]) for joint in self._joints_to(self.trunk)}
        return [
            int(model.jnt_dofadr[joint])
            for joint, kind in kinds.items()
            if kind == mjtJoint.mjJNT_FREE
            or (kind == mjtJoint.mjJNT_SLIDE and self.posed.xaxis[joint, 0] > 0.9)
        ]

    def _stance(self, start: Array | None) -> Array:
        """The pose that it starts in, or else its first keyframe; with each joint a little off its limits."""
        model = self.model
        is_set = start is not None and np.shape(start) == (model.nq,) and not np.allclose(start, model.qpos0)
        stance = np.array(start if is_set else model.key_qpos[0] if model.nkey else model.qpos0, float)
        for control in self.controls:
            if control.is_angle and control.limits:
                (low, high), at = control.limits, model.jnt_qposadr[control.joint]
                margin = min(INSIDE, (high - low) / 10)
                is_far_out = not low - margin <= stance[at] <= high + margin
                stance[at] = (
                    (low + high) / 2 if is_far_out else np.clip(stance[at], low + margin, high - margin)
                )
        return stance

    def solid_geoms(self, body: int) -> list[int]:
        model = self.model
        paired = {*model.pair_geom1, *model.pair_geom2}
        own = np.flatnonzero(model.geom_bodyid == body).tolist()
        return [
            geom for geom in own if model.geom_contype[geom] or model.geom_conaffinity[geom] or geom in paired
        ]

    def bottom(self, geom: int) -> float:
        """The height of a geom's lowest point in the stance, by its bounding box."""
        upward, (centre, half) = self.posed.geom_xmat[geom, 6:], self.model.geom_aabb[geom].reshape(2, 3)
        return float(self.posed.geom_xpos[geom, 2] + upward @ centre - np.abs(upward) @ half)

    def _feet(self) -> list[list[int]]:
        """For each last driven joint of a limb that reaches the ground, the solid geoms at the limb's ends."""
        solid = {body: geoms for body in self.bodies if (geoms := self.solid_geoms(body))}
        above = {other for body in solid for other in self._path(body)[:-1]}
        ends: dict[int, list[int]] = defaultdict(list)
        for body in solid.keys() - above:
            if driven := [joint for joint in self._joints_to(body) if joint in self._driven]:
                ends[driven[-1]] += solid[body]
        bottoms = {joint: min(map(self.bottom, geoms)) for joint, geoms in ends.items()}
        lowest = min(bottoms.values(), default=np.inf)
        height = self.posed.xpos[self.trunk, 2] - lowest
        if any(self.bottom(geom) <= lowest + 1e-3 for geom in solid.get(self.trunk, ())):
            return []  # it lies on its trunk
        in_order = sorted(ends, key=self._driven.index)
        return [sorted(ends[joint]) for joint in in_order if bottoms[joint] <= lowest + LOWEST * height]

    def _leg_paths(self, feet: list[list[int]]) -> list[list[int]]:
        """The joints on the way to each foot; then those of a closed loop's other half, if that has no foot."""
        paths = [self._joints_to(self.model.geom_bodyid[foot[0]]) for foot in feet]
        taken = {joint for path in paths for joint in path}
        for pair in loop_partners(self.model):
            for near, far in (map(self._joints_to, each) for each in (pair, pair[::-1])):
                owners = [path for path in paths if near and near[-1] in path]
                half = [joint for joint in far if joint not in taken]
                if len(owners) == 1 and set(half) & set(self._driven):
                    owners[0] += half
                    taken.update(half)
        return paths

    def _legs(self, feet: list[list[int]]) -> list[Limb]:
        root, paths = set(self._joints_to(self.trunk)), self._leg_paths(feet)
        chains = [
            [joint for joint in path if joint not in root and sum(joint in other for other in paths) == 1]
            for path in paths
        ]
        places = [self.posed.geom_xpos[foot].mean(0) for foot in feet]
        hands = [self._hand(place, chain) for place, chain in zip(places, chains, strict=True)]
        if len(feet) == 2 and sum(map(bool, hands)) == 1:  # as in thigh and thigh_left
            hands = [hand or ("right" if "left" in hands else "left") for hand in hands]
        legs: list[Limb] = []
        for foot, chain, place, hand in zip(feet, chains, places, hands, strict=True):
            same_side = sorted(
                (-other[0], index) for index, other in enumerate(places) if hands[index] == hand
            )
            row = naming.rows(len(same_side))[same_side.index((-place[0], len(legs)))]
            legs.append(Limb("_".join(filter(None, (row, hand))), tuple(chain), tuple(foot)))
        return legs

    def _hand(self, place: Array, joints: Sequence[int]) -> str:
        """Left, right or neither: by where it is, or in a flat body by its name."""
        centre = self.posed.xpos[self.trunk]
        size = np.linalg.norm(self.posed.xipos[self.bodies] - centre, axis=1).max()
        if abs(aside := place[1] - centre[1]) > OFF_CENTRE * size:
            return "left" if aside > 0 else "right"
        said = {word for joint in joints for word in naming.words(self.model.joint(joint).name)}
        return next((hand for hand in ("left", "right") if said & {hand, hand[0]}), "")

    def _arms(self) -> list[Limb]:
        """The joints outside the legs that lie to one side, if both sides have as many."""
        taken = {*self._joints_to(self.trunk), *(joint for leg in self.legs for joint in leg.joints)}
        found: dict[str, list[int]] = defaultdict(list)
        for joint in range(self.model.njnt):
            if joint not in taken and self.model.jnt_bodyid[joint] in self.bodies:
                found[self._hand(self.posed.xanchor[joint], [joint])].append(joint)
        is_paired = len(found["left"]) == len(found["right"]) > 0
        return [Limb(hand, tuple(found[hand])) for hand in ("right", "left")] if is_paired else []

    def _twins(self) -> dict[int, tuple[int, int]]:
        """Empty unless every limb has its like on the other side."""
        twins = {
            joint: joint for joint in range(self.model.njnt) if self.model.jnt_bodyid[joint] in self.bodies
        }
        for limbs in (self.legs, self.arms):
            for limb in limbs:
                other = next(
                    (each for each in limbs if each.side == limb.other_side and each is not limb), None
                )
                if other is None or len(other.joints) != len(limb.joints):
                    return {}
                twins |= dict(zip(limb.joints, other.joints, strict=True))
        if not self.legs or {twins[joint] for joint in self._driven} != set(self._driven):
            return {}
        return {joint: (twin, self._sign(joint, twin, True)) for joint, twin in twins.items()}

    def _sign(self, joint: int, other: int, across: bool, feet: Sequence[Array] = ()) -> int:
        """-1 if the same motion takes one joint up and the other down. Crossed axes go by how the feet move."""
        axes = self.posed.xaxis[[joint, other]]
        reflect = _REFLECT if across else 1.0
        turns = across and self.model.jnt_type[joint] != mjtJoint.mjJNT_SLIDE
        likeness = (axes[0] * reflect) @ axes[1] * (-1 if turns else 1)
        if abs(likeness) < 0.5 and len(feet):
            likeness = np.prod(np.cross(axes, feet - self.posed.xanchor[[joint, other]])[:, 2])
        return -1 if likeness < 0 else 1

    def opposites(self) -> set[int]:
        """The joints whose angle is the negative of their like on the first limb, in the same pose."""
        found = set()
        for limbs in (self.legs, self.arms):
            for first, limb in ((limbs[0], each) for each in limbs[1:] if self.roles):
                across = ("left" in limb.side) != ("left" in first.side)
                feet = [self.posed.geom_xpos[each.foot[0]] for each in (first, limb) if each.foot]
                pairs = zip(first.joints, limb.joints, strict=False)
                found |= {other for joint, other in pairs if self._sign(joint, other, across, feet) < 0}
        return found

    def _roles(self) -> dict[str, list[str]]:
        """The first leg swings, with every second one behind it and across from it."""
        if not self.twins or len({len(leg.joints) for leg in self.legs}) > 1 or len(self.legs) > MOST_PAIRED:
            return {}
        order = naming.rows(len(self.legs) // 2)
        beats = [order.index(leg.side.rpartition("_")[0]) + ("left" in leg.side) for leg in self.legs]
        swinging = [leg for leg, beat in zip(self.legs, beats, strict=True) if (beat - beats[0]) % 2 == 0]
        return {"swinging": [leg.side for leg in swinging], "planted": [leg.other_side for leg in swinging]}

    def _names(self) -> list[str]:
        named: dict[int | None, str] = {}
        for limbs in (self.legs, self.arms):
            if len(limbs) < 2 or len({len(limb.joints) for limb in limbs}) > 1:
                continue
            alike = list(zip(*(limb.joints for limb in limbs), strict=True))
            shared = [naming.shared_part([self.model.joint(each).name for each in like]) for like in alike]
            parts = naming.usable(shared, [*named.values(), "down"], "joint" if limbs is self.legs else "arm")
            for limb in limbs:
                named |= {
                    joint: f"{limb.side}_{part}" for joint, part in zip(limb.joints, parts, strict=True)
                }
        given = [named.get(each.joint) or "_".join(naming.words(each.label)) for each in self.controls]
        return naming.usable(given, [*TAKEN, *(leg.contact for leg in self.legs)], "joint")

    def of_controls(self, indices: Sequence[int]) -> "Anatomy":
        """The same body, with only these of its controls."""
        part = copy.copy(self)
        part.controls, part.names = [self.controls[at] for at in indices], [self.names[at] for at in indices]
        return part

    def control_twin(self, index: int) -> tuple[int, int] | None:
        """The control that takes this one's place in a mirror, and the sign of its joint's angle."""
        control: Control = self.controls[index]
        if control.joint not in self.twins or self._driven.count(control.joint) > 1:
            return None
        twin, sign = self.twins[control.joint]
        return [each.joint for each in self.controls].index(twin), sign
