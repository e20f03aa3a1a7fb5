"""From a robot's file to a model that can be trained: with a floor, a stance, servos and feet."""

import math
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from maskteach.bodies.actuators import read_controls
from maskteach.errors import RunError
from maskteach.masks.layout import Array
from maskteach.robots.reading import read_model
from maskteach.robots.skeleton import Skeleton, add, numbers, skeleton_of
from maskteach.robots.sources import DEFAULT, MARK, checked_text, is_prepared, is_text, parsed, robot_file
from maskteach.robots.stance import Poser

TIME_STEP = 0.005
GRAVITY = 9.81
REACH = math.radians(45)
"""How far a servo's targets reach from the stance."""
SIDEWAYS_REACH = math.radians(25)
"""The same for a hip that swings a hanging leg sideways."""
SAG = 0.28
"""In radians: the most that a servo gives way while half of the legs bear the weight."""
DAMPING = 0.16
"""Damping over stiffness, in units of the time that gravity takes over a leg's length."""
ROTOR = 0.008
"""The least inertia of a servo's rotor, as a share of the robot's mass at the end of a leg."""
SOLE = 0.04
"""A geom that ends within this share of a leg's length from its lowest point is part of the foot."""
_AXES = "It has to face along x, with z up"
_HEAD = "<!-- Prepared by `maskteach init`. The keyframe is the stance, and only the feet collide. -->\n"


class Prepared(NamedTuple):
    text: str
    notes: list[str]
    """What was supplied, and what was left out."""


def prepared(source: str = DEFAULT) -> Prepared:
    """Of a shipped name, a path, or the text of a robot that is prepared already."""
    place = source if is_text(source) else robot_file(source)
    if is_prepared(root := parsed(place)):
        return Prepared(checked_text(root, place if isinstance(place, Path) else "the robot"), [])
    if not isinstance(place, Path):
        raise RunError("the robot's text is not one that `maskteach init` has prepared; give its file")
    model = read_model(place)
    try:
        return _prepare(model)
    except ValueError as cause:  # MuJoCo's too
        raise RunError(f"{place}: {' '.join(str(cause).split())}") from None


def is_same_robot(source: str, text: str) -> bool:
    """Whether a prepared text is this source's. Where preparing chooses the solver's options, those may differ."""
    roots = parsed(prepared(source).text), parsed(text)
    if not is_prepared(parsed(source if is_text(source) else robot_file(source))):
        for root in roots:
            root[:] = [element for element in root if element.tag != "option"]
    return ElementTree.tostring(roots[0]) == ElementTree.tostring(roots[1])


def _compiled(root: Element) -> Any:
    return mujoco.MjModel.from_xml_string(ElementTree.tostring(root, "unicode"))


def _prepare(source: Any) -> Prepared:
    skeleton = skeleton_of(source)
    model, places = _compiled(skeleton.root), source.jnt_qposadr[list(skeleton.driven.values())]
    keys = {source.key(key).name: source.key_qpos[key, places] for key in range(source.nkey)}
    keys = dict(sorted(keys.items(), key=lambda item: not any(word in item[0] for word in ("home", "stand"))))
    driven = [model.joint(name).id for name in skeleton.driven]
    posers = [Poser(model, driven, start) for start in (None, *keys.values())]
    poser, faults = max(posers, key=lambda each: len(each.legs)), []
    if not poser.legs:
        raise RunError(f"the robot cannot stand: no limb reaches down from its trunk. {_AXES}")
    for name, exact in poser.candidates(keys).items():
        angles = np.radians(np.degrees(exact).round()).clip(poser.low, poser.high)
        if fault := poser.fault(exact):
            faults.append((False, f"in {name}, {fault}"))
            continue
        root, servos = _completed(skeleton, source, poser, angles)
        fault = _weakness(poser, angles, made := _compiled(root)) or _collapse(made)
        if fault and not (len(poser.legs) <= 2 and fault == _TOPPLES):
            faults.append((True, f"in {name}, {fault}"))
            continue
        ElementTree.indent(root)
        stance = f"the stance is {name}, {made.key_qpos[0, 2]:.2f} m high"
        notes = [
            f"{made.body_subtreemass[1]:.3g} kg on {len(poser.legs)} leg(s); {stance}",
            *skeleton.notes,
            servos,
            "supplied a flat floor, which only the feet touch",
        ]
        notes += ["it topples if it only holds its stance, so it has to learn to balance"] * bool(fault)
        return Prepared(f"{_HEAD}{ElementTree.tostring(root, 'unicode')}\n", notes)
    telling = next((words for was_tried, words in faults if was_tried), faults[-2][1])
    raise RunError(f"the robot cannot stand: {telling}. {_AXES}")


