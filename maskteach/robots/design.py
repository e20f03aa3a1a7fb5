"""What all robots of one file share: their model, and how their states become observations."""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import mujoco
import numpy as np
from scipy.ndimage import map_coordinates

from maskteach.bodies.anatomy import Anatomy
from maskteach.bodies.posing import Mannequin
from maskteach.bodies.sketch import Sketch
from maskteach.errors import RunError, suggest
from maskteach.files.fields import fold
from maskteach.masks.layout import Array
from maskteach.robots.courses import Course, add_blocks
from maskteach.robots.feet import read_feet
from maskteach.robots.preparing import DECISION, prepared
from maskteach.robots.servos import HELD, Servo, servos_of, write_servos
from maskteach.robots.sources import format_of, is_text, parsed, robot_file
from maskteach.robots.stability import check_time_step
from maskteach.robots.table import edited
from maskteach.robots.tasks import BUMPS, COURSE, ROUGHEST
from maskteach.robots.ties import Ties
from maskteach.robots.wear import Gauges, add_sensors, cross

FALLEN_TILT = 60.0
FALLEN_HEIGHT = 0.45
"""As a share of the stance's."""
FALLEN_UPRIGHT = 0.7
"""The same on two legs, which cannot rise from a squat."""
LYING = 0.55
"""In a move, a robot that tilts so far has fallen only below this share of its height."""
ROUGH_CELLS = 96
"""Along each side of the rough ground. They lie one height of the stance apart."""
TURNS = ("rolled", "pitched", "turned")
"""The keys of the degrees about the trunk's own x, y and z."""
AHEAD = np.linspace(-1, 2.3, 11)
"""Where the ground's height is read, along the robot's heading, in treads of its stairs."""
ASIDE = 0.45
"""The same to its left and to its right."""
NEAR_STANCE = 0.6
"""With the whole range, the inner half of the commands takes a joint at most this share of the way to a stop."""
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


class Fitting(NamedTuple):
    """The arguments of `Robot` that change what its commands, its observation or a fall mean."""

    drives: tuple[str, ...] = ()
    ends_at: str = "tilt"
    whole_range: bool = False
    sees_ground: bool = False


def design_of(source: str, table: Mapping[str, Any] | None = None, fitting: Fitting = Fitting()) -> "Design":  # noqa: B008
    """A file is read again once it has changed."""
    changed = None if is_text(source) else os.stat(robot_file(source)).st_mtime_ns
    return _design(source, json.dumps(table or {}, default=float), fitting, changed, os.getcwd())


@lru_cache(maxsize=8)
def _design(source: str, table: str, fitting: Fitting, *_: object) -> "Design":
    return Design(prepared(source).text, json.loads(table), fitting)


