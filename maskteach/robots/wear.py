"""What a gait does to the machine: the load on each joint, each foot's slip and impact, and what else touches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mujoco import mjtObj, mjtSensor

from maskteach.bodies.anatomy import Anatomy
from maskteach.masks.layout import Array
from maskteach.robots.isolating import free_name

OF_JOINTS = ("", "_speed", "_torque", "_power", "_margin")
"""The endings of the keys that the info has for each joint."""
NO_STOP = 1000.0
"""The margin of a joint without limits."""
NEAR_STOP = 6.0
"""In degrees or millimetres, and at most a fifth of the way from the stance. Wear begins so far from a stop."""
STRAINED = 0.7
"""The share of its greatest torque at which a motor's wear begins."""
HARD_LANDING = 1.5
"""The force on one foot at which wear begins, in weights of the robot."""
COSTS = {"stop": 0.3, "strain": 0.1, "power": 0.03, "slip": 0.1, "impact": 0.05, "touch": 0.3}
"""In a reward that pays about 1 for a good decision. Each is for a quantity that has no unit, and so suits any size."""
_FOUND, _FORCE, _PLACE = 1, 2, 16
_NET_FORCE = 3
_NEXT_AXIS = np.array([1, 2, 0])


def cross(first: Array, second: Array) -> Array:
    """numpy's own takes several times as long on so few rows."""
    crossed: Array = first * second.take(_NEXT_AXIS, -1) - first.take(_NEXT_AXIS, -1) * second
    return crossed.take(_NEXT_AXIS, -1)


def add_sensors(spec: Any, feet: list[list[int]], limbs: Sequence[int] = ()) -> None:
    """In place of the spec's own, in the order in which `Gauges` reads them. `limbs` are bodies that may touch the ground."""
    geoms, trunk = spec.geoms, spec.bodies[1]
    soles = [geoms[geom] for foot in feet for geom in foot]
    for geom in soles:
        geom.name = geom.name or free_name("foot", {each.name for each in geoms})
    trunk.name = trunk.name or free_name("trunk", {each.name for each in spec.bodies})
    for sensor in list(spec.sensors):
        spec.delete(sensor)
    contact, ground = mjtSensor.mjSENS_CONTACT, {"reftype": mjtObj.mjOBJ_BODY, "refname": "world"}
    whole = {"objtype": mjtObj.mjOBJ_XBODY, "objname": trunk.name, "intprm": [_FOUND, 0, 1]}
    spec.add_sensor(type=contact, **whole, **ground)
    spec.add_sensor(type=contact, **whole, reftype=mjtObj.mjOBJ_XBODY, refname=trunk.name)
    for geom in soles:
        own = {"objtype": mjtObj.mjOBJ_GEOM, "objname": geom.name}
        spec.add_sensor(type=contact, **own, **ground, intprm=[_FOUND | _FORCE | _PLACE, _NET_FORCE, 1])
        for kind in (mjtSensor.mjSENS_FRAMEPOS, mjtSensor.mjSENS_FRAMELINVEL, mjtSensor.mjSENS_FRAMEANGVEL):
            spec.add_sensor(type=kind, **own)
    for actuator in spec.actuators:
        spec.add_sensor(
            type=mjtSensor.mjSENS_ACTUATORFRC, objtype=mjtObj.mjOBJ_ACTUATOR, objname=actuator.name
        )
    for limb in (spec.bodies[body] for body in limbs):
        limb.name = limb.name or free_name("limb", {each.name for each in spec.bodies})
        spec.add_sensor(type=contact, **(whole | {"objname": limb.name}), **ground)


