"""The head of a lesson for a MuJoCo body: all but its phases, read from the model and checked by playing."""

import inspect
from collections import Counter
from collections.abc import Iterator

import numpy as np
from gymnasium import spaces

from maskteach.bodies.body import Body
from maskteach.bodies.simulation import find_simulation
from maskteach.bodies.wiring import Wiring, find_wiring
from maskteach.errors import RunError
from maskteach.masks.survey import Env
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

_UNITS = {"slide": "metres", "hinge": "degrees"}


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
    from maskteach.bodies.mirror import NoMirror, find_mirror  # it imports MuJoCo, which is an extra

    anatomy, notes = body.anatomy, [_summary(body)]
    joints, signs = _joints(body, notes)
    lines = [
        "signals:",
        *_signals(body, find_wiring(body, body.simulation)),
        *flow("actions: [", anatomy.names, "]"),
    ]
    lines += role_lines(anatomy, notes)
    try:
        lines += mirror_lines(anatomy, find_mirror(body, signs)) if anatomy.roles else []
    except NoMirror as reason:
        notes.append(f"no mirror, so each side learns for itself: {reason}")
    lines += joint_lines(anatomy, joints)
    if anatomy.legs:
        lines.append(noted("end: tilt > 80", "in training, an episode ends once it has toppled"))
    else:
        notes.append(
            "no feet: " + ("no limb holds its trunk up" if anatomy.trunk else "it is fixed to the world")
        )
    show = [f"{role}_down" for role in anatomy.roles] or [leg.contact for leg in anatomy.legs]
    return BodyStarter("\n".join(lines) + "\n", example_phases(anatomy), show, len(anatomy.names), notes)


def _summary(body: Body) -> str:
    kinds = Counter(f"{each.kind}(s) on a {each.mount}" for each in body.anatomy.controls)
    parts = [f"{count} {kind}" for kind, count in kinds.items()]
    if legs := body.anatomy.legs:
        parts.append(f"the feet {', '.join(leg.side for leg in legs)}" if len(legs) > 1 else "one foot")
    return f"read from its model: {'; '.join(parts)}; {1 / (body.step_seconds * body.repeat):.0f} decisions a second"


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
            unit = _UNITS[control.mount] + " a second" * (signal != name)
            yield line if control.is_angle else noted(line, unit)
    yield from info_signals(anatomy, TRUNK)


def _joints(body: Body, notes: list[str]) -> tuple[dict[int, str], list[int]]:
    """How a lesson is to command each hinge, and for each command whether it raises its joint's angle."""
    from maskteach.bodies.springs import Response, response  # it imports MuJoCo, which is an extra

    anatomy, entries, signs = body.anatomy, {}, []
    ends = find_wiring(body.env, body.simulation).ends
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
        gains = f"gain: {how.stiffness / 2:.2g}" + f", damping: {how.damping:.2g}" * bool(how.damping)
        entries[index] = (f"targets: {listed(how.targets)}" if how.targets else gains) + ", sign: -1" * (
            how.sign < 0
        )
    return entries, signs
