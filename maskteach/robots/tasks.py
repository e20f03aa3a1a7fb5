"""The ways in which a real robot, and its world, differ from its file."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import mujoco
import numpy as np

from maskteach.errors import suggest
from maskteach.files.fields import fold, parse_number

ROUGHEST = 0.25
"""The highest bumps, as a share of the stance's height."""
LONGEST_DELAY = 0.1
BUMPS, COURSE = 1, 2
_SERVO_FIELDS = "actuator_gainprm", "actuator_biasprm", "actuator_forcerange"
MODEL_FIELDS = ("body_mass", "body_inertia", "geom_friction", "pair_friction", *_SERVO_FIELDS)
"""What a task changes in a model on flat ground."""
_LIMITS = {
    "mass": (0.7, 3.0),
    "friction": (0.05, 3.0),
    "strength": (0.1, 3.0),
    "delay": (0.0, LONGEST_DELAY),
    "noise": (0.0, 10.0),
    "pushes": (0.0, 10.0),
    "rough": (0.0, ROUGHEST),
    "stairs": (-0.5, 0.5),
    "slope": (-45.0, 45.0),
}
_UNITS = {"stairs": ", in metres", "slope": ", in degrees"}


@dataclass(frozen=True)
class Task:
    mass: float = 1.0
    """Times the robot's own. The difference is put on the trunk."""
    friction: float | None = None
    """None leaves it as the file says."""
    strength: float = 1.0
    """Times the servos' gains and greatest torques."""
    delay: float = 0.0
    """The seconds until a command arrives."""
    noise: float = 0.0
    """Times that of usual sensors."""
    pushes: float = 0.0
    """The most that a push changes the trunk's speed by, in metres a second. One comes every two seconds or so."""
    rough: float = 0.0
    """The height of the ground's bumps, as a share of the stance's."""
    stairs: float = 0.0
    """The rise of each stair of a `Course`, in metres."""
    slope: float = 0.0
    """That of its ramps, in degrees."""

    @property
    def ground(self) -> int:
        """Which model it needs: the sum of BUMPS and COURSE, or 0 on flat ground."""
        return BUMPS * bool(self.rough) + COURSE * bool(self.stairs or self.slope)

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Self:
        values = {fold(name): parse_number(value) for name, value in given.items()}
        for name, value in values.items():
            if name not in _LIMITS:
                raise ValueError(f"unknown setting {name!r}; {suggest(name, _LIMITS)}")
            if not _LIMITS[name][0] <= value <= _LIMITS[name][1]:
                raise ValueError(
                    f"{name} is {value:g}; keep it within {list(_LIMITS[name])}{_UNITS.get(name, '')}"
                )
        if values.get("stairs") and values.get("slope"):
            raise ValueError("a course has stairs or a slope; give them in two tasks")
        return cls(**values)

    def apply(self, model: Any, plain: Any, data: Any) -> None:
        """Makes `model` what `plain` is under this task. `data` is overwritten."""
        trunk = int(np.argmax(plain.body_mass * (plain.body_weldid == 1)))
        share = max(1 + (self.mass - 1) * plain.body_subtreemass[1] / plain.body_mass[trunk], 0.1)
        model.body_mass[trunk] = share * plain.body_mass[trunk]
        model.body_inertia[trunk] = share * plain.body_inertia[trunk]
        model.geom_friction[:, 0] = self.friction or plain.geom_friction[:, 0]
        model.pair_friction[:, :2] = self.friction or plain.pair_friction[:, :2]
        for name in _SERVO_FIELDS:
            getattr(model, name)[:] = self.strength * getattr(plain, name)
        model.hfield_data[:] = self.rough / ROUGHEST * plain.hfield_data
        mujoco.mj_setConst(model, data)


def sample_task(rng: np.random.Generator, pace: float) -> dict[str, float]:
    """`pace` is the robot's usual speed. A third of the tasks have rough ground.

    They range from plain to as hard as they come, since a robot that cannot walk yet learns it in the mild ones.
    """
    plain, lows, highs = np.array(
        [
            (1.0, 0.8, 1.0, 0, 0, 0, 0),
            (0.9, 0.4, 0.8, 0, 0, 0, 0),
            (1.3, 1.2, 1.2, 0.06, 1, 0.5 * pace, 0.08 * (rng.random() < 1 / 3)),
        ]
    )
    severity = np.clip(rng.uniform(-0.25, 1.25), 0, 1)
    values = (plain + severity * (rng.uniform(lows, highs) - plain)).round(3).tolist()
    return {each.name: value for each, value in zip(fields(Task), values, strict=False)}
