"""The time step at which a robot is stable, and whether it stands."""

import math
from typing import Any

import mujoco
import numpy as np

from maskteach.errors import RunError
from maskteach.robots.feet import read_feet

TIME_STEPS = (0.005, 0.004, 0.0025, 0.002, 0.001, 0.0005, 0.00025, 0.0002)
"""Each divides a decision."""
MOST_SWING = 1.2
"""How many radians of its swing a spring may go through in one step. At 2 it gains energy."""
WILD_SPEED = 1000.0
RESTS = "more than its feet touch the floor as it stands"
TOPPLES = "it topples, since its weight is not over its feet"


def choose_time_step(model: Any) -> str:
    """Sets the longest one that its springs and constraints allow, and that survives a shaking. Gives the cause."""
    longest, cause = min(_bounds(model), default=(math.inf, ""))
    steps = [step for step in TIME_STEPS if step <= longest] or [TIME_STEPS[-1]]
    for step in steps:
        model.opt.timestep = step
        wild = _wild_joint(model)
        if not wild:
            return cause if step < TIME_STEPS[0] else ""
        cause = f"{wild} is unstable at a longer one"
    raise RunError(
        f"its simulation is unstable at {wild}, even with a time step of {TIME_STEPS[-1]} s; "
        "look for a stiff spring or servo on a light link"
    )


def check_time_step(model: Any) -> None:
    """For servos that a person has changed."""
    for longest, cause in _bounds(model):
        if 1.5 * longest < model.opt.timestep and "joint" in cause:
            raise ValueError(
                f"servos: {cause} for a time step of {model.opt.timestep:g} s; lower its kp, or raise its armature"
            )


def _bounds(model: Any) -> list[tuple[float, str]]:
    stiffness = model.jnt_stiffness.copy()
    stiffness[model.actuator_trnid[:, 0]] -= model.actuator_biasprm[:, 1]
    squares = {
        f"the joint {model.joint(joint).name} is stiff": each * model.dof_invweight0[model.jnt_dofadr[joint]]
        for joint, each in enumerate(stiffness)
    }
    for at, each in enumerate(model.tendon_stiffness * model.tendon_invweight0):
        squares[f"the tendon {model.tendon(at).name or at} is stiff"] = each
    bounds = [(MOST_SWING / math.sqrt(square), words) for words, square in squares.items() if square > 0]
    times = [time for time in model.eq_solref[:, 0] if time > 0]
    return bounds + [(time / 2, "an equality is stiff") for time in times]  # MuJoCo would soften it


def _wild_joint(model: Any) -> str:
    """The joint that runs away while the servos get random commands; empty if none does."""
    data, rng = mujoco.MjData(model), np.random.default_rng(0)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    data.qvel[6:] = rng.uniform(-0.1, 0.1, model.nv - 6)
    middle, reach = model.actuator_ctrlrange.mean(1), np.ptp(model.actuator_ctrlrange, axis=1) / 2
    for step in range(round(0.6 / model.opt.timestep)):
        if step % round(0.1 / model.opt.timestep) == 0:
            data.ctrl = middle + reach * rng.uniform(-0.6, 0.6, model.nu)
        mujoco.mj_step(model, data)
        sizes = np.nan_to_num(
            np.maximum(np.abs(data.qvel), model.opt.timestep * np.abs(data.qacc)), nan=np.inf
        )
        if sizes.max() > WILD_SPEED:  # it stops before MuJoCo would warn, and write a log
            return str(model.joint(model.dof_jntid[sizes.argmax()]).name or "its trunk")
    return ""


def collapse(model: Any) -> str:
    """What becomes of it when its servos hold the stance for two seconds; empty if it stands."""
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    for _ in range(round(2 / model.opt.timestep)):
        mujoco.mj_step(model, data)
        if data.xmat[1, 8] < math.cos(math.radians(25)):
            return TOPPLES
        if data.qpos[2] < 0.55 * model.key_qpos[0, 2]:
            return "it sinks to the floor, since its servos are too soft or a joint of its legs has none"
    on_floor = data.contact.geom[(model.geom_bodyid[data.contact.geom] == 0).any(1)]
    feet = [geom for foot in read_feet(model) for geom in foot]
    return "" if np.isin(on_floor, feet).any(1).all() else RESTS
