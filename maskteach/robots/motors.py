"""What a robot's file says of the motor at each joint."""

import math
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np
from mujoco import mjtBias, mjtDyn, mjtEq, mjtGain, mjtJoint, mjtTrn

UNLIMITED = (-math.inf, math.inf)
Ends = tuple[float, float]


@dataclass
class Motor:
    """In the joint's own units, with the gear worked in. What the file does not say is 0, or unlimited."""

    kp: float = 0.0
    kv: float = 0.0
    torques: Ends = UNLIMITED
    targets: Ends = UNLIMITED
    """The positions that it may be asked for; or the speeds, if it has `kv` alone."""
    armature: float = 0.0
    damping: float = 0.0
    """Both come on top of the joint's own."""
    delay: float = 0.0
    lag: float = 0.0
    """The time constant with which it follows a command."""


def read_motors(model: Any, bodies: list[int]) -> tuple[dict[str, Motor], dict[str, list[str]]]:
    """The motors by their joints' names; and each actuator that no servo can replace, with the links that it moves.

    In a file without actuators, each hinge and slide has a motor, unless it is tied to another.
    """
    plain = [
        joint
        for joint, body in enumerate(model.jnt_bodyid)
        if body in bodies[1:]
        and mjtJoint(model.jnt_type[joint]) in (mjtJoint.mjJNT_HINGE, mjtJoint.mjJNT_SLIDE)
    ]
    by_joint: dict[int, list[Motor]] = {}
    others: dict[str, list[str]] = {}
    for actuator, (joint, _) in enumerate(model.actuator_trnid.tolist()):
        is_on_joint = mjtTrn(model.actuator_trntype[actuator]) in (
            mjtTrn.mjTRN_JOINT,
            mjtTrn.mjTRN_JOINTINPARENT,
        )
        is_muscle = model.actuator_gaintype[actuator] == mjtGain.mjGAIN_MUSCLE
        if is_on_joint and joint in plain and not is_muscle:
            by_joint.setdefault(joint, []).append(_motor(model, actuator))
        else:
            others[model.actuator(actuator).name] = _moved_links(model, actuator, bodies)
    if not by_joint and not any(others.values()):
        tied = model.eq_obj1id[(model.eq_type == mjtEq.mjEQ_JOINT) & model.eq_active0.astype(bool)]
        by_joint = {joint: [Motor()] for joint in plain if joint not in tied}
    return {
        model.joint(joint).name: _together(model, joint, each) for joint, each in by_joint.items()
    }, others


def _motor(model: Any, actuator: int) -> Motor:
    """MuJoCo's force is gain * control + bias, and the joint's torque is that times the gear."""
    gear, gain = float(model.actuator_gear[actuator, 0]) or 1.0, float(model.actuator_gainprm[actuator, 0])
    is_affine = model.actuator_biastype[actuator] == mjtBias.mjBIAS_AFFINE
    constant, by_length, by_speed = (model.actuator_biasprm[actuator, :3] * is_affine).tolist()
    dynamics, is_fixed = mjtDyn(model.actuator_dyntype[actuator]), model.actuator_gaintype[actuator] == 0
    control = getattr(model, "actuator_ctrladr", range(model.nu))[actuator]  # MuJoCo 3 has one each
    span = model.actuator_ctrlrange[control] if model.actuator_ctrllimited[control] else UNLIMITED
    if dynamics == mjtDyn.mjDYN_INTEGRATOR:
        span = model.actuator_actrange[actuator] if model.actuator_actlimited[actuator] else UNLIMITED
    motor = Motor(
        kp=max(-by_length, 0.0) * gear**2,
        kv=max(-by_speed, 0.0) * gear**2,
        armature=float(model.actuator_armature[actuator]) * gear**2,
        damping=float(model.actuator_damping[actuator]) * gear**2,
        delay=float(model.actuator_delay[actuator]),
    )
    if dynamics in (mjtDyn.mjDYN_FILTER, mjtDyn.mjDYN_FILTEREXACT):
        motor.lag = float(model.actuator_dynprm[actuator, 0])
    if model.actuator_forcelimited[actuator]:
        motor.torques = _scaled(model.actuator_forcerange[actuator], gear)
    if motor.kp or motor.kv:
        stiffness = -by_length if motor.kp else -by_speed
        motor.targets = _scaled(
            span, (gain / stiffness if is_fixed else 1) / gear, constant / stiffness / gear
        )
    elif is_fixed:
        motor.torques = within(motor.torques, _scaled(span, gain * gear))
    return motor


def _together(model: Any, joint: int, motors: list[Motor]) -> Motor:
    """Several actuators on one joint add up, and the joint's own limit holds for them all."""
    whole = Motor(kp=sum(each.kp for each in motors), kv=sum(each.kv for each in motors))
    whole.torques = sum(each.torques[0] for each in motors), sum(each.torques[1] for each in motors)
    if model.jnt_actfrclimited[joint]:
        whole.torques = within(whole.torques, _scaled(model.jnt_actfrcrange[joint], 1))
    whole.targets = max(motors, key=lambda each: (each.kp, each.kv)).targets
    whole.armature, whole.damping = (
        sum(getattr(each, name) for each in motors) for name in ("armature", "damping")
    )
    whole.delay, whole.lag = (max(getattr(each, name) for each in motors) for name in ("delay", "lag"))
    return whole


def _scaled(ends: Any, factor: float, offset: float = 0.0) -> Ends:
    low, high = sorted(float(end) * (factor or 1.0) + offset for end in ends)
    return low, high


def within(first: Ends, second: Ends) -> Ends:
    return max(first[0], second[0]), min(first[1], second[1])


def _moved_links(model: Any, actuator: int, bodies: list[int]) -> list[str]:
    """Those whose joints it turns. One that pushes from outside, such as a thruster, turns none."""
    kind, target = mjtTrn(model.actuator_trntype[actuator]), model.actuator_trnid[actuator, 0]
    moved: Any = []
    if kind in (mjtTrn.mjTRN_JOINT, mjtTrn.mjTRN_JOINTINPARENT):
        moved = [model.jnt_bodyid[target]]
    elif kind in (mjtTrn.mjTRN_TENDON, mjtTrn.mjTRN_SLIDERCRANK):
        data = mujoco.MjData(model)
        mujoco.mj_fwdPosition(model, data)
        row = getattr(model, "actuator_outadr", range(model.nu))[actuator]
        moved = np.unique(
            model.dof_bodyid[data.moment_colind[data.moment_rowadr[row] :][: data.moment_rownnz[row]]]
        )
    return [model.body(body).name for body in moved if body in bodies[1:]]