class Gauges:
    """Reads the sensors of many robots. A torque and an impact are the greatest of a decision's physics steps."""

    def __init__(self, anatomy: Anatomy, units: Array, pace: float) -> None:
        model, sizes = anatomy.model, [len(leg.foot) for leg in anatomy.legs]
        joints = model.actuator_trnid[:, 0]
        self._units, self._pace = units, pace
        self._angles, self._speeds = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        stops = np.where(model.jnt_limited[joints], model.jnt_range[joints].T, [[-np.inf], [np.inf]])
        self._low, self._high = stops * units
        stance = model.key_qpos[0, self._angles] * units
        self._near = np.clip(np.minimum(stance - self._low, self._high - stance) / 2, 1, NEAR_STOP)
        forces = np.where(model.actuator_forcelimited, model.actuator_forcerange.T, [[-np.inf], [np.inf]])
        self.least, self.most = np.minimum(forces[0], -1e-9), np.maximum(forces[1], 1e-9)
        self._weight = model.body_subtreemass[1] * np.linalg.norm(model.opt.gravity)
        self._soles = slice(2, 2 + 16 * sum(sizes))
        self._torques = slice(self._soles.stop, self._soles.stop + len(joints))
        self._by_foot = np.repeat(np.eye(len(sizes)), sizes, 0)
        self.feet = [leg.side or "foot" for leg in anatomy.legs]
        self._keys = [name + ending for ending in OF_JOINTS for name in anatomy.names]
        self._keys += [foot + ending for ending in ("_slip", "_impact") for foot in self.feet]

    def touches(self, sensors: Array) -> Array:
        """Whether each foot is on the ground, for the values of one physics step."""
        touches: Array = sensors[..., self._soles][..., ::16] @ self._by_foot > 0
        return touches

    def trunk_touches(self, sensors: Array) -> Array:
        """Whether more than the `limbs` of `add_sensors` touched the ground, in any physics step."""
        touches: Array = (sensors[:, :, 0] - sensors[:, :, self._torques.stop :].sum(2)).max(1) > 0
        return touches

    def read(self, qpos: Array, qvel: Array, sensors: Array) -> tuple[Array, dict[str, Array]]:
        """The feet's touches, and columns for the info. `sensors` has the shape (robots, physics steps, values)."""
        angles, speeds = qpos.take(self._angles, 1) * self._units, qvel.take(self._speeds, 1)
        margins = np.minimum(np.minimum(angles - self._low, self._high - angles), NO_STOP)
        torques = sensors[:, :, self._torques]
        highest, lowest = torques.max(1), torques.min(1)
        strain = np.maximum(highest / self.most, lowest / self.least)
        peaks = np.where(highest / self.most >= lowest / self.least, highest, lowest)
        powers = torques[:, -1] * speeds

        soles = sensors[:, :, self._soles].reshape(*sensors.shape[:2], -1, 16)
        forces = np.abs(soles[..., 3])
        loads, last = forces @ self._by_foot, soles[:, -1]
        gliding = last[..., 10:13] + cross(last[..., 13:16], last[..., 4:7] - last[..., 7:10])
        slips = (
            (np.hypot(gliding[..., 0], gliding[..., 1]) * forces[:, -1])
            @ self._by_foot
            / (loads[:, -1] + 1e-9)
        )
        impacts = loads.max(1) / self._weight
        touch = (sensors[:, :, 0] - soles[..., 0].sum(2)).max(1) > 0
        self_contact = sensors[:, :, 1].max(1) > 0

        wear = COSTS["stop"] * np.clip(1 - margins / self._near, 0, 1).sum(1)
        wear += COSTS["strain"] * np.clip((strain - STRAINED) / (1 - STRAINED), 0, 1).sum(1)
        wear += COSTS["power"] * np.abs(powers).sum(1) / (self._weight * self._pace)
        wear += COSTS["slip"] * slips.sum(1) / self._pace
        wear += COSTS["impact"] * np.clip(impacts - HARD_LANDING, 0, 4).sum(1)
        wear += COSTS["touch"] * (touch.astype(float) + self_contact)
        table = np.concatenate([angles, speeds * self._units, peaks, powers, margins, slips, impacts], 1)
        columns = dict(zip(self._keys, table.T, strict=True))
        return self.touches(sensors[:, -1]), columns | {
            "touch": touch,
            "self_contact": self_contact,
            "wear": wear,
        }
