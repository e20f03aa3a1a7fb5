"""A robot's servos: what its file says of them, and for the rest, what follows from the load that each one bears."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from mujoco import mjtBias, mjtDyn, mjtGain, mjtLimited, mjtTrn

from maskteach.bodies.anatomy import subtree
from maskteach.errors import RunError
from maskteach.masks.layout import Array
from maskteach.robots.motors import UNLIMITED, Ends, Motor, within
from maskteach.robots.notes import some
from maskteach.robots.stance import Leg, Poser

HELD = 1
"""The actuator group of the servos that belong to no leg."""
REACH = math.radians(45)
"""How far a servo's targets reach from the stance, where its limits leave the room."""
SIDEWAYS_REACH = math.radians(25)
"""The same for a joint that swings a hanging leg sideways, or twists it."""
SLIDE_REACH = 0.25
"""The same for a slide, in lengths of a leg."""
SAG = 0.28
"""In radians: the most that a leg's servo gives way while half of the legs bear the weight."""
SINKING = 0.15
"""The most that one servo lets the trunk sink then, as a share of its height. Sprawling legs need this."""
HELD_SAG = 0.12
"""In radians, for a held joint, with its limb stretched out."""
SATURATION = 0.6
"""In radians: a supplied servo reaches its greatest torque no sooner than so far off its target, if it can stand so."""
DAMPING = 0.16
"""Damping over stiffness, in units of the time that gravity takes over a leg's length."""
ROTOR = 0.008
"""A supplied rotor's inertia over the stiffness, in units of that time squared."""
MOST_ROTOR = 1 / (math.tau * 10) ** 2
"""The most that this comes to. The servo alone would then swing at 10 Hz."""


@dataclass(frozen=True)
class Servo:
    """A command c asks for `stance + reach * c`: an angle, a length, or for a wheel, which has no `kp`, a speed."""

    kp: float
    kv: float
    torques: Ends
    armature: float
    stance: float
    reach: float
    is_held: bool
    delay: float = 0.0
    lag: float = 0.0

    @property
    def greatest_torque(self) -> float:
        return max(map(abs, self.torques))


def servos_of(model: Any) -> dict[str, Servo]:
    """Those of a prepared robot, by their joints' names."""
    servos = {}
    for at, (joint, _) in enumerate(model.actuator_trnid):
        low, high = model.actuator_ctrlrange[at].tolist()
        least, most = model.actuator_forcerange[at].tolist() if model.actuator_forcelimited[at] else UNLIMITED
        servos[model.joint(joint).name] = Servo(
            kp=0.0 - float(model.actuator_biasprm[at, 1]),
            kv=0.0 - float(model.actuator_biasprm[at, 2]),
            torques=(least, most),
            armature=float(model.dof_armature[model.jnt_dofadr[joint]]),
            stance=(low + high) / 2,
            reach=(high - low) / 2,
            is_held=bool(model.actuator_group[at] == HELD),
            delay=float(model.actuator_delay[at]),
            lag=float(model.actuator_dynprm[at, 0]) if model.actuator_dyntype[at] else 0.0,
        )
    return servos


def write_servos(spec: Any, servos: Mapping[str, Servo], stance: Array) -> None:
    """In place of the spec's actuators, with a keyframe in which they hold this qpos. Nothing is left to defaults."""
    for each in (*spec.keys, *spec.actuators):
        spec.delete(each)
    lagging = [servo.stance for servo in servos.values() if servo.lag]
    spec.add_key(name="stance", qpos=stance, ctrl=[servo.stance for servo in servos.values()], act=lagging)
    for name, servo in servos.items():
        joint = spec.joint(name)
        joint.armature, joint.actfrcrange, joint.actfrclimited = (
            servo.armature,
            [0, 0],
            mjtLimited.mjLIMITED_AUTO,
        )
        made = spec.add_actuator(name=name, target=name, trntype=mjtTrn.mjTRN_JOINT, gear=[1, 0, 0, 0, 0, 0])
        made.gaintype, made.gainprm = mjtGain.mjGAIN_FIXED, np.eye(10)[0] * (servo.kp or servo.kv)
        made.biastype, made.biasprm = mjtBias.mjBIAS_AFFINE, [0, 0.0 - servo.kp, 0.0 - servo.kv, *[0] * 7]
        made.dyntype = mjtDyn.mjDYN_FILTEREXACT if servo.lag else mjtDyn.mjDYN_NONE
        made.dynprm = np.eye(10)[0] * (servo.lag or 1)
        made.ctrlrange, made.inheritrange = [servo.stance - servo.reach, servo.stance + servo.reach], 0
        made.forcerange, made.actrange = servo.torques if servo.torques != UNLIMITED else [0, 0], [0, 0]
        made.ctrllimited = made.forcelimited = made.actlimited = mjtLimited.mjLIMITED_AUTO
        made.group, made.armature, made.damping = HELD * servo.is_held, 0, np.zeros_like(made.damping)
        made.delay, made.nsample = (
            servo.delay,
            math.ceil(servo.delay / spec.option.timestep) + bool(servo.delay),
        )
    spec.compiler.autolimits = True


