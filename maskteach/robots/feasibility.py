"""What physics rules out in a move's path. The bounds are generous: a path that passes may still be too hard."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from maskteach.robots.design import TURNS, Design

STROKE = 2.0
"""In radians: how far the strongest joint of each leg is taken to push, at its greatest torque."""
LEEWAY = 1.5
"""A path is rough, so a time may be out by this factor."""
Fault = tuple[str, str, str]
"""A phase, a signal, and words."""


def path_faults(design: Design, keyframes: Sequence[Any], episode: float) -> Iterator[Fault]:
    """`keyframes` are those of `maskteach.lesson.paths`, and `episode` is the length of one in seconds."""
    model, anatomy = design.model, design.whole
    strongest = {
        model.actuator_trnid[at, 0]: each.greatest_torque for at, each in enumerate(design.servos.values())
    }
    work = STROKE * sum(max(strongest.get(joint, 0) for joint in leg.joints) for leg in anatomy.legs)
    yield from _of_height(design, [each for each in keyframes if "height" in each.targets], work)
    offsets = anatomy.posed.xipos[anatomy.bodies] - anatomy.posed.xpos[anatomy.trunk]
    for axis, signal in enumerate(TURNS):
        frames = [each for each in keyframes if signal in each.targets]
        ends = [abs(each.targets[signal]) for each in frames]
        if ends and 1 < max(ends) < 7 and not max(ends).is_integer():
            frame = frames[ends.index(max(ends))]
            words = f"it looks like radians; turns are in degrees: {math.degrees(frame.targets[signal]):.0f}"
            yield frame.phase, signal, words
        inertia = model.body_mass[anatomy.bodies] @ (np.delete(offsets, axis, 1) ** 2).sum(1)
        fastest = math.degrees(math.sqrt(2 * work / (inertia + model.body_inertia[anatomy.trunk].min())))
        for frame in frames:
            way = abs(frame.targets[signal] - frame.origins.get(signal, frame.targets[signal]))
            if frame.end > frame.start and way > fastest * (frame.end - frame.start):
                words = f"its motors cannot turn it by {way:g} degrees in {frame.end - frame.start:.3g} s"
                yield frame.phase, signal, f"{words}; that takes at least {way / fastest:.2g} s"
    for frame in [each for each in keyframes if each.end > episode][:1]:
        words = f"the path takes {keyframes[-1].end:.3g} s, and an episode {episode:g}"
        yield frame.phase, next(iter(frame.targets)), f"{words}; raise `seconds` in the config's env_kwargs"


def _tallest(design: Design) -> float:
    """The greatest height of the trunk while a foot is on the ground."""
    anatomy, posed, lengths = design.whole, design.whole.posed, []
    for leg in anatomy.legs:
        points = [posed.xpos[anatomy.trunk], *posed.xanchor[list(leg.joints)], posed.geom_xpos[leg.foot[0]]]
        reach = design.model.geom_rbound[leg.foot[0]]
        lengths.append(reach + sum(math.dist(first, second) for first, second in pairwise(points)))
    return float(max(lengths))


def _of_height(design: Design, frames: Sequence[Any], work: float) -> Iterator[Fault]:
    gravity, tallest, slack = design.gravity, _tallest(design), design.sizes["height"][2]
    fastest = math.sqrt(2 * work / design.model.body_subtreemass[1])
    for at, frame in enumerate(frames):
        height, seconds = frame.targets["height"], frame.end - frame.start
        rise = height - frame.origins.get("height", height)
        before = [each for each in frames[:at] if each.targets["height"] <= tallest]
        after = [each for each in frames[at + 1 :] if each.targets["height"] <= tallest]
        left = before[-1].end if before else 0.0
        flight = math.sqrt(2 * max(height - tallest - slack, 0) / gravity)
        highest = max(each.targets["height"] for each in frames)
        words = ""
        if height < 0.1 * design.height:
            words = f"the trunk would be in the ground at {height:g} m; it stands {design.height:.2f} m high"
        elif height > tallest + fastest**2 / (2 * gravity):
            words = f"its motors cannot lift it to {height:g} m; heights are in metres, and it stands at {design.height:.2f}"
        elif height > tallest and not after:
            words = f"it cannot stay at {height:g} m, since its legs reach {tallest:.2f} m at most; let the path come down"
        elif seconds and rise - slack > fastest * seconds:
            words = f"its motors cannot raise it by {rise:.2g} m in {seconds:.3g} s"
        elif flight and LEEWAY * (after[0].end - left) < 2 * flight:
            words = f"{height:g} m cannot be reached in the time: that flight takes {2 * flight:.2g} s"
            words += f", and the path has {after[0].end - left:.2g}"
        elif height > tallest and _hovers(frames, at, highest - tallest + slack, gravity, tallest):
            words = f"it cannot stay above {tallest:.2f} m for so long, since gravity brings it down; shorten this"
        elif seconds and rise < -slack and frame.origins["height"] <= tallest:
            least = math.sqrt(2 * (-rise - slack) / gravity)
            words = f"it cannot sink by {-rise:.2g} m in {seconds:.3g} s, which is faster than it falls" * (
                LEEWAY * seconds < least
            )
        if words:
            yield frame.phase, "height", words
            return


def _hovers(frames: Sequence[Any], at: int, peak: float, gravity: float, tallest: float) -> bool:
    """Whether the phases that end with this one stay in the air for longer than a flight to that peak lasts."""
    first = at
    while first and frames[first - 1].targets["height"] > tallest:
        first -= 1
    return bool(frames[at].end - frames[first].end > LEEWAY * 2 * math.sqrt(2 * peak / gravity))