class Design:
    """An observation is gravity's direction and the turning speeds in the trunk's frame; the angles, speeds and latest
    commands of the legs' joints; and then what no robot senses: the trunk's speeds and height, and the contacts;
    and with `sees_ground`, the ground's heights along its left and its right side, and the sine of its heading.

    Attributes:
        servos: All of them, by their joints' names in the file.
        whole: The anatomy, with a control for each servo. `anatomy` has those of the actions alone.
        driven: For each action, the number of its servo. The legs' come first, and then those that `drives` names.
    """

    def __init__(self, text: str, table: Mapping[str, Any], fitting: Fitting, ground: int = 0) -> None:
        self.key, self.fitting, self._others = (text, table, fitting), fitting, {ground: self}
        spec = _opened(text)
        plain = _compiled(spec)
        self._feet = read_feet(plain)
        whole = Anatomy(plain, feet=self._feet)
        _check(plain, whole, self._feet)
        self.units = np.array([180 / math.pi if each.is_angle else 1000.0 for each in whole.controls])
        """What turns each joint's own unit into degrees or millimetres."""
        self.prepared_servos = servos_of(plain)
        self.servos = edited(self.prepared_servos, whole.names, self.units.tolist(), table)
        self.model = model = self._completed(spec, whole, ground)
        added = model.ngeom - plain.ngeom  # the ground's geoms come first
        self.whole = Anatomy(model, feet=[[geom + added for geom in foot] for foot in self._feet])
        self.observed = np.flatnonzero(model.actuator_group != HELD)
        self.driven = np.array([*self.observed, *map(self._held_servo, fitting.drives)])
        self.anatomy = self.whole.of_controls(self.driven.tolist())
        joints = model.actuator_trnid[self.observed, 0]
        self.angles, self.speeds = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        self.stops = np.where(model.jnt_limited[joints], model.jnt_range[joints].T, [[-np.inf], [np.inf]])
        self.middle, self.reach = (
            model.actuator_ctrlrange.mean(1),
            np.ptp(model.actuator_ctrlrange, axis=1) / 2,
        )
        self.wheels = np.flatnonzero(model.actuator_biasprm[self.observed, 1] == 0)
        self.targets = self._targets()
        """For each servo, what evenly spaced commands from -1 to 1 ask for."""
        model.actuator_ctrlrange = (
            self.targets[:, [0, -1]] if fitting.whole_range else model.actuator_ctrlrange
        )
        self.height, self.gravity = float(model.key_qpos[0, 2]), float(np.linalg.norm(model.opt.gravity))
        self.course = Course(self.height)
        self.sizes = {
            "height": (self.height, 0.08 * self.height, 0.5 * self.height),
            "tilt": (0.0, 20.0, 45.0),
        }
        self.sizes |= dict.fromkeys(TURNS, (0.0, 20.0, 45.0))
        """Of the signals that it can start at: each one's usual value, and the least and greatest width of a path."""
        self.solid_geoms = [geom for body in self.whole.bodies for geom in self.whole.solid_geoms(body)]
        is_upright = len(self._feet) <= 2 and format_of(parsed(text)) > 1
        self.fallen_height = self.height * (FALLEN_UPRIGHT if is_upright else FALLEN_HEIGHT)
        self.pace = math.sqrt(self.gravity * self.height) * 0.6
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

    def _targets(self) -> Array:
        """With the whole range, the inner half of the commands stays near the stance, where fine steps matter."""
        if not self.fitting.whole_range:
            return np.array(self.model.actuator_ctrlrange)
        model, middle, joints = self.model, self.middle[:, None], self.model.actuator_trnid[:, 0]
        is_bounded = model.jnt_limited[joints].astype(bool)[:, None]
        is_wheel = (model.actuator_biasprm[:, 1] == 0)[:, None]
        room = np.where(is_bounded, np.abs(model.jnt_range[joints] - middle), math.pi)
        room = np.maximum(np.where(is_wheel, self.reach[:, None], room), 1e-3)
        near = np.minimum(self.reach[:, None], NEAR_STANCE * room)
        return np.hstack(
            [middle - room[:, :1], middle - near[:, :1], middle, middle + near[:, 1:], middle + room[:, 1:]]
        )

    def aims(self, commands: Array) -> Array:
        """The targets of the driven servos, for commands whose last axis is the action's."""
        driven = self.driven
        if not self.fitting.whole_range:
            return np.asarray(self.middle[driven] + self.reach[driven] * commands)
        place = 2 * (commands + 1)
        low = np.minimum(place.astype(int), 3)
        below, above = self.targets[driven, low], self.targets[driven, low + 1]
        return np.asarray(below + (place - low) * (above - below))

    def _completed(self, spec: Any, anatomy: Anatomy, ground: int) -> Any:
        """With the table's servos, and with sensors. `Episodes` delays the commands, since a task's delay adds to it."""
        plain = anatomy.model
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
        add_sensors(spec, self._feet, _lower_legs(anatomy) if self.fitting.ends_at != "tilt" else ())
        floor = next(iter(spec.worldbody.geoms))
        for geom in [
            *([_bumps(spec, plain)] if ground & BUMPS else []),
            *(add_blocks(spec) if ground & COURSE else []),
        ]:
            _make_ground(spec, geom, floor)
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
        if self.fitting.ends_at != "tilt":
            return "it has fallen once its trunk touches the ground"
        return (
            f"it has fallen once it tilts by {FALLEN_TILT:g} degrees, or sinks to {self.fallen_height:.2f} m"
        )

    def on(self, ground: int) -> "Design":
        """The same on the ground that a task needs."""
        if ground not in self._others:
            self._others[ground] = Design(*self.key, ground)
        return self._others[ground]

    def has_fallen(self, infos: Mapping[str, Array], sensors: Array) -> Array:
        is_tilted = infos["tilt"] > FALLEN_TILT
        if self.fitting.ends_at == "tilt":
            return np.asarray(is_tilted | (infos["height"] < self.fallen_height))
        touches = self.gauges.trunk_touches(sensors) if len(self.contacts) > 2 else infos["touch"]
        return np.asarray(touches | (is_tilted & (infos["height"] < LYING * self.height)))

    @cached_property
    def sketch(self) -> Sketch:
        is_move = self.fitting.ends_at != "tilt"
        sketch = Sketch(self.anatomy, zoom=0.6 if is_move or self.fitting.sees_ground else 1.0)
        sketch.view = "side" if is_move else sketch.view
        return sketch

    @cached_property
    def mannequin(self) -> Mannequin:
        return Mannequin(self.anatomy, self.sketch, self.whole)

    @cached_property
    def for_hardware(self) -> dict[str, Any]:
        """The servos of the actions, and under `held` the others."""
        joints = list(self.servos)
        held = [name for at, name in enumerate(joints) if at not in self.driven]
        found = _columns({joints[at]: self.servos[joints[at]] for at in self.driven})
        found |= {"targets": self.targets[self.driven].tolist()} if self.fitting.whole_range else {}
        found |= {"rate": 1 / DECISION, "observed": len(self.observed), "height": self.height}
        return found | {"held": _columns({name: self.servos[name] for name in held})}

    @cached_property
    def observation_names(self) -> list[str]:
        down, turns, speeds = ([f"{what} {axis}" for axis in "xyz"] for what in ("down", "turning", "speed"))
        kinds, joints = ("angle", "speed", "command"), self.for_hardware["joints"][: len(self.observed)]
        of_joints = [f"the {kind} of {joint}" for kind in kinds for joint in joints]
        ground = [f"the ground {side} {at}" for side in ("left", "right") for at in range(len(AHEAD))]
        seen = [*ground, "heading"] * self.fitting.sees_ground
        return [*down, *turns, *of_joints, *speeds, "height", *self.contacts, *seen]

    def _ground(self, qpos: Array, heading: Array, tasks: Array) -> tuple[Array, Array]:
        """The level beneath each trunk, without bumps, and the ground around it from that. `tasks` has named columns."""
        shape = len(qpos), 2, len(AHEAD)
        if not (tasks["stairs"].any() or tasks["slope"].any() or tasks["rough"].any()):
            return np.zeros(len(qpos)), np.zeros(shape)
        stairs, slope, tread = tasks["stairs"][:, None], tasks["slope"][:, None], self.course.tread
        level = self.course.ground(qpos[:, :1] + tread * np.linspace(-0.6, 0.6, 7), stairs, slope).mean(1)
        offsets = tread * (AHEAD + 1j * np.array([[ASIDE], [-ASIDE]])).ravel()
        places = qpos[:, :1] + 1j * qpos[:, 1:2] + np.exp(1j * heading)[:, None] * offsets
        heights = self.course.ground(places.real, stairs, slope)
        if tasks["rough"].any():
            cells = (np.array([places.imag, places.real]) / (ROUGH_CELLS * self.height) + 0.5) * (
                ROUGH_CELLS - 1
            )
            bumps = map_coordinates(self.on(BUMPS).model.hfield_data.reshape(ROUGH_CELLS, -1), cells, order=1)
            heights = np.maximum(heights, tasks["rough"][:, None] * self.height * bumps)
        return level, (heights - level[:, None]).reshape(shape)

    def read(
        self, qpos: Array, qvel: Array, sensors: Array, commands: Array, tasks: Array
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
        heading = np.arctan2(2 * (w[:, 0] * z - x * y), 1 - 2 * (x * x + z * z))  # by its sideways axis
        level, ground = self._ground(qpos, heading, tasks)
        infos = {
            "height": qpos[:, 2] - level,
            "off_stance": np.degrees(np.sqrt(np.square(angles - self.middle[self.observed]).mean(1))),
            "heading": np.degrees(heading),
            "ground": ground,
            "pitch": np.degrees(np.arctan2(down[:, 0], -down[:, 2])),
            "tilt": np.degrees(np.arccos(np.clip(-down[:, 2], -1, 1))),
            "speed": speeds[:, 0],
            "sideways_speed": speeds[:, 1],
            "turn_speed": qvel[:, 5],
            "distance": np.hypot(qpos[:, 0], qpos[:, 1]),
        }
        infos.update(zip(self.contacts, touches.T, strict=True))
        parts = [down, qvel[:, 3:6], *joints, speeds, infos["height"][:, None], touches]
        if self.fitting.sees_ground:
            parts += [ground.reshape(len(qpos), -1), np.sin(heading)[:, None]]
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


def _lower_legs(anatomy: Anatomy) -> list[int]:
    """For each leg, the body from which on it may touch the ground. A hip counts as part of the trunk."""
    return [int(anatomy.model.jnt_bodyid[leg.joints[int(len(leg.joints) > 2)]]) for leg in anatomy.legs]


def _bumps(spec: Any, plain: Any) -> Any:
    height = plain.key_qpos[0, 2]
    size = ROUGH_CELLS * height / 2, ROUGH_CELLS * height / 2, ROUGHEST * height, height
    spec.add_hfield(
        name="maskteach_bumps",
        nrow=ROUGH_CELLS,
        ncol=ROUGH_CELLS,
        size=size,
        userdata=np.zeros(ROUGH_CELLS**2),
    )
    bumps = spec.worldbody.add_geom(name="maskteach_bumps", type=mujoco.mjtGeom.mjGEOM_HFIELD, pos=[0, 0, 0])
    bumps.hfieldname = "maskteach_bumps"
    return bumps


def _make_ground(spec: Any, geom: Any, floor: Any) -> None:
    """It touches what the floor touches, in the same way."""
    geom.meshname, geom.fromto = "", [np.nan, 0, 0, 0, 0, 0]
    for name in _OF_CONTACTS:
        setattr(geom, name, getattr(floor, name))
    for pair in list(spec.pairs):
        if floor.name in (pair.geomname1, pair.geomname2):
            other = pair.geomname2 if pair.geomname1 == floor.name else pair.geomname1
            alike = {
                name: getattr(pair, name) for name in ("condim", "friction", "solref", "solimp", "margin")
            }
            spec.add_pair(geomname1=geom.name, geomname2=other, **alike)
