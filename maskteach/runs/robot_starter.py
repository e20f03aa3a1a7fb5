"""The head of a lesson for a robot: its signals, sides and joints, and the task of going where it is told."""

import numpy as np

from maskteach.bodies.mirror import NoMirror
from maskteach.robots.env import Robot
from maskteach.robots.mirror import robot_mirror
from maskteach.runs.starter_text import (
    TRUNK,
    BodyStarter,
    example_phases,
    flow,
    info_signals,
    joint_lines,
    listed,
    mirror_lines,
    noted,
    role_lines,
)

_GAUGES = TRUNK | {"sideways_speed": "to its left", "turn_speed": "to its left, in radians a second"}
_TASK = """\
orders:                        # drawn in training; set by agent.order() or evaluate --order
  forward: {{range: [{back:g}, {ahead:g}]}}
  sideways: {{range: [-{aside:g}, {aside:g}]}}
  turn: {{range: [-0.8, 0.8]}}
reward: near(speed, forward, {width:g}) * near(sideways_speed, sideways, {width:g}) + 0.5 * near(turn_speed, turn, 0.5)
  - 0.02 * command_change - 0.0006 * tilt * tilt
"""


def robot_starter(robot: Robot) -> BodyStarter:
    design, anatomy = robot.design, robot.anatomy
    notes = [f"its feet are {', '.join(leg.side or 'foot' for leg in anatomy.legs)}; {design.fall_words}"]
    lines = [
        noted("signals:", "obs[0:3] is gravity's direction, and obs[3:6] the gyroscope"),
        *(f"  {name}: degrees(obs[{6 + index}])" for index, name in enumerate(anatomy.names)),
        *info_signals(anatomy, _GAUGES),
        *flow("actions: [", anatomy.names, "]"),
        *role_lines(anatomy, notes),
    ]
    try:
        lines += mirror_lines(anatomy, robot_mirror(robot), ("sideways", "turn")) if anatomy.roles else []
    except NoMirror as reason:
        notes.append(f"no mirror, so each side learns for itself: {reason}")
    targets = np.degrees(design.model.actuator_ctrlrange).round(1) + 0.0
    lines += joint_lines(anatomy, {index: f"targets: {listed(ends)}" for index, ends in enumerate(targets)})
    pace = min(design.pace, 1.2) * (0.6 if len(anatomy.legs) < 4 else 1)
    back, ahead, aside, width = (round(share * pace * 20) / 20 or 0.05 for share in (-0.5, 1, 0.35, 0.4))
    task = _TASK.format(back=back, ahead=ahead, aside=aside, width=width)
    return BodyStarter("\n".join(lines) + "\n" + task, example_phases(anatomy), [], len(targets), notes)
