"""An exported agent in plain MuJoCo, with a load: python walk.py EXPORT ROBOT_FILE SECONDS

It needs neither maskteach nor torch. The run must have `onboard: true`.
"""

import json
import os
import sys

import mujoco
import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before onnxruntime starts, or it reports to its maker
import onnxruntime

agent = onnxruntime.InferenceSession(os.path.join(sys.argv[1], "agent.onnx"))
metadata = agent.get_modelmeta().custom_metadata_map
robot = json.loads(metadata["servos"])
# The joints of the actions, and then those that only hold their stance.
servos = {name: np.array(robot[name] + held) for name, held in robot["held"].items()}
orders = [0.5 if order["name"] == "forward" else 0.0 for order in json.loads(metadata["orders"])]

spec = mujoco.MjSpec.from_file(sys.argv[2])
spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
trunk = spec.worldbody.first_body()
if not trunk.first_joint():
    trunk.add_freejoint()
spec.compiler.fusestatic = False
model = spec.compile()
model.body_mass[1] += model.body_mass.sum() / 5
model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ACTUATION.value  # the loop below is the servos
data = mujoco.MjData(model)
at = np.array([model.joint(name).dofadr[0] for name in servos["joints"]])
model.dof_armature[at], data.qpos[at + 1] = servos["armature"], servos["stance"]
data.qpos[2], seen = 1.02 * robot["height"], at[: robot["observed"]]

inputs = {"state": np.zeros((1, int(metadata["state_size"])), np.float32)}
if orders:
    inputs["orders"] = np.float32([orders])
commands = np.zeros(len(at))
while data.time < float(sys.argv[3]):
    gravity = -data.xmat[1, 6:] if data.time else [0, 0, -1]
    sensed = np.r_[gravity, data.qvel[3:6], data.qpos[seen + 1], data.qvel[seen], commands[: len(seen)]]
    inputs["observation"] = np.float32([sensed])
    [action], inputs["state"], [fault] = agent.run(["action", "next_state", "fault"], inputs)
    if fault:
        sys.exit(f"the agent has no action: fault {fault}")
    commands[: len(action)] = action
    targets = servos["stance"] + servos["reach"] * commands
    for joint, angles in enumerate(robot.get("targets", ())):  # with `whole_range`
        targets[joint] = np.interp(commands[joint], np.linspace(-1, 1, len(angles)), angles)
    for _ in range(round(1 / robot["rate"] / model.opt.timestep)):
        error = targets - data.qpos[at + 1]
        torque = servos["kp"] * error - servos["kv"] * data.qvel[at]
        data.qfrc_applied[at] = np.clip(torque, servos["min_torque"], servos["max_torque"])
        mujoco.mj_step(model, data)
print(f"{np.hypot(*data.qpos[:2]):.1f} m from its start; upright: {data.xmat[1, 8] > 0.5}")
