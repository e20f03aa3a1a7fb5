"""What all robots of one file share: their model, and how their states become observations."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import mujoco
import numpy as np

from maskteach.bodies.anatomy import Anatomy
from maskteach.bodies.posing import Mannequin
from maskteach.bodies.sketch import Sketch
from maskteach.errors import RunError, suggest
from maskteach.files.fields import fold
from maskteach.masks.layout import Array
from maskteach.robots.feet import read_feet
from maskteach.robots.preparing import DECISION, prepared
from maskteach.robots.servos import HELD, Servo, servos_of, write_servos
from maskteach.robots.sources import format_of, is_text, parsed, robot_file
from maskteach.robots.stability import check_time_step
from maskteach.robots.table import edited
from maskteach.robots.tasks import ROUGHEST
from maskteach.robots.ties import Ties
from maskteach.robots.wear import Gauges, add_sensors, cross

FALLEN_TILT = 60.0
FALLEN_HEIGHT = 0.45
"""As a share of the stance's."""
FALLEN_UPRIGHT = 0.7
"""The same on two legs, which cannot rise from a squat."""
BUMPS = 96
"""Along each side of the rough ground. They lie one height of the stance apart."""
_MEMORY = 2**24
"""In bytes, for the contacts of one step. A stranger's robot could ask for any amount."""
_OF_CONTACTS = (
    "contype",
    "conaffinity",
    "condim",
    "priority",
    "friction",
    "solref",
    "solimp",
    "margin",
)


def design_of(source: str, table: Mapping[str, Any] | None = None, drives: Sequence[str] = ()) -> "Design":
    """A file is read again once it has changed."""
    changed = None if is_text(source) else os.stat(robot_file(source)).st_mtime_ns
    return _design(source, json.dumps(table or {}, default=float), tuple(drives), changed, os.getcwd())


@lru_cache(maxsize=8)
def _design(source: str, table: str, drives: tuple[str, ...], *_: object) -> "Design":
    return Design(prepared(source).text, json.loads(table), drives)


