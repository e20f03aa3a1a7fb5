"""The table of a robot's servos that stands in a config, for a person to edit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from maskteach.errors import suggest
from maskteach.files.fields import fold, listed, parse_number
from maskteach.robots.servos import Servo

COLUMNS = ("kp", "kv", "max_torque", "armature", "reach")
ROUNDING = 0.051
"""In the units of `reach`, which a table gives to one decimal."""


def row_of(servo: Servo, unit: float) -> dict[str, Any]:
    """`unit` turns the joint's own unit into degrees or millimetres."""
    least, most = servo.torques
    values = servo.kp, servo.kv, most if least == -most else [least, most], servo.armature
    return dict(zip(COLUMNS, (*values, round(servo.reach * unit, 1)), strict=True))


def edited(
    servos: Mapping[str, Servo], names: Sequence[str], units: Sequence[float], table: Mapping[str, Any]
) -> dict[str, Servo]:
    """A row goes by a lesson's name for a joint, or by the file's; or by a part, such as `knee`, for all sides."""
    if not isinstance(table, Mapping):
        raise ValueError("servos: give a row for each joint, such as `knee: {kp: 150, kv: 4}`")
    found, joints = dict(servos), list(servos)
    whole = {fold(name): at for each in (joints, names) for at, name in enumerate(each)}
    for key in sorted(table, key=lambda key: fold(key) in whole):  # a joint's own row goes before its part's
        part = [at for at, name in enumerate(names) if name.endswith(f"_{fold(key)}")]
        if fold(key) not in whole and not part:
            raise ValueError(f"servos: there is no joint {key!r}; {suggest(fold(key), names)}")
        for at in [whole[fold(key)]] if fold(key) in whole else part:
            try:
                found[joints[at]] = _with_row(found[joints[at]], units[at], table[key])
            except ValueError as cause:
                raise ValueError(f"servos: {key}: {cause}") from None
    return found


def _with_row(servo: Servo, unit: float, row: Any) -> Servo:
    if not isinstance(row, Mapping):
        raise ValueError(f"give some of {', '.join(COLUMNS)}, as in {{kp: 150, kv: 4}}")
    for key, given in row.items():
        column, numbers = fold(key), [parse_number(each) for each in listed(given)]
        if column not in COLUMNS:
            raise ValueError(f"unknown column {key!r}; {suggest(column, COLUMNS)}")
        if column == "max_torque":
            least, most = numbers if len(numbers) == 2 else (-numbers[0], numbers[0])
            if not least <= 0 <= most or least == most or len(numbers) > 2:
                raise ValueError(f"max_torque is {given}; give a number above 0, or [lowest, highest]")
            servo = replace(servo, torques=(least, most))
            continue
        needs_size = column == "reach" or column == ("kp" if servo.kp else "kv")
        if len(numbers) != 1 or not 0 <= numbers[0] < math.inf or (needs_size and not numbers[0]):
            raise ValueError(
                f"{column} is {given}; give a number {'above 0' if needs_size else 'of 0 or more'}"
            )
        if column == "kp" and numbers[0] and not servo.kp:
            raise ValueError("a wheel is asked for a speed, and has no kp")
        value = numbers[0] / unit if column == "reach" else numbers[0]
        if column != "reach" or not np.isclose(numbers[0], servo.reach * unit, 0, ROUNDING):
            servo = replace(servo, **{column: value})  # type: ignore[arg-type]
    return servo
