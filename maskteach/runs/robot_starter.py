"""The head of a lesson for a robot: its signals, sides and joints, and its task."""

from itertools import count
from typing import Literal

from maskteach.bodies.actuators import Control
from maskteach.bodies.mirror import NoMirror
from maskteach.robots.design import Design
from maskteach.robots.env import Robot
from maskteach.robots.mirror import robot_mirror
from maskteach.robots.table import row_of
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

_GAUGES = TRUNK | {
    "sideways_speed": "to its left",
    "turn_speed": "to its left, in radians a second",
    "wear": "of joints at their stops and limits, slips, impacts and touches",
}
_TURNS = {
    "pitched": "degrees about its own y since the start; a backflip is -360",
    "rolled": "the same about x",
    "turned": "and about z",
}
_FOR_KINDS = {
    "gait": {},
    "move": {"off_stance": "degrees, of the legs' joints on average"},
    "stairs": {"heading": "degrees to the left of the course"},
}
_WALKING = """\
orders:                        # drawn in training; set by agent.order() or evaluate --order
  forward: {{range: [{back:g}, {ahead:g}]}}
  sideways: {{range: [-{aside:g}, {aside:g}]}}
  turn: {{range: [-0.8, 0.8]}}
reward: near(speed, forward, {width:g}) * near(sideways_speed, sideways, {width:g}) + 0.5 * near(turn_speed, turn, 0.5)
  - 0.02 * command_change - 0.0006 * tilt * tilt - wear{standing}
"""
_CLIMBING = """\
reward: near(speed, {brisk:g}, {width:g}) * (0.5 + near(heading, 0, 20)) + 0.3 * near(sideways_speed, 0, {width:g})
  - 0.02 * command_change - 2 * obs[1] * obs[1] - 0.3 * wear{standing}
"""
MOVING = """\
reward: on_path * (0.7 + 0.3 * (seconds > 0.3) * near(off_stance, 0, 20) * near(tilt, 0, 30)
  - min(0.1 * command_change + 0.1 * wear, 0.4))
"""
_MOVE = """\
phases:                        # replace these. Each says where the trunk should be when its time is up
  crouch: {{lasts: 0.5, toward: {{height: {low:.2f}}}}}
  stand: {{lasts: 0.5, toward: {{height: {high:.2f}}}, final: true}}
"""
Kind = Literal["gait", "move", "stairs"]


def robot_starter(robot: Robot, kind: Kind = "gait") -> BodyStarter:
    design, anatomy, whole = robot.design, robot.anatomy, robot.design.whole
    servos, is_upright = list(design.servos.values()), len(anatomy.legs) <= 2
    held = [name for name, servo in zip(whole.names, servos, strict=True) if servo.is_held]
    notes = [f"its feet are {', '.join(leg.side or 'foot' for leg in anatomy.legs)}; {design.fall_words}"]
    lines = [
        noted("signals:", "obs[0:3] is gravity's direction, and obs[3:6] the gyroscope"),
        *map(_joint_signal, anatomy.names, anatomy.controls, count(6)),
        *(f'  {name}: info["{name}"]' for name in held),
        *info_signals(anatomy, _GAUGES | _TURNS | _FOR_KINDS[kind]),
        *flow("actions: [", anatomy.names, "]"),
    ]
    if held:
        lines += ["# These hold their stance, and cost the policy nothing, unless a phase names them."]
        lines += flow("held: [", held, "]")
    lines += role_lines(anatomy, notes)
    try:
        lines += (
            mirror_lines(whole, robot_mirror(robot), ("sideways", "turn") if kind == "gait" else ())
            if anatomy.roles
            else []
        )
    except NoMirror as reason:
        notes.append(f"no mirror, so each side learns for itself: {reason}")
    targets = (design.targets * design.units[:, None]).round(1) + 0.0
    lines += joint_lines(
        whole, {at: f"targets: {listed(ends)}" for at, ends in enumerate(targets) if servos[at].kp}
    )
    pace = min(design.pace, 1.2) * (0.6 if len(anatomy.legs) < 4 else 1)
    shares = -0.5, 1, 0.35, 0.5 if is_upright else 0.4
    back, ahead, aside, width = (round(share * pace * 20) / 20 or 0.05 for share in shares)
    speeds = {"back": back, "ahead": ahead, "aside": aside, "width": width, "brisk": round(0.65 * ahead, 2)}
    task = {"gait": _WALKING, "stairs": _CLIMBING, "move": MOVING}[kind].format(
        **speeds, standing=" + 0.5" * is_upright
    )
    phases = (
        _MOVE.format(low=0.75 * design.height, high=0.95 * design.height)
        if kind == "move"
        else example_phases(anatomy)
    )
    return BodyStarter("\n".join(lines) + "\n" + task, phases, [], len(anatomy.names), notes)


def _joint_signal(name: str, control: Control, index: int) -> str:
    if control.kind == "speed servo":
        return noted(
            f'  {name}: info["{name}_speed"]', "a wheel's command is a speed; this is in degrees a second"
        )
    if control.is_angle:
        return f"  {name}: degrees(obs[{index}])"
    return noted(f"  {name}: 1000 * obs[{index}]", "a slide, whose `angles` are in millimetres")


def servo_lines(design: Design) -> list[str]:
    """The table for a config. A part that is alike on all sides gets one row."""
    rows = {}
    for name, servo, unit in zip(
        design.whole.names, design.servos.values(), design.units.tolist(), strict=True
    ):
        cells = row_of(servo, unit).items()
        rows[name] = ", ".join(
            f"{key}: {listed(value) if isinstance(value, list) else f'{value:g}'}" for key, value in cells
        )
    sides = [limb.side for limb in (*design.whole.legs, *design.whole.arms) if limb.side]
    merged = {}
    for name, row in rows.items():
        part = next((name.removeprefix(f"{side}_") for side in sides if name.startswith(f"{side}_")), name)
        alike = [other for each, other in rows.items() if each.endswith(f"_{part}")]
        merged[part if part not in rows and len(alike) > 1 and set(alike) == {row} else name] = row
    width = max(map(len, merged)) + 1
    title = noted(
        "  servos:", "edit these: Nm a radian, Nm s a radian, Nm, kg m2, and degrees from the stance"
    )
    return [title, *(f"    {name + ':':{width}} {{{row}}}" for name, row in merged.items())]