class Design:
    """An observation is gravity's direction and the turning speeds in the trunk's frame; the angles, speeds and latest
    commands of the legs' joints; and then what no robot senses: the trunk's speeds and height, and the contacts.

    Attributes:
        servos: All of them, by their joints' names in the file.
        whole: The anatomy, with a control for each servo. `anatomy` has those of the actions alone.
        driven: For each action, the number of its servo. The legs' come first, and then those that `drives` names.
    """

    def __init__(
        self, text: str, table: Mapping[str, Any], drives: Sequence[str], is_rough: bool = False
    ) -> None:
        self.key = text, table, drives
        spec = _opened(text)
        plain = _compiled(spec)
        self._feet = read_feet(plain)
        whole = Anatomy(plain, feet=self._feet)
        _check(plain, whole, self._feet)
        self.units = np.array([180 / math.pi if each.is_angle else 1000.0 for each in whole.controls])
        """What turns each joint's own unit into degrees or millimetres."""
        self.prepared_servos = servos_of(plain)
        self.servos = edited(self.prepared_servos, whole.names, self.units.tolist(), table)
        self.model = model = self._completed(spec, plain, is_rough)
        added = model.ngeom - plain.ngeom  # the ground's geoms come first
        self.whole = Anatomy(model, feet=[[geom + added for geom in foot] for foot in self._feet])
        self.observed = np.flatnonzero(model.actuator_group != HELD)
        self.driven = np.array([*self.observed, *map(self._held_servo, drives)])
        self.anatomy = self.whole.of_controls(self.driven.tolist())
        joints = model.actuator_trnid[self.observed, 0]
        self.angles, self.speeds = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        self.middle, self.reach = (
            model.actuator_ctrlrange.mean(1),
            np.ptp(model.actuator_ctrlrange, axis=1) / 2,
        )
        self.wheels = np.flatnonzero(model.actuator_biasprm[self.observed, 1] == 0)
        self.height = float(model.key_qpos[0, 2])
        is_upright = len(self._feet) <= 2 and format_of(parsed(text)) > 1
        self.fallen_height = self.height * (FALLEN_UPRIGHT if is_upright else FALLEN_HEIGHT)
        self.pace = math.sqrt(np.linalg.norm(model.opt.gravity) * self.height) * 0.6
        """A brisk speed for its size, in metres a second."""
        self.substeps = round(DECISION / model.opt.timestep)
        self.delays = np.array([servo.delay for servo in self.servos.values()])[self.driven]
        self.contacts = [leg.contact for leg in self.whole.legs]
        count = len(self.observed)
        self.sensed = 6 + 3 * count
        self.noise = np.repeat([0.03, 0.15, 0.01, 0.8, 0.0], [3, 3, count, count, count])
        """The spread of each sensed value on usual sensors."""
        self.noise[6 : 6 + 2 * count] *= np.tile(180 / math.pi / self.units[self.observed], 2)
        self.gauges = Gauges(self.whole, self.units, self.pace)
        self.ties = Ties(model, model.actuator_trnid[:, 0].tolist())
        self.scratch = mujoco.MjData(model)

    def _completed(self, spec: Any, plain: Any, is_rough: bool) -> Any:
        """With the table's servos, and with sensors. `Episodes` delays the commands, since a task's delay adds to it."""
        for name, servo in self.servos.items():
            joint = plain.joint(name)
            room = (
                min(servo.stance - joint.range[0], joint.range[1] - servo.stance)
                if joint.limited[0]
                else math.inf
            )
            if servo.reach > max(room + 1e-4, self.prepared_servos[name].reach):
                unit = self.units[list(self.servos).index(name)]
                raise ValueError(
                    f"servos: {name} would be aimed past its stop; keep its reach within {room * unit:.1f}"
                )
        if self.servos != self.prepared_servos or plain.actuator_delay.any():
            at_once = {name: replace(servo, delay=0.0) for name, servo in self.servos.items()}
            write_servos(spec, at_once, plain.key_qpos[0])
        for name, servo in self.servos.items():
            before = self.prepared_servos[name].greatest_torque
            if servo.greatest_torque != before < math.inf:  # so that its limit of speed stays
                spec.joint(name).damping[2] *= servo.greatest_torque / before
        add_sensors(spec, self._feet)
        if is_rough:
            _add_bumps(spec, plain)
        model = _compiled(spec)
        if self.servos != self.prepared_servos:
            check_time_step(model)
        model.hfield_data[:] = np.random.default_rng(0).random(len(model.hfield_data))
        return model

    def _held_servo(self, name: str) -> int:
        held = {self.whole.names[at]: at for at, servo in enumerate(self.servos.values()) if servo.is_held}
        if fold(name) not in held:
            raise ValueError(f"drives: {name!r} is no held joint of this robot; {suggest(fold(name), held)}")
        return held[fold(name)]

    @property
    def fall_words(self) -> str:
        return (
            f"it has fallen once it tilts by {FALLEN_TILT:g} degrees, or sinks to {self.fallen_height:.2f} m"
        )

    @cached_property
    def rough(self) -> "Design":
        return Design(*self.key, is_rough=True)

    @cached_property
    def sketch(self) -> Sketch:
        return Sketch(self.anatomy)

    @cached_property
    def mannequin(self) -> Mannequin:
        return Mannequin(self.anatomy, self.sketch)

    @cached_property
    def for_hardware(self) -> dict[str, Any]:
        """The servos of the actions, and under `held` the others."""
        joints = list(self.servos)
        held = [name for at, name in enumerate(joints) if at not in self.driven]
        found = _columns({joints[at]: self.servos[joints[at]] for at in self.driven})
        found |= {"rate": 1 / DECISION, "observed": len(self.observed), "height": self.height}
        return found | {"held": _columns({name: self.servos[name] for name in held})}

    @cached_property
    def observation_names(self) -> list[str]:
        down, turns, speeds = ([f"{what} {axis}" for axis in "xyz"] for what in ("down", "turning", "speed"))
        kinds, joints = ("angle", "speed", "command"), self.for_hardware["joints"][: len(self.observed)]
        of_joints = [f"the {kind} of {joint}" for kind in kinds for joint in joints]
        return [*down, *turns, *of_joints, *speeds, "height", *self.contacts]

    def read(
        self, qpos: Array, qvel: Array, sensors: Array, commands: Array
    ) -> tuple[Array, dict[str, Array]]:
        """The observations, and a column for each key of the info. Every array has a row for each robot.

        `sensors` has the shape (robots, physics steps, values).
        """
        w, axis = qpos[:, 3:4], qpos[:, 4:7]
        x, y, z = axis.T
        down = np.array([2 * (w[:, 0] * y - x * z), -2 * (w[:, 0] * x + y * z), 2 * (x * x + y * y) - 1]).T
        twist = 2 * cross(qvel[:, :3], axis)
        speeds = qvel[:, :3] + w * twist + cross(twist, axis)
        touches, gauges = self.gauges.read(qpos, qvel, sensors)
        angles = qpos.take(self.angles, 1)
        angles[:, self.wheels] = 0  # it grows without end
        joints = angles, qvel.take(self.speeds, 1), commands[:, : len(self.observed)]
        infos = {
            "height": qpos[:, 2],
            "pitch": np.degrees(np.arctan2(down[:, 0], -down[:, 2])),
            "tilt": np.degrees(np.arccos(np.clip(-down[:, 2], -1, 1))),
            "speed": speeds[:, 0],
            "sideways_speed": speeds[:, 1],
            "turn_speed": qvel[:, 5],
            "distance": np.hypot(qpos[:, 0], qpos[:, 1]),
        }
        infos.update(zip(self.contacts, touches.T, strict=True))
        parts = down, qvel[:, 3:6], *joints, speeds, qpos[:, 2:3], touches
        return np.concatenate(parts, 1, dtype=np.float32), gauges | infos