def _completed(skeleton: Skeleton, source: Any, poser: Poser, angles: Array) -> tuple[Element, str]:
    root, model = deepcopy(skeleton.root), poser.model
    named = {(element.tag, element.get("name")): element for element in root.iter()}
    root.insert(1, Element("option", timestep=str(TIME_STEP), integrator="implicitfast", iterations="4"))
    # From a cold start the solver converges within those iterations. From a warm one it often does not, and is slower.
    add(root[1], "flag", warmstart="disable")
    add(add(root, "custom"), "text", name=MARK, data="1")
    floor = add(named["worldbody", None], "geom", name="ground", type="plane", size=(0, 0, 1), conaffinity=1)
    floor.set("friction", "0")  # a contact has the greater of two frictions, and so the foot's
    note = _add_servos(root, named, skeleton, source, poser, angles)
    poser.pose(angles)
    sensors, ground = add(root, "sensor"), min(poser.bottom(leg.geoms) for leg in poser.legs)
    for leg in poser.legs:
        for geom in leg.geoms:
            if poser.bottom([geom]) <= poser.bottom(leg.geoms) + SOLE * leg.length:
                named["geom", model.geom(geom).name].attrib |= {"contype": "1", "friction": "0.8"}
        link = model.body(model.jnt_bodyid[leg.joints[-1]]).name
        add(sensors, "contact", subtree1=link, data="found")
    qpos = poser.data.qpos.copy()
    qpos[2] -= ground
    add(add(root, "keyframe"), "key", name="stance", qpos=qpos, ctrl=angles)
    return root, note


def _add_servos(
    root: Element, named: dict[Any, Element], skeleton: Skeleton, source: Any, poser: Poser, angles: Array
) -> str:
    """A position servo of the file's own keeps its gains, and any motor its strength."""
    loads, legs, data = poser.loads(angles), poser.legs, poser.data
    mass = poser.model.body_subtreemass[1]
    length = np.mean([np.linalg.norm(poser.tip(leg) - data.xanchor[leg.joints[0]]) for leg in legs])
    usual = max(0.9 * mass * GRAVITY * length * min(1, 4 / len(legs)), loads.max() * 2 / len(legs) / SAG)
    sideways = [
        leg.joints[0]
        for leg in legs
        if abs(data.xaxis[leg.joints[0], 0]) > 0.9
        and data.xanchor[leg.joints[0], 2] - poser.tip(leg)[2] > 0.8 * length
    ]
    section, kept, gains = add(root, "actuator"), 0, []
    for (name, joint), own, angle in zip(skeleton.driven.items(), poser.driven, angles, strict=True):
        most, stiffness, damping = _drive_of(source, joint)
        kept += (is_servo := bool(stiffness))
        stiffness = stiffness or min(usual, 4 * most)
        wanted = DAMPING * stiffness * math.sqrt(length / GRAVITY)
        if damping + (friction := source.dof_damping[source.jnt_dofadr[joint]]) < wanted / 4 or not is_servo:
            damping = max(wanted - friction, 0)
        rotor = max(source.dof_armature[source.jnt_dofadr[joint]], ROTOR * stiffness * length / GRAVITY)
        named["joint", name].set("armature", numbers(rotor, 3))
        reach, most = SIDEWAYS_REACH if own in sideways else REACH, most if math.isfinite(most) else stiffness
        servo = add(section, "position", name=name, joint=name, ctrlrange=(angle - reach, angle + reach))
        servo.attrib |= {
            "kp": numbers(stiffness, 3),
            "kv": numbers(damping, 3),
            "forcerange": numbers([-most, most], 4),
        }
        gains.append(stiffness)
    how = "kept its" if kept == len(gains) else "supplied"
    return f"{how} {len(gains)} position servos: up to {max(gains):.3g} Nm a radian, reaching 45 degrees from the stance"


def _drive_of(source: Any, joint: int) -> tuple[float, float, float]:
    """What the file says of a joint's greatest torque, which may be infinite, and of its servo's two gains."""
    limits = [np.abs(source.jnt_actfrcrange[joint]).max()] if source.jnt_actfrclimited[joint] else []
    stiffness = damping = 0.0
    control = next((each for each in read_controls(source) if each.joint == joint), None)
    for actuator in np.flatnonzero(source.actuator_trnid[:, 0] == joint)[:1] if control else ():
        assert control is not None
        gear = abs(source.actuator_gear[actuator, 0])
        if source.actuator_forcelimited[actuator]:
            limits.append(gear * np.abs(source.actuator_forcerange[actuator]).max())
        if control.kind == "motor" and control.span:
            limits.append(abs(control.scale) * np.abs(control.span).max())
        if control.kind == "position servo":
            stiffness, damping = -(gear**2) * source.actuator_biasprm[actuator, 1:3]
    return float(min(filter(None, limits), default=math.inf)), stiffness, damping


def _weakness(poser: Poser, angles: Array, model: Any) -> str:
    needs, gives = poser.loads(angles) / len(poser.legs), model.actuator_forcerange[:, 1]
    if needs[worst := int(np.argmax(needs / gives))] <= gives[worst]:
        return ""
    return (
        f"its motors are too weak for its {model.body_subtreemass[1]:.3g} kg: {model.actuator(worst).name} "
        f"needs {needs[worst]:.2g} Nm, and gives {gives[worst]:.2g}"
    )


_TOPPLES = "it topples, since its weight is not over its feet"


def _collapse(model: Any) -> str:
    """What becomes of it when its servos hold the stance for two seconds."""
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    for _ in range(round(2 / TIME_STEP)):
        mujoco.mj_step(model, data)
        if data.xmat[1, 8] < math.cos(math.radians(25)):
            return _TOPPLES
        if data.qpos[2] < 0.55 * model.key_qpos[0, 2]:
            return "it sinks to the floor, since its servos are too soft or a joint of its legs has none"
    return ""
