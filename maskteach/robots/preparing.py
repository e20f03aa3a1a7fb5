"""From a robot's file to a model that can be trained. The file's model is edited, and gets only what it lacks."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np

from maskteach.errors import RunError
from maskteach.masks.layout import Array
from maskteach.robots.collisions import clear_of_legs, exclude_touching, make_feet_solid
from maskteach.robots.feet import write_feet
from maskteach.robots.isolating import isolated, name_parts, robot_bodies
from maskteach.robots.motors import read_motors
from maskteach.robots.notes import some
from maskteach.robots.reading import RobotFile, read_robot
from maskteach.robots.servos import Fitter, Servo, room, write_servos
from maskteach.robots.sources import (
    DEFAULT,
    FORMAT,
    MARK,
    checked_text,
    format_of,
    is_text,
    parsed,
    robot_file,
    text_of,
)
from maskteach.robots.stability import RESTS, TIME_STEPS, TOPPLES, choose_time_step, collapse
from maskteach.robots.stance import Poser

DECISION = 0.02
"""In seconds."""
MOST_SERVOS = 100
MOST_TEXT = 220 * 1024
"""Of a prepared robot, since a run's config has to hold it."""
INSIDE = 0.1
"""How far a stance keeps from a joint's limits, as a share of its range, and in radians at most."""
ITERATIONS = 20
"""The least that the solver is allowed. It stops once it has converged, which mostly takes two or three."""
_AXES = "It has to face along x, with z up"
_HEAD = "<!-- Prepared by `maskteach init`. The keyframe is the stance. A config's `servos` go before those here. -->\n"


class Prepared(NamedTuple):
    text: str
    notes: list[str]
    """What was supplied, changed or left out."""


def prepared(source: str = DEFAULT) -> Prepared:
    """Of a shipped name, a path, or the text of a robot that is prepared already."""
    place = source if is_text(source) else robot_file(source)
    root = parsed(place)
    if format_of(root):
        return Prepared(checked_text(root, place if isinstance(place, Path) else "the robot"), [])
    if not isinstance(place, Path):
        raise RunError("the robot's text is not one that `maskteach init` has prepared; give its file")
    return _prepare(place, None)


def storable(source: str) -> Prepared:
    """The same, if a run can keep it."""
    made = prepared(source)
    size = len(json.dumps(made.text))
    if size > MOST_TEXT:
        raise RunError(
            f"once prepared, the robot takes {size >> 10} KiB, more than the limit of {MOST_TEXT >> 10}; "
            "give it fewer collision shapes"
        )
    return made


def as_written(source: str, servos: Mapping[str, Servo]) -> Prepared:
    """With the file's own meshes, time step and solver, for a policy that has learned to command these servos."""
    path = robot_file(source)
    if format_of(parsed(path)):
        raise RunError(f"{path}: this robot is prepared; give the file that it was prepared from")
    return _prepare(path, servos)


def _prepare(path: Path, trained: Mapping[str, Servo] | None) -> Prepared:
    file = read_robot(path)
    try:
        return _Preparation(file, trained).result()
    except ValueError as cause:  # MuJoCo's too
        raise RunError(f"{path}: {' '.join(str(cause).split())}") from None


