"""A short lesson from a recorded move: its path in a few straight pieces, each with its footfalls."""

import math
import textwrap
from itertools import pairwise
from pathlib import Path

import numpy as np

from maskteach.errors import InputError
from maskteach.lesson.authoring import free_name
from maskteach.masks.layout import Array
from maskteach.robots.design import TURNS, Design
from maskteach.robots.preparing import DECISION
from maskteach.robots.recordings import Recording
from maskteach.runs.robot_starter import MOVING
from maskteach.runs.starter_text import flow

TURN_TOLERANCE, HEIGHT_TOLERANCE, ANGLE_TOLERANCE = 20.0, 0.12, 20.0
"""How far the path may lie from the recording: in degrees, in heights of the stance, and in degrees of a joint."""
PHASES_A_SECOND, FEWEST_PHASES = 3, 6
"""The most that are made, before the one that stands."""
STEADY = 0.85
"""A foot has a goal if it is down, or up, in this share of a phase."""
STANDING = 0.2
"""The seconds of the last phase."""


def recorded_lesson(recording: Recording, design: Design, head: str, full: str, source: Path) -> str:
    """`head` names the env and the config. `full` has all of the starter's signals and joints, for a move that is in those."""
    tolerances = dict.fromkeys(TURNS, TURN_TOLERANCE) | {"height": HEIGHT_TOLERANCE * design.height}
    curves = {name: each for name, each in recording.trunk.items() if np.ptp(each) > 2 * tolerances[name]}
    is_in_joints = not curves
    if is_in_joints:
        curves = {name: each for name, each in recording.angles.items() if np.ptp(each) > ANGLE_TOLERANCE}
    if not curves:
        raise InputError(f"{source}: nothing moves in it; if its angles are in radians, leave --degrees out")
    scaled = np.array([each / tolerances.get(name, ANGLE_TOLERANCE) for name, each in curves.items()]).T
    curves |= {"height": recording.trunk["height"]}
    corners, lines, names = _corners(scaled), [], list[str]()
    for first, last in [*pairwise(corners), (len(scaled) - 1,) * 2]:
        feet = {name: each[first : last + 1].mean() for name, each in recording.feet.items()}
        rise = curves["height"][last] - curves["height"][first]
        names.append(free_name("stand" if first == last else _name(feet, rise / design.height, names), names))
        toward = ", ".join(
            f"{name}: {round(each[last], 2 if name == 'height' else 0) + 0:g}"
            for name, each in curves.items()
        )
        goals = [
            f"{name}: {str(share > 0.5).lower()}"
            for name, share in feet.items()
            if max(share, 1 - share) >= STEADY
        ]
        start = f"  {names[-1]}: {{"
        line = (
            f"{start}lasts: {(last - first) * DECISION or STANDING:.3g}, toward: {{{toward}}}"
            + ", final: true" * (first == last)
        )
        lines.append(line + (f",\n{' ' * len(start)}goals: {{{', '.join(goals)}}}}}" if goals else "}"))
    return (
        head
        + (full if is_in_joints else _short_head(design))
        + "advice: loose\nphases:\n"
        + "\n".join(lines)
        + "\n"
    )


def _short_head(design: Design) -> str:
    signals = ", ".join(
        f"{name}:~'info[\"{name}\"]'"
        for name in (*TURNS, "height", "tilt", "wear", "off_stance", *design.contacts)
    )
    lines = textwrap.wrap(f"signals: {{{signals}}}", 120, subsequent_indent=" " * 10)
    return "\n".join([*lines, *flow("actions: [", design.anatomy.names, "]"), MOVING]).replace("~", " ")


def _corners(scaled: Array) -> list[int]:
    """The frames between which straight lines keep near all curves. Stillness at either end is left out."""
    moved = [np.flatnonzero(np.abs(scaled - scaled[end]).max(1) > 0.5) for end in (0, -1)]
    corners = [max(int(moved[0][0]) - 2, 0), min(int(moved[1][-1]) + 2, len(scaled) - 1)]
    most = max(FEWEST_PHASES, math.ceil(PHASES_A_SECOND * (corners[1] - corners[0]) * DECISION))
    frames = np.arange(corners[0], corners[1] + 1)
    while len(corners) <= most:
        lines = np.array([np.interp(frames, corners, each[corners]) for each in scaled.T]).T
        misses = np.abs(scaled[frames] - lines).max(1).round(2)
        if misses.max() < 1:
            break
        corners = sorted([*corners, int(frames[misses.argmax()])])
    return corners


def _name(feet: dict[str, float], rise: float, before: list[str]) -> str:
    if max(feet.values()) < 0.5:
        return "rise" if rise > 0 else "drop"
    if before and before[-1].startswith(("rise", "drop")):
        return "land"
    return "crouch" if rise < -HEIGHT_TOLERANCE else "push" if rise > HEIGHT_TOLERANCE else "shift"
