"""The head of a lesson for a MuJoCo body: all but its phases, read from the model and checked by playing."""

import inspect
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
from gymnasium import spaces

from maskteach.bodies.body import Body
from maskteach.bodies.simulation import find_simulation
from maskteach.bodies.wiring import Wiring, find_wiring
from maskteach.errors import RunError
from maskteach.masks.survey import Env

_TRUNK = {
    "height": "of the trunk, in metres",
    "pitch": "degrees; leaning forward is positive",
    "tilt": "degrees from upright, whichever way",
    "speed": "forward, in metres a second",
}
_UNITS = {"slide": "metres", "hinge": "degrees"}
_PHASES = """\
phases:                        # replace these. An episode starts in the first
  free: {{}}
  # lift:
  #   angles: {{{joint}: [{low}, {high}]}}
{goals}\
  #   next: {{lift: {{must: seconds >= 0.2{swap}}}}}
"""


@dataclass
class BodyStarter:
    head: str
    phases: str
    show: list[str]
    joints: int
    notes: list[str] = field(default_factory=list)
    """What was read, and what could not be."""


def lean_kwargs(env: Env) -> dict[str, bool]:
    """The arguments with which Gymnasium's bodies leave forces and inertias out of their observation."""
    names = inspect.signature(type(env.unwrapped)).parameters
    return {name: False for name in names if name.startswith("include_") and name.endswith("_in_observation")}


def why_no_body(env: Env) -> str | None:
    """None for an env that Body can wrap. Empty if it is not MuJoCo's, so that there is nothing to say."""
    if (simulation := find_simulation(env)) is None:
        return ""
    space = env.action_space
    if not (isinstance(space, spaces.Box) and space.shape == (simulation().model.nu,) and space.is_bounded()):
        return "its actions are not one bounded number for each of the model's controls"
    if find_wiring(env, simulation).ends is None:
        return "its actions do not go straight to the model's controls"
    return None


def body_starter(body: Body) -> BodyStarter:
    anatomy, contacts = body.anatomy, [leg.contact for leg in body.anatomy.legs]
    wiring = find_wiring(body, body.simulation)
    notes = [_summary(body)]
    joints, signs = _joints(body, notes)
    lines = ["signals:", *_signals(body, wiring), *_flow("actions: [", anatomy.names, "]")]
    if roles := anatomy.roles:
        sides = (f"{role}: {each[0] if len(each) == 1 else _listed(each)}" for role, each in roles.items())
        lines += [f"roles: {{{', '.join(sides)}}}", *_mirror(body, signs, notes)]
    elif len(anatomy.legs) > 1:
        notes.append("no roles or mirror: its legs are not alike on a left and a right side")
    if not anatomy.legs:
        notes.append(
            "no feet: " + ("no limb holds its trunk up" if anatomy.trunk else "it is fixed to the world")
        )
    if joints:
        lines += [_noted("joints:", "in degrees; `targets` are what the commands -1 and 1 ask for"), *joints]
    if anatomy.legs:
        lines.append(_noted("end: tilt > 80", "in training, an episode ends once it has toppled"))
    show = [f"{role}_down" for role in roles] or contacts
    return BodyStarter("\n".join(lines) + "\n", _example(body, show), show, len(anatomy.names), notes)


def _summary(body: Body) -> str:
    kinds = Counter(f"{each.kind}(s) on a {each.mount}" for each in body.anatomy.controls)
    parts = [f"{count} {kind}" for kind, count in kinds.items()]
    parts += [f"the feet {', '.join(leg.side or 'foot' for leg in body.anatomy.legs)}"] * bool(
        body.anatomy.legs
    )
    return f"read from its model: {'; '.join(parts)}; {1 / (body.step_seconds * body.repeat):.0f} decisions a second"


def _noted(line: str, comment: str) -> str:
    return f"{line:30} # {comment}"


def _listed(items: Iterable[object]) -> str:
    return f"[{', '.join(f'{each:g}' if isinstance(each, float) else str(each) for each in items)}]"


def _flow(start: str, items: Iterable[str], end: str) -> list[str]:
    text = start + ", ".join(items) + end
    return textwrap.wrap(text, 110, subsequent_indent=" " * (start.index("[") + 1), drop_whitespace=True)


def _signals(body: Body, wiring: Wiring) -> Iterator[str]:
    """A lesson whose commands need the wrapper reads its `info`, so that it cannot run without it."""
    anatomy, model = body.anatomy, body.anatomy.model
    for index, (name, control) in enumerate(zip(anatomy.names, anatomy.controls, strict=True)):
        if control.joint is None:
            continue
        reads = {name: wiring.positions.get(model.jnt_qposadr[control.joint])}
        if index not in body.springs.targets and control.kind == "motor":
            reads[f"{name}_speed"] = wiring.speeds.get(model.jnt_dofadr[control.joint])
        for signal, entry in reads.items():
            read = f"degrees({entry})" if control.is_angle else entry
            line = f"  {signal}: " + (f'info["{signal}"]' if body.springs.targets or not entry else str(read))
            yield line if control.is_angle else _noted(line, _UNITS[control.mount])
    yield from (f'  {leg.contact}: info["{leg.contact}"]' for leg in anatomy.legs)
    yield from (_noted(f'  {name}: info["{name}"]', note) for name, note in _TRUNK.items() if anatomy.trunk)