class _Preparation:
    def __init__(self, file: RobotFile, trained: Mapping[str, Servo] | None) -> None:
        name_parts(file.spec)
        source = file.spec.compile()
        if not source.opt.gravity[2] < -0.9 * np.linalg.norm(source.opt.gravity) < 0:
            raise RunError(f"its gravity is {source.opt.gravity.tolist()}, which does not pull down. {_AXES}")
        self.trained, self.speeds, self.stance = trained, file.speeds, np.zeros(0)
        self.motors, self.undriven = read_motors(source, robot_bodies(source))
        if len(self.motors) > MOST_SERVOS:
            raise RunError(f"its {len(self.motors)} motors are more than the limit of {MOST_SERVOS}")
        if not self.motors:
            self._refuse_undriven(None)
            raise RunError("it has no hinge or slide that a servo could drive, and so no legs")
        self.spec, self.notes = isolated(file.spec, source, is_exact=trained is not None)
        self.model = self.spec.compile()
        self.keys = _keyframes(source, self.model)
        driven = [self.model.joint(name).id for name in self.motors]
        spinning = [
            joint for joint, each in zip(driven, self.motors.values(), strict=True) if each.kv and not each.kp
        ]
        starts = [*self.keys.values(), np.array(self.model.qpos0)]
        self.poser = max(
            (Poser(self.model, driven, start, spinning) for start in starts), key=lambda each: len(each.legs)
        )
        self._refuse_undriven(self.poser)
        if not self.poser.legs:
            raise RunError(f"the robot cannot stand: no limb reaches down from its trunk. {_AXES}")

    def _refuse_undriven(self, poser: Poser | None) -> None:
        """The legs cannot do without any of their actuators."""
        links = poser.leg_links() if poser else set()
        needed = [name for name, moved in self.undriven.items() if (links & set(moved) if links else moved)]
        if needed:
            raise RunError(
                f"it cannot drive {some(needed)}: a servo drives one hinge or slide, "
                "and no tendon, ball joint or muscle"
            )

    def result(self) -> Prepared:
        """In the first pose that it stands in; or else in the first in which it rests on more than its feet."""
        if self.trained:
            return self._as_trained(self.trained)
        poser, faults, resting = self.poser, [], []
        for name, pose in poser.candidates(
            {name: key[poser.places] for name, key in self.keys.items()}
        ).items():
            fault, made = poser.fault(pose), None
            if not fault:
                fault, made = self._standing(name, pose)
            if made and (not fault or (fault == TOPPLES and len(poser.legs) <= 2)):
                return made
            resting += [made] if made and fault == RESTS else []
            faults.append((made is not None, f"in {name}, {fault}"))
        if resting:
            return resting[0]
        telling = next((words for was_tried, words in faults if was_tried), faults[-2][1])
        raise RunError(f"the robot cannot stand: {telling}. {_AXES}")

    def _standing(self, name: str, pose: Array) -> tuple[str, Prepared]:
        """What goes wrong in this stance, if anything, and the robot that has it."""
        poser = self.poser
        low, high = _inside(*room(poser, self.motors))
        angles = np.where(poser.is_hinge, np.radians(np.degrees(pose).round()), pose).clip(low, high)
        angles = clear_of_legs(poser, angles, low, high)
        poser.pose(angles)
        fitter = Fitter(poser, self.motors)
        spec, notes = self._completed(angles, fitter.servos)
        notes += self._for_training(spec, fitter.servos)
        fault = fitter.weakness() or collapse(spec.compile())
        if fault:
            notes.append(
                fault
                if fault == RESTS
                else "it topples if it only holds its stance, so it has to learn to balance"
            )
        mass, legs = self.model.body_subtreemass[1], len(poser.legs)
        first = f"{mass:.3g} kg on {legs} leg(s); the stance is {name}, {self.stance[2]:.2f} m high"
        return fault, Prepared(_text(spec), [first, *self.notes, *fitter.notes(), *notes])

    def _as_trained(self, trained: Mapping[str, Servo]) -> Prepared:
        """The gains and targets are the policy's. What the file says of the motors themselves holds."""
        odd = sorted(trained.keys() ^ self.motors.keys())
        if odd:
            raise RunError(f"it is another robot than the run's: only one of them has a motor at {some(odd)}")
        servos = {}
        for name, servo in trained.items():
            motor = self.motors[name]
            armature = self.model.joint(name).armature[0] + motor.armature or servo.armature
            torques = motor.torques if np.isfinite(motor.torques).all() else servo.torques
            servos[name] = replace(
                servo, armature=armature, torques=torques, delay=motor.delay, lag=motor.lag
            )
        spec, notes = self._completed(np.array([servos[name].stance for name in self.motors]), servos)
        own = spec.option.timestep
        spec.option.timestep = DECISION / math.ceil(DECISION / own - 1e-6)
        if not math.isclose(own, spec.option.timestep):
            notes.append(
                f"its time step is {spec.option.timestep:.3g} s, since {own:g} does not divide a decision"
            )
        write_servos(spec, servos, self.stance)
        return Prepared(_text(spec), self.notes + notes)

    def _completed(self, angles: Array, servos: Mapping[str, Servo]) -> tuple[Any, list[str]]:
        """With feet, and with the damping of its motors. It leaves the whole qpos in `stance`."""
        spec, poser = self.spec.copy(), self.poser
        spec.compile()
        notes = exclude_touching(spec, poser, angles)
        feet = [poser.foot(leg) for leg in poser.legs]
        notes += make_feet_solid(spec, self.model, feet)
        write_feet(spec, feet)
        self.stance = poser.data.qpos.copy()
        self.stance[2] -= min(map(poser.bottom, feet))
        spec.add_text(name=MARK, data=str(FORMAT))
        for name, servo in servos.items():
            damping = spec.joint(name).damping
            damping[0] += self.motors[name].damping
            if name in self.speeds:  # it takes all of the torque at that speed, and an eighth at half of it
                damping[2] += servo.greatest_torque / self.speeds[name] ** 3
        if self.speeds.keys() & servos.keys():
            notes.append(
                "its limits of speed hold, as a drag that takes all of a motor's torque at the limit"
            )
        if self.undriven:
            notes.append(f"left out {some(list(self.undriven))}: a servo drives one hinge or slide")
        return spec, notes

    def _for_training(self, spec: Any, servos: Mapping[str, Servo]) -> list[str]:
        """Sets the servos, and the quickest options under which it is stable."""
        option, own = spec.option, spec.option.timestep
        option.integrator, option.solver = (
            mujoco.mjtIntegrator.mjINT_IMPLICITFAST,
            mujoco.mjtSolver.mjSOL_NEWTON,
        )
        option.iterations, option.ls_iterations = (
            max(option.iterations, ITERATIONS),
            max(option.ls_iterations, ITERATIONS),
        )
        # From a cold start the solver converges sooner than from the last step's result, which a new target outdates.
        option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_WARMSTART)
        option.timestep = TIME_STEPS[0]
        write_servos(spec, {name: replace(servo, delay=0) for name, servo in servos.items()}, self.stance)
        model = spec.compile()
        cause = choose_time_step(model)
        option.timestep = model.opt.timestep
        write_servos(spec, servos, self.stance)
        words = f"it trains with an implicit integrator, at a time step of {1000 * option.timestep:g} ms"
        return [
            words
            + f", since {cause}" * bool(cause)
            + f"; the file's is {1000 * own:g}" * (own != option.timestep)
        ]


def _keyframes(source: Any, model: Any) -> dict[str, Array]:
    """The file's, as poses of the robot alone. Those whose names suggest a stance come first."""
    keys = {}
    for key in range(source.nkey):
        qpos = np.array(model.qpos0)
        for joint in range(1, model.njnt):
            own = source.joint(model.joint(joint).name)
            qpos[model.jnt_qposadr[joint] :][: len(own.qpos0)] = source.key_qpos[key, own.qposadr[0] :][
                : len(own.qpos0)
            ]
        keys[source.key(key).name] = qpos
    return dict(sorted(keys.items(), key=lambda item: not any(word in item[0] for word in ("home", "stand"))))


def _inside(low: Array, high: Array) -> tuple[Array, Array]:
    margin = INSIDE * np.minimum(high - low, 1.75)
    return low + margin, high - margin


def _text(spec: Any) -> str:
    spec.compile()
    return f"{_HEAD}{text_of(parsed(spec.to_xml()))}\n"
