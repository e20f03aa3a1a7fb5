"""From target angles to an env's own actions: a spring for each motor, and for a servo the target itself.

Saved runs act through these numbers, so they cannot change.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from maskteach.bodies.actuators import Control
from maskteach.bodies.anatomy import Anatomy
from maskteach.masks.layout import Array

WIDEST = math.radians(90)
"""How far targets reach from the stance. They may lie beyond a joint's limits, to push against them."""
STIFFNESS = 1.4
"""The torque that a spring asks for when it is its whole reach off, as a share of the motor's."""
DAMPING = 3.0
"""Damping over stiffness, in steps of the env. With less, a body bounces."""


@dataclass(frozen=True)
class Response:
    """How a lesson is to command a hinge by the env's own actions, from -1 to 1."""

    sign: int
    """Whether a higher command raises the angle."""
    targets: tuple[float, float] | None = None
    """A position servo's, in degrees."""
    stiffness: float = 0.0
    damping: float = 0.0
    """Like `stiffness`, in commands and radians."""


def response(model: Any, control: Control, ends: Array, dt: float) -> Response:
    """`ends` are the control's values for the commands -1 and 1, and a command lasts `dt`."""
    first, last = (ends * control.scale + control.offset).tolist()
    sign, most = 1 if last > first else -1, abs(last - first) / 2
    if control.kind == "position servo":
        low, high = sorted(round(math.degrees(end), 1) for end in (first, last))
        return Response(sign, (low, high))
    if control.kind == "speed servo":  # closes a fifth of the gap in each decision
        return Response(sign, stiffness=0.2 / dt / most)
    stiffness, damping = _spring(model, control, most, WIDEST, dt)
    return Response(sign, None, stiffness / most, damping / most)


def _spring(model: Any, control: Control, torque: float, reach: float, dt: float) -> tuple[float, float]:
    """A stiffness and a damping: as STIFFNESS and DAMPING say, unless updates `dt` apart would shake it."""
    dof = model.jnt_dofadr[control.joint]
    friction, most_damping = model.dof_damping[dof], 0.5 / model.dof_invweight0[dof] / dt
    stiffness = min(STIFFNESS * abs(torque) / reach, 0.5 * (most_damping + friction) / dt)
    return float(stiffness), float(np.clip(DAMPING * stiffness * dt - friction, 0, most_damping))


class Springs:
    """An env's action is `bias + by_command * command + by_angle * angle + by_speed * speed`, within its bounds.

    A command that is no target angle goes through as it is, scaled from -1 to 1 to the env's bounds.
    """

    def __init__(self, anatomy: Anatomy, low: Array, high: Array, dt: float) -> None:
        model, self._low, self._high = anatomy.model, low, high
        joints = [each.joint or 0 for each in anatomy.controls]
        self.angles, self.speeds = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        """Where each control's joint stands in `qpos` and in `qvel`."""
        self._bias, self._by_command = (high + low) / 2, (high - low) / 2
        self._by_angle, self._by_speed = np.zeros((2, len(low)))
        self.targets: dict[int, tuple[float, float]] = {}
        """For each command that this makes a target, the angles in degrees that -1 and 1 stand for."""
        for index, control in enumerate(anatomy.controls):
            if not (
                control.is_angle and (control.limits or anatomy.legs) and joints.count(joints[index]) == 1
            ):
                continue
            if control.kind == "motor" and math.isclose(low[index], -high[index]):
                self._add_spring(anatomy, index, dt)
            elif control.kind == "position servo" and anatomy.legs and self._takes_angles(index, control):
                middle, reach = self._span(anatomy, index, WIDEST)
                self._bias[index] = (middle - control.offset) / control.scale
                self._by_command[index] = reach / control.scale

    def _takes_angles(self, index: int, control: Control) -> bool:
        return bool(control.span and np.allclose(control.span, (self._low[index], self._high[index])))

    def _span(self, anatomy: Anatomy, index: int, most: float) -> tuple[float, float]:
        """The middle and the reach of a joint's targets, in whole degrees so that a lesson can state them."""
        low, high = anatomy.controls[index].limits or (-math.pi, math.pi)
        ends = (anatomy.stance[self.angles[index]], min(high - low, WIDEST, most))
        middle, reach = (
            round(math.degrees(each))
            for each in (ends if anatomy.trunk else ((low + high) / 2, 0.6 * (high - low)))
        )
        self.targets[index] = middle - max(reach, 1), middle + max(reach, 1)
        return math.radians(middle), math.radians(max(reach, 1))

    def _add_spring(self, anatomy: Anatomy, index: int, dt: float) -> None:
        model, control = anatomy.model, anatomy.controls[index]
        torque = control.scale * (control.span[1] if control.span else self._high[index])
        own, rest = model.jnt_stiffness[control.joint], model.qpos_spring[self.angles[index]]
        middle, reach = self._span(anatomy, index, 2 * abs(torque) / own if own else WIDEST)
        (stiffness, damping), per_torque = (
            _spring(model, control, torque, reach, dt),
            self._high[index] / torque,
        )
        # The motor also holds out against the joint's own spring.
        self._bias[index] = per_torque * (stiffness * middle + own * (middle - rest))
        self._by_command[index] = per_torque * (stiffness + own) * reach
        self._by_angle[index] = -per_torque * stiffness
        self._by_speed[index] = -per_torque * damping

    def aim(self, commands: Array) -> Array:
        """The part of the action that stays the same through a decision."""
        aimed: Array = self._bias + self._by_command * commands
        return aimed

    def action(self, aimed: Array, data: Any) -> Array:
        pull = aimed + self._by_angle * data.qpos[self.angles] + self._by_speed * data.qvel[self.speeds]
        action: Array = np.minimum(np.maximum(pull, self._low), self._high)
        return action
