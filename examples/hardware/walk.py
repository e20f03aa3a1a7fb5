"""An exported agent in plain MuJoCo, with a load: python walk.py EXPORT ROBOT_FILE SECONDS"""

import sys

import mujoco
import numpy as np

import maskteach

agent, spec = maskteach.load(sys.argv[1]), mujoco.MjSpec.from_file(sys.argv[2])
spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
(trunk := spec.worldbody.first_body()).first_joint() or trunk.add_freejoint()
data, servos = mujoco.MjData(model := spec.compile()), {k: np.array(v) for k, v in agent.servos.items()}
model.body_mass[1] += model.body_mass.sum() / 5
model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ACTUATION.value  # the loop below is the servos
at = np.array([model.joint(name).dofadr[0] for name in servos["joints"]])
model.dof_armature[at], data.qpos[at + 1], data.qpos[2] = servos["armature"], servos["stance"], 0.35
agent.reset()
agent.order(forward=0.5)
commands = np.zeros(len(at))
while data.time < float(sys.argv[3]):
    gravity = -data.xmat[1, 6:] if data.time else [0, 0, -1]
    commands = agent.act(np.r_[gravity, data.qvel[3:6], data.qpos[at + 1], data.qvel[at], commands], {})
    for _ in range(round(1 / servos["rate"] / model.opt.timestep)):
        error = servos["stance"] + servos["reach"] * commands - data.qpos[at + 1]
        torque = servos["kp"] * error - servos["kv"] * data.qvel[at]
        data.qfrc_applied[at] = np.clip(torque, -servos["max_torque"], servos["max_torque"])
        mujoco.mj_step(model, data)
print(f"{np.hypot(*data.qpos[:2]):.1f} m from its start; upright: {data.xmat[1, 8] > 0.5}")