def room(poser: Poser, motors: Mapping[str, Motor]) -> tuple[Array, Array]:
    """The lowest and highest target of each driven joint, by its limits and by its motor's."""
    model, ends = poser.model, []
    for joint, (name, motor) in zip(poser.driven, motors.items(), strict=True):
        limits = tuple(model.jnt_range[joint]) if model.jnt_limited[joint] else UNLIMITED
        ends.append(within(limits, motor.targets if motor.kp else UNLIMITED))
        if ends[-1][0] >= ends[-1][1]:
            raise RunError(f"the ctrlrange of {name} lies outside the joint's range")
    low, high = np.array(ends).T
    return low, high


class Fitter:
    """Fits servos to a robot that stands in the poser's present pose."""

    def __init__(self, poser: Poser, motors: Mapping[str, Motor]) -> None:
        self._poser, self._motors, self._model, self._data = poser, motors, poser.model, poser.data
        self._gravity, legs = -float(poser.model.opt.gravity[2]), poser.legs
        self._weight = poser.model.body_subtreemass[1] * self._gravity
        self._length = float(
            np.mean([np.linalg.norm(poser.tip(leg) - poser.data.xanchor[leg.joints[0]]) for leg in legs])
        )
        self._supplied: dict[str, list[str]] = {"gains": [], "torque limits": [], "rotor inertias": []}
        self._stiffnesses: list[float] = []
        self.needs: dict[str, float] = {}
        """The torque that each joint of a leg needs to stand on all legs."""
        fitted = zip(motors, poser.driven, *room(poser, motors), strict=True)
        servos = {name: self._servo(name, joint, low, high) for name, joint, low, high in fitted}
        self.servos = dict(sorted(servos.items(), key=lambda item: item[1].is_held))

    def _servo(self, name: str, joint: int, low: float, high: float) -> Servo:
        poser, motor, dof = self._poser, self._motors[name], self._model.jnt_dofadr[joint]
        leg = next((leg for leg in poser.legs if joint in (*leg.joints, *leg.others)), None)
        stance = float(self._data.qpos[self._model.jnt_qposadr[joint]])
        is_hinge = poser.is_hinge[poser.driven.index(joint)]
        unit = 1.0 if is_hinge else self._length  # what a radian is to a hinge
        most, time = (
            min(map(abs, motor.torques)) or max(map(abs, motor.torques)),
            self._length / self._gravity,
        )
        wanted, least = self._bearing(name, joint, leg) if leg else self._holding(joint)
        stiffness = motor.kp or self._alike(min(wanted, max(most / SATURATION, min(least, 4 * most)) / unit))
        friction = self._model.dof_damping[dof] + motor.damping
        is_damped = motor.kp and motor.kv + friction > 0
        kv = motor.kv if is_damped else _rounded(max(DAMPING * stiffness * math.sqrt(time) - friction, 0))
        reach = min(self._reach(joint, leg) if is_hinge else SLIDE_REACH * unit, stance - low, high - stance)
        torques = within(
            motor.torques, UNLIMITED if most < math.inf else (-stiffness * unit, stiffness * unit)
        )
        armature = self._model.dof_armature[dof] + motor.armature
        for what, is_stated in zip(self._supplied, (is_damped, most < math.inf, armature), strict=True):
            self._supplied[what] += [] if is_stated else [name]
        armature = armature or _rounded(stiffness * min(ROTOR * time, MOST_ROTOR))
        servo = Servo(stiffness, kv, torques, armature, stance, reach, leg is None, motor.delay, motor.lag)
        return self._for_wheel(servo, joint, motor) if joint in poser.wheels else servo

    def _alike(self, stiffness: float) -> float:
        """Joints that bear nearly the same get the same, so that the two sides do."""
        self._stiffnesses.append(_rounded(stiffness))
        return next(each for each in self._stiffnesses if math.isclose(each, stiffness, rel_tol=0.03))

    def _for_wheel(self, servo: Servo, joint: int, motor: Motor) -> Servo:
        """It is asked for a speed, of at most a brisk run."""
        radius = self._data.xanchor[joint, 2] - self._poser.bottom(self._poser.beyond(joint))
        fastest = 1.5 * math.sqrt(self._gravity * self._length) / max(radius, 0.01 * self._length)
        stated = min(map(abs, motor.targets)) if not motor.kp else math.inf
        reach = stated if 0 < stated < math.inf else _rounded(fastest)
        kv = motor.kv if motor.kv and not motor.kp else _rounded(2 * servo.torques[1] / reach)
        return replace(servo, kp=0.0, kv=kv, stance=0.0, reach=reach)

    def _bearing(self, name: str, joint: int, leg: Leg) -> tuple[float, float]:
        """The stiffness that suits a joint of a leg, and the least with which it bears its share."""
        poser, axis, count = self._poser, self._data.xaxis[joint], len(self._poser.legs)
        share, lever = self._weight / max(count / 2, 1), poser.tip(leg) - self._data.xanchor[joint]
        if not poser.is_hinge[poser.driven.index(joint)]:
            self.needs[name] = self._weight * abs(axis[2]) / count
            return share / (0.25 * SAG * self._length), share * abs(axis[2]) / SAG
        sole = poser.points(poser.foot(leg))[:, :3] - self._data.xanchor[joint]
        arm, sole_arm = abs(np.cross(lever, axis)[2]), np.ptp(np.cross(sole, axis)[:, 2]) / 4
        self.needs[name] = self._weight * arm / count
        # A stride turns the leg against the weight. Two legs have to yield to it, since they keep a balance.
        stride = (0.45 if count <= 2 else 0.9 * min(1, 4 / count)) * self._weight
        distance = max(float(np.linalg.norm(lever)), (0.2 if count <= 2 else 0.9) * self._length)
        height = self._data.qpos[2] - poser.bottom(leg.geoms)
        bounds = share * max(arm, sole_arm) / SAG, share * arm**2 / (SINKING * height), stride * distance
        return max(bounds), share * arm / SAG

    def _holding(self, joint: int) -> tuple[float, float]:
        """The same for a joint that holds what lies beyond it, whichever way that is turned."""
        model, data, body = self._model, self._data, self._model.jnt_bodyid[joint]
        beyond = subtree(model, body)
        mass = model.body_mass[beyond].sum()
        if not self._poser.is_hinge[self._poser.driven.index(joint)]:
            return (mass * self._gravity / (0.1 * HELD_SAG * self._length),) * 2
        squares = ((data.xipos[beyond] - data.xanchor[joint]) ** 2).sum(1)
        inertia = model.body_mass[beyond] @ squares + model.body_inertia[beyond].max(1).sum()
        stiffness = self._gravity * math.sqrt(mass * inertia) / HELD_SAG
        if any(model.jnt_bodyid[leg.joints[0]] in beyond for leg in self._poser.legs):  # a spine
            stiffness = max(stiffness, self._weight * self._length / SAG)
        return stiffness, stiffness

    def _reach(self, joint: int, leg: Leg | None) -> float:
        if leg is None:
            return REACH
        hangs = self._data.xanchor[leg.joints[0], 2] - self._poser.tip(leg)[2] > 0.8 * self._length
        return SIDEWAYS_REACH if hangs and abs(self._data.xaxis[joint, 1]) < 0.45 else REACH

    def weakness(self) -> str:
        """Why its motors cannot hold the stance; empty if they can."""
        gives = {name: self.servos[name].greatest_torque for name in self.needs}
        worst = max(self.needs, key=lambda name: self.needs[name] / gives[name])
        if self.needs[worst] <= gives[worst]:
            return ""
        return (
            f"its motors are too weak for its {self._model.body_subtreemass[1]:.3g} kg: {worst} "
            f"needs {self.needs[worst]:.2g} Nm, and gives {gives[worst]:.2g}"
        )

    def notes(self) -> list[str]:
        servos = self.servos
        wheels = [name for name, servo in servos.items() if not servo.kp]
        held = [name for name, servo in servos.items() if servo.is_held]
        notes = [
            f"{len(servos) - len(wheels)} position servos"
            + f"; speed servos for the wheels {some(wheels)}" * bool(wheels)
        ]
        for what, names in self._supplied.items():
            which = "all joints" if len(names) == len(servos) else some(names)
            notes += [f"supplied {what} for {which}, from the load that each one bears"] * bool(names)
        return notes + [f"{some(held)} belong to no leg, and hold their stance"] * bool(held)


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
