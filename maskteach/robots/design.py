"""What all robots of one file share: their model, and how their states become observations."""

import math
import os
from functools import cached_property, lru_cache
from typing import Any
from xml.etree import ElementTree

import mujoco
import numpy as np

from maskteach.bodies.anatomy import Anatomy
from maskteach.bodies.posing import Mannequin
from maskteach.bodies.sketch import Sketch
from maskteach.errors import RunError
from maskteach.masks.layout import Array
from maskteach.robots.preparing import GRAVITY, prepared
from maskteach.robots.skeleton import add
from maskteach.robots.sources import is_text, parsed, robot_file
from maskteach.robots.tasks import ROUGHEST

DECISION = 0.02
"""In seconds."""
FALLEN_TILT = 60.0
FALLEN_HEIGHT = 0.45
"""As a share of the stance's."""
BUMPS = 96
"""Along each side of the rough ground. They lie one height of the stance apart."""
_NEXT_AXIS = np.array([1, 2, 0])
_MEMORY = 2**20
"""In bytes, for the contacts of one step. A stranger's robot could ask for any amount."""


def design_of(source: str) -> "Design":
    """A file is read again once it has changed."""
    return _design(source, None if is_text(source) else os.stat(robot_file(source)).st_mtime_ns, os.getcwd())


@lru_cache(maxsize=8)
def _design(source: str, *_: object) -> "Design":
    return Design(prepared(source).text)


class Design:
    """An observation is gravity's direction and the turning speeds in the trunk's frame; the joints' angles, their
    speeds and the latest commands; and then what no robot senses: the trunk's speeds and height, and the contacts.
    """

    def __init__(self, text: str, is_rough: bool = False) -> None:
        self.text = text
        self.model = model = self._compiled(is_rough)
        self.anatomy = anatomy = Anatomy(model)
        self._check()
        joints = [control.joint for control in anatomy.controls]
        self.angles, self.speeds = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        self.height = float(model.key_qpos[0, 2])
        self.pace = math.sqrt(GRAVITY * self.height) * 0.6
        """A brisk speed for its size, in metres a second."""
        self.middle, self.reach = (
            model.actuator_ctrlrange.mean(1),
            np.diff(model.actuator_ctrlrange)[:, 0] / 2,
        )
        self.substeps = round(DECISION / model.opt.timestep)
        self.contacts = [leg.contact for leg in anatomy.legs]
        self.sensed = 6 + 3 * model.nu
        self.noise = np.repeat([0.03, 0.15, 0.01, 0.8, 0.0], [3, 3, model.nu, model.nu, model.nu])
        """The spread of each sensed value on usual sensors."""
        self.scratch = mujoco.MjData(model)

    def _compiled(self, is_rough: bool) -> Any:
        root = parsed(self.text)
        for element in root.findall("size"):
            root.remove(element)
        add(root, "size", memory=str(_MEMORY))
        if is_rough:
            height = design_of(self.text).height
            size = BUMPS * height / 2, BUMPS * height / 2, ROUGHEST * height, height
            add(add(root, "asset"), "hfield", name="bumps", nrow=BUMPS, ncol=BUMPS, size=size)
            add(add(root, "worldbody"), "geom", type="hfield", hfield="bumps", conaffinity=1, friction=0)
        try:
            model = mujoco.MjModel.from_xml_string(ElementTree.tostring(root, "unicode"))
        except ValueError as cause:
            raise RunError(f"MuJoCo cannot use the prepared robot: {' '.join(str(cause).split())}") from None
        model.hfield_data[:] = np.random.default_rng(0).random(len(model.hfield_data))
        return model

    def _check(self) -> None:
        model, controls = self.model, self.anatomy.controls
        steps = DECISION / model.opt.timestep
        needs = {
            "a free joint on its first body": model.njnt and model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE,
            "a keyframe for its stance": model.nkey,
            "position servos with a ctrlrange alone": controls
            and all(each.is_angle and each.kind == "position servo" and each.span for each in controls),
            "a contact sensor for each foot, and no other": 0 < model.nsensordata == len(self.anatomy.legs),
            "a time step that divides 0.02 s into 1 to 100": 1 <= steps <= 100
            and math.isclose(steps, round(steps)),
        }
        if lacking := next((need for need, is_met in needs.items() if not is_met), None):
            raise RunError(f"a prepared robot needs {lacking}; restore that, or run `maskteach init` again")

    @property
    def fall_words(self) -> str:
        return f"it has fallen once it tilts by {FALLEN_TILT:g} degrees, or sinks to {FALLEN_HEIGHT * self.height:.2f} m"

    @cached_property
    def rough(self) -> "Design":
        return Design(self.text, is_rough=True)

    @cached_property
    def sketch(self) -> Sketch:
        return Sketch(self.anatomy)

    @cached_property
    def mannequin(self) -> Mannequin:
        return Mannequin(self.anatomy, self.sketch)

    @cached_property
    def servos(self) -> dict[str, Any]:
        model = self.model
        return {
            "joints": [model.joint(each.joint).name for each in self.anatomy.controls],
            "stance": self.middle.tolist(),
            "reach": self.reach.tolist(),
            "kp": model.actuator_gainprm[:, 0].tolist(),
            "kv": (0.0 - model.actuator_biasprm[:, 2]).tolist(),
            "max_torque": model.actuator_forcerange[:, 1].tolist(),
            "armature": model.dof_armature[self.speeds].tolist(),
            "rate": 1 / DECISION,
        }

    @cached_property
    def observation_names(self) -> list[str]:
        down, turns, speeds = ([f"{what} {axis}" for axis in "xyz"] for what in ("down", "turning", "speed"))
        kinds, joints = ("angle", "speed", "command"), self.servos["joints"]
        of_joints = [f"the {kind} of {joint}" for kind in kinds for joint in joints]
        return [*down, *turns, *of_joints, *speeds, "height", *self.contacts]

    def read(
        self, qpos: Array, qvel: Array, sensors: Array, commands: Array
    ) -> tuple[Array, dict[str, Array]]:
        """The observations, and a column for each key of the info. Every array has a row for each robot."""
        w, axis = qpos[:, 3:4], qpos[:, 4:7]
        x, y, z = axis.T
        down = np.array([2 * (w[:, 0] * y - x * z), -2 * (w[:, 0] * x + y * z), 2 * (x * x + y * y) - 1]).T
        twist = 2 * _cross(qvel[:, :3], axis)
        speeds = qvel[:, :3] + w * twist + _cross(twist, axis)
        touches = sensors > 0
        joints = qpos.take(self.angles, 1), qvel.take(self.speeds, 1)
        parts = down, qvel[:, 3:6], *joints, commands, speeds, qpos[:, 2:3]
        infos = {
            "height": qpos[:, 2],
            "pitch": np.degrees(np.arctan2(down[:, 0], -down[:, 2])),
            "tilt": np.degrees(np.arccos(np.maximum(-down[:, 2], -1))),
            "speed": speeds[:, 0],
            "sideways_speed": speeds[:, 1],
            "turn_speed": qvel[:, 5],
            "distance": np.hypot(qpos[:, 0], qpos[:, 1]),
        }
        infos.update(zip(self.contacts, touches.T, strict=True))
        return np.concatenate([*parts, touches], 1, dtype=np.float32), infos


def _cross(first: Array, second: Array) -> Array:
    """numpy's own takes several times as long on so few rows."""
    crossed: Array = first * second.take(_NEXT_AXIS, 1) - first.take(_NEXT_AXIS, 1) * second
    return crossed.take(_NEXT_AXIS, 1)
