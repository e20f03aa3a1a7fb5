"""A file's robot alone, on a free joint and above a floor, in a spec that needs no other file."""

from collections import Counter
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import mujoco
import numpy as np
from mujoco import mjtEq, mjtGeom, mjtJoint, mjtObj

from maskteach.errors import RunError
from maskteach.masks.layout import Array
from maskteach.robots.inertias import fix_inertias
from maskteach.robots.meshes import inline_meshes
from maskteach.robots.notes import some
from maskteach.robots.sources import parsed, text_of

EVERY_KIND = 2**30 - 1
"""A `contype` and `conaffinity` that meet any other."""
_UNTURNED = np.array([1.0, 0, 0, 0])
_DROPPED = ("actuators", "sensors", "keys", "cameras", "skins", "flexes", "tuples", "texts", "numerics")


class Isolated(NamedTuple):
    spec: Any
    """Its angles are in radians. It has no actuators, sensors or keyframes."""
    notes: list[str]


def name_parts(spec: Any) -> None:
    """Gives a name to each body, joint and actuator that has none."""
    for kind, parts in (("body", spec.bodies), ("joint", spec.joints), ("actuator", spec.actuators)):
        taken = {each.name for each in parts}
        for index, part in enumerate(parts):
            part.name = part.name or free_name(f"{kind}_{index}", taken)


def free_name(name: str, taken: set[str]) -> str:
    return free_name(f"{name}_", taken) if name in taken else name


def robot_bodies(model: Any) -> list[int]:
    """The tree of links that has the most hinges and slides."""
    is_plain = np.isin(model.jnt_type, [int(mjtJoint.mjJNT_HINGE), int(mjtJoint.mjJNT_SLIDE)])
    bodies = model.jnt_bodyid[is_plain]
    counts = Counter(model.body_rootid[bodies[model.body_parentid[bodies] > 0]].tolist())
    if not counts:
        raise RunError("it has no hinge or slide that a servo could drive, and so no legs")
    found: list[int] = np.flatnonzero(model.body_rootid == counts.most_common(1)[0][0]).tolist()
    return found


def isolated(spec: Any, model: Any, is_exact: bool) -> Isolated:
    """It uses up the spec, of which `model` is compiled."""
    bodies, data = robot_bodies(model), mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    top = spec.bodies[bodies[0]]
    notes = fix_inertias(spec, model, bodies)
    geoms = list(spec.geoms)
    floor = _own_floor(model, data)
    kept = {*_kept_geoms(model, bodies), floor}
    _settle_geoms(geoms, model, kept, floor)
    scenery = [each.name for each in spec.bodies[1:] if model.body(each.name).parentid[0] == 0]
    scenery.remove(top.name)
    notes += _cut_loose(spec, model, top)
    for part in _DROPPED:
        for each in list(getattr(spec, part)):
            spec.delete(each)
    for pair, first, second in zip(list(spec.pairs), model.pair_geom1, model.pair_geom2, strict=False):
        if not {first, second} <= kept:
            spec.delete(pair)
    for index, geom in enumerate(geoms):
        if index not in kept:
            spec.delete(geom)
    for name in scenery:
        spec.delete(spec.body(name))
    for each in (*spec.hfields, *spec.materials):
        spec.delete(each)
    notes += [f"left out {some(scenery)}, which the robot is not joined to"] * bool(scenery)
    if floor is None:
        _add_floor(spec)
        notes.append("supplied a flat floor, with the friction of whatever touches it")
    notes += inline_meshes(spec, model, is_exact)
    spec.meshdir = spec.texturedir = spec.comment = ""
    spec.compile()
    root = parsed(spec.to_xml())
    for element in root.iterfind(".//default/*"):
        for key in ("material", "mesh", "hfield"):
            element.attrib.pop(key, None)
    offset = _trunk_place(model, data, bodies[0]) - data.xpos[bodies[0]]
    _set_free(root, top.name, data.xquat[bodies[0]], offset)
    if offset.any():
        notes.append(
            f"height and speed are those of the trunk, {np.linalg.norm(offset):.2f} m from {top.name}"
        )
    return Isolated(mujoco.MjSpec.from_string(text_of(root)), notes)


def _own_floor(model: Any, data: Any) -> int | None:
    is_level = (model.geom_type == mjtGeom.mjGEOM_PLANE) & (data.geom_xmat[:, 8] > 1 - 1e-9)
    is_solid = (model.geom_contype | model.geom_conaffinity) > 0
    is_solid[[*model.pair_geom1, *model.pair_geom2]] = True
    return next(iter(np.flatnonzero(is_level & is_solid & (model.geom_bodyid == 0)).tolist()), None)