def _joints(body: Body, notes: list[str]) -> tuple[list[str], list[int]]:
    """The lines under `joints`, and for each command whether it raises its joint's angle."""
    from maskteach.bodies.springs import Response, response  # it imports MuJoCo, which is an extra

    anatomy, entries, signs = body.anatomy, {}, []
    ends, opposites = find_wiring(body.env, body.simulation).ends, anatomy.opposites()
    assert ends is not None
    for index, (name, control) in enumerate(zip(anatomy.names, anatomy.controls, strict=True)):
        how = response(anatomy.model, control, ends[index], body.step_seconds * body.repeat)
        if index in body.springs.targets:
            span = np.array(control.span or (-1, 1))
            if how.sign * control.scale < 0 or not np.allclose(
                ends[index] / np.ptp(ends[index]), span / np.ptp(span), atol=0.01
            ):
                raise RunError(
                    f"the env shifts or turns the action of {name} on its way to the model; add --torques"
                )
            how = Response(1, body.springs.targets[index])
        signs.append(how.sign)
        if not control.is_angle or control.kind == "actuator":
            notes.append(
                f"{name} is a {control.mount}'s {control.kind}, with no angle to aim at: give it `commands`"
            )
            continue
        limits = np.degrees(control.limits or (-np.pi, np.pi)).round() + 0.0
        entry = f"limits: {_listed(limits)}, "
        if how.targets:
            entry += f"targets: {_listed(how.targets)}"
        else:
            entry += f"gain: {how.stiffness / 2:.2g}" + f", damping: {how.damping:.2g}" * bool(how.damping)
        entries[name] = (
            entry + ", sign: -1" * (how.sign < 0) + ", opposite: true" * (control.joint in opposites)
        )
    return [
        f"  {name}: {{{entry}}}" for name, entry in _by_part(entries, anatomy.roles.values()).items()
    ], signs


def _by_part(entries: dict[str, str], roles: Iterable[Sequence[str]]) -> dict[str, str]:
    """One entry for a part that is alike on all sides."""
    sides, merged = [side for each in roles for side in each], {}
    for name, entry in entries.items():
        part = next((name.removeprefix(f"{side}_") for side in sides if name.startswith(f"{side}_")), name)
        is_alike = sides and all(entries.get(f"{side}_{part}") == entry for side in sides)
        merged[part if is_alike else name] = entry
    return merged


def _mirror(body: Body, signs: list[int], notes: list[str]) -> list[str]:
    from maskteach.bodies.mirror import NoMirror, find_mirror  # it imports MuJoCo, which is an extra

    try:
        mirror = find_mirror(body, signs)
    except NoMirror as reason:
        notes.append(f"no mirror, so each side learns for itself: {reason}")
        return []
    swaps = []
    for _, run in groupby(enumerate(mirror.order), lambda pair: pair[1] - pair[0]):
        (first, twin), *rest = run
        swaps += [f'"{each}:{each + len(rest) + 1}"' for each in (first, twin) if first < twin]
    flips = [*map(str, mirror.flipped), *(body.anatomy.names[index] for index in mirror.flipped_actions)]
    lines = [_noted("mirror:", "both sides learn the same step"), *_flow("  swap: [", swaps, "]")]
    return lines + (_flow("  flip: [", flips, "]") if flips else [])


def _example(body: Body, contacts: Sequence[str]) -> str:
    anatomy = body.anatomy
    hinges = [
        index for index, each in enumerate(anatomy.controls) if each.is_angle and each.kind != "actuator"
    ]
    if not hinges:
        return _PHASES[: _PHASES.index("  # lift")].format()
    side = f"{anatomy.roles['swinging'][0]}_" if anatomy.roles else ""
    index = next((each for each in hinges if anatomy.names[each].startswith(side)), hinges[0])
    name, stance = anatomy.names[index], round(np.degrees(anatomy.stance[body.springs.angles[index]]))
    low, high = np.degrees(anatomy.controls[index].limits or (-np.pi, np.pi)).round().astype(int)
    return _PHASES.format(
        joint=name.replace(side, "swinging_", 1) if side else name,
        low=max(stance - 10, low),
        high=min(stance + 10, high),
        goals=f"  #   goals: {{{contacts[0]}: false}}\n" if contacts else "",
        swap=", swap_roles: true" * bool(side),
    )