def _columns(servos: Mapping[str, Servo]) -> dict[str, Any]:
    columns: dict[str, Any] = {"joints": list(servos)}
    for name in ("stance", "reach", "kp", "kv", "armature"):
        columns[name] = [getattr(servo, name) for servo in servos.values()]
    for end, name in enumerate(("min_torque", "max_torque")):
        columns[name] = [servo.torques[end] for servo in servos.values()]
    return columns


def _opened(text: str) -> Any:
    try:
        spec = mujoco.MjSpec.from_string(text)
    except ValueError as cause:
        raise _unusable(cause) from None
    spec.memory, spec.njmax, spec.nconmax, spec.nstack = _MEMORY, -1, -1, -1
    return spec


def _compiled(spec: Any) -> Any:
    try:
        return spec.compile()
    except ValueError as cause:
        raise _unusable(cause) from None


def _unusable(cause: ValueError) -> RunError:
    return RunError(f"MuJoCo cannot use the prepared robot: {' '.join(str(cause).split())}")


def _check(model: Any, anatomy: Anatomy, feet: list[list[int]]) -> None:
    controls, steps = anatomy.controls, DECISION / model.opt.timestep
    needs = {
        "a free joint on its first body": model.njnt and model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE,
        "a keyframe for its stance": model.nkey,
        "servos with a ctrlrange alone": controls
        and all(each.joint is not None and each.kind.endswith("servo") and each.span for each in controls),
        "geoms for each foot": feet and all(feet),
        "a time step that divides 0.02 s into 1 to 200": 1 <= steps <= 200
        and math.isclose(steps, round(steps), rel_tol=1e-4),
    }
    for need, is_met in needs.items():
        if not is_met:
            raise RunError(f"a prepared robot needs {need}; restore that, or run `maskteach init` again")


def _add_bumps(spec: Any, plain: Any) -> None:
    """They touch what the floor touches, in the same way."""
    floor, height = next(iter(spec.worldbody.geoms)), plain.key_qpos[0, 2]
    size = BUMPS * height / 2, BUMPS * height / 2, ROUGHEST * height, height
    spec.add_hfield(name="maskteach_bumps", nrow=BUMPS, ncol=BUMPS, size=size, userdata=np.zeros(BUMPS**2))
    bumps = spec.worldbody.add_geom(name="maskteach_bumps", type=mujoco.mjtGeom.mjGEOM_HFIELD, pos=[0, 0, 0])
    bumps.hfieldname, bumps.meshname, bumps.fromto = "maskteach_bumps", "", [np.nan, 0, 0, 0, 0, 0]
    for name in _OF_CONTACTS:
        setattr(bumps, name, getattr(floor, name))
    for pair in list(spec.pairs):
        if floor.name in (pair.geomname1, pair.geomname2):
            other = pair.geomname2 if pair.geomname1 == floor.name else pair.geomname1
            alike = {
                name: getattr(pair, name) for name in ("condim", "friction", "solref", "solimp", "margin")
            }
            spec.add_pair(geomname1=bumps.name, geomname2=other, **alike)