def _kept_geoms(model: Any, bodies: list[int]) -> list[int]:
    """Those that collide, or that tendons wrap. A link without any keeps its two largest, to be drawn."""
    is_used = (model.geom_contype | model.geom_conaffinity) > 0
    wrapped = model.wrap_objid[model.wrap_type >= int(mujoco.mjtWrap.mjWRAP_SPHERE)]
    is_used[[*model.pair_geom1, *model.pair_geom2, *wrapped]] = True
    kept: list[int] = []
    for body in bodies:
        own = np.flatnonzero((model.geom_bodyid == body) & (model.geom_type > int(mjtGeom.mjGEOM_HFIELD)))
        kept += (
            own[is_used[own]] if is_used[own].any() else own[np.argsort(-model.geom_rbound[own])[:2]]
        ).tolist()
    return kept


def _settle_geoms(geoms: list[Any], model: Any, kept: set[int | None], floor: int | None) -> None:
    """All are to be drawn, and none depends on a material, or on a mesh that it was fitted to."""
    for index, geom in enumerate(geoms):
        if index in kept:
            geom.group, geom.material, geom.rgba = 0, "", [0.5, 0.5, 0.5, 1]
        if index == floor:
            geom.pos, geom.size = [0, 0, 0], [0, 0, 1]
        elif geom.meshname and geom.type != mjtGeom.mjGEOM_MESH:
            geom.meshname, geom.size = "", model.geom_size[index]
            geom.pos, geom.quat = model.geom_pos[index], model.geom_quat[index]
            geom.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT


def _cut_loose(spec: Any, model: Any, top: Any) -> list[str]:
    """Removes what holds the robot in a rig."""
    index, joints = model.body(top.name).id, [each for each in spec.joints if each.parent.name == top.name]
    held = [each.name for each in joints if each.type != mjtJoint.mjJNT_FREE]
    notes = (
        []
        if len(held) < len(joints)
        else ["supplied a free joint" + f", in place of {some(held)}" * bool(held)]
    )
    for at, equality in enumerate(list(spec.equalities)):
        ends = np.array([model.eq_obj1id[at], model.eq_obj2id[at]])
        ends = model.site_bodyid[ends] if model.eq_objtype[at] == mjtObj.mjOBJ_SITE else ends
        is_anchor = mjtEq(model.eq_type[at]) in (mjtEq.mjEQ_CONNECT, mjtEq.mjEQ_WELD)
        if is_anchor and (model.body_rootid[ends] != index).any():
            notes.append(f"left out the constraint {equality.name or at}, which ties it to the world")
            spec.delete(equality)
    for joint in joints:
        spec.delete(joint)
    for site in spec.sites:
        site.material = ""
    for tendon in spec.tendons:
        tendon.material = ""
    top.mocap = False
    return notes


def _add_floor(spec: Any) -> None:
    """Its priority is the lowest, so a contact is as the robot's own geom says."""
    floor = spec.worldbody.add_geom(type=mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], pos=[0, 0, 0], quat=_UNTURNED)
    floor.name = free_name("ground", {each.name for each in spec.geoms})
    floor.fromto, floor.alt.type = [np.nan, 0, 0, 0, 0, 0], mujoco.mjtOrientation.mjORIENTATION_QUAT
    floor.contype = floor.conaffinity = EVERY_KIND
    floor.priority, floor.margin, floor.gap, floor.group = -1, 0, 0, 0
    floor.material = floor.meshname = ""


def _trunk_place(model: Any, data: Any, top: int) -> Array:
    """The origin of the trunk's heaviest link; or its centre of mass, if that origin lies outside the trunk."""
    is_trunk = model.body_rootid == top
    for body in np.flatnonzero(is_trunk)[1:]:
        is_trunk[body] = is_trunk[model.body_parentid[body]] and not model.body_jntnum[body]
    links = np.flatnonzero(is_trunk)
    centre: Array = np.average(data.xipos[links], 0, model.body_mass[links])
    hips = data.xanchor[is_trunk[model.body_parentid[model.jnt_bodyid]]]
    points = np.vstack([centre, hips, data.geom_xpos[is_trunk[model.geom_bodyid]]])
    slack = 0.25 * np.linalg.norm(np.ptp(points, axis=0))
    origin: Array = data.xpos[links[model.body_mass[links].argmax()]]
    is_inside = (origin >= points.min(0) - slack).all() and (origin <= points.max(0) + slack).all()
    return origin if is_inside else centre


def _set_free(root: Element, name: str, turn: Array, offset: Array) -> None:
    """The free body stands upright at the trunk. If the first link does not, a body without mass holds it."""
    world = root.find("worldbody")
    assert world is not None
    parent, link = next(
        (parent, each)
        for parent in world.iter()
        for each in parent.iterfind("body")
        if each.get("name") == name
    )
    parent.remove(link)
    link.attrib = {
        key: value for key, value in link.attrib.items() if key in ("name", "childclass", "gravcomp")
    }
    free = link
    if offset.any() or not np.allclose(turn, _UNTURNED):
        link.attrib |= {"pos": " ".join(map(str, -offset)), "quat": " ".join(map(str, turn))}
        free = Element(
            "body", name=free_name("upright", {each.get("name", "") for each in link.iter("body")})
        )
        free.append(link)
    free.insert(0, Element("freejoint", align="false"))
    world.append(free)
