"""The links and joints of a model, written out anew as MJCF that needs no other file."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from mujoco import mjtEq, mjtGeom, mjtJoint, mjtObj

from maskteach.bodies.actuators import read_controls
from maskteach.bodies.shapes import geom_shape
from maskteach.errors import RunError

_SIZES = {"sphere": 1, "capsule": 2, "cylinder": 2, "ellipsoid": 3, "box": 3}
"""How many numbers give the size of each kind of geom."""
_NO_TURN = (1, 0, 0, 0)


def numbers(values: Any, digits: int = 6) -> str:
    return " ".join(f"{round(value, 12) + 0.0:.{digits}g}" for value in np.ravel(values).tolist())


def add(parent: Element, tag: str, **values: Any) -> Element:
    """A child with those of the attributes that are not None."""
    given = {key: value for key, value in values.items() if value is not None}
    return SubElement(parent, tag, {key: v if isinstance(v, str) else numbers(v) for key, v in given.items()})


def _unless(values: Any, usual: Any = 0) -> Any:
    return None if np.allclose(values, usual, rtol=0, atol=1e-9) else values


@dataclass
class Skeleton:
    """`root` holds the robot alone, on a free joint. None of its geoms collides yet."""

    root: Element
    driven: dict[str, int]
    """The name of each hinge that is to have a servo, with its number in the source."""
    notes: list[str] = field(default_factory=list)


class _Writer:
    def __init__(self, model: Any, top: int) -> None:
        self.model, self.top = model, top
        self.root = Element("mujoco", model=model.names.partition(b"\0")[0].decode(errors="replace"))
        add(self.root, "compiler", angle="radian", inertiafromgeom="false", fusestatic="true")
        add(add(self.root, "default"), "geom", contype=0, conaffinity=0)
        self.assets, self.world = add(self.root, "asset"), add(self.root, "worldbody")
        own = [
            joint
            for joint, body in enumerate(model.jnt_bodyid)
            if model.body_rootid[body] == top != body and model.jnt_type[joint] != mjtJoint.mjJNT_FREE
        ]
        tied = model.eq_obj1id[model.eq_type == mjtEq.mjEQ_JOINT]
        moved = [each.joint for each in read_controls(model) if each.joint in own]
        moved = list(dict.fromkeys(moved or [joint for joint in own if joint not in tied]))
        self.driven = [joint for joint in moved if model.jnt_type[joint] == mjtJoint.mjJNT_HINGE]
        self.locked = [joint for joint in moved if joint not in self.driven]
        self.joints = [joint for joint in own if joint not in self.locked]

    def name(self, kind: str, index: int) -> str:
        return str(getattr(self.model, kind)(index).name or f"{kind}_{index}")

    def body(self, parent: Element, index: int) -> Element:
        model, source = self.model, self.model.body(index)
        place = None if index == self.top else _unless(source.pos)
        body = add(
            parent, "body", name=self.name("body", index), pos=place, quat=_unless(source.quat, _NO_TURN)
        )
        if source.mass[0] > 0:
            turn = _unless(source.iquat, _NO_TURN)
            add(body, "inertial", pos=source.ipos, quat=turn, mass=source.mass, diaginertia=source.inertia)
        for joint in self.joints:
            if model.jnt_bodyid[joint] == index:
                self._joint(body, joint)
        geoms = np.flatnonzero(model.geom_bodyid == index)
        solid = geoms[(model.geom_contype | model.geom_conaffinity)[geoms] > 0]
        for geom in solid if len(solid) else geoms[np.argsort(-model.geom_rbound[geoms])[:2]]:
            self._geom(body, geom)
        for child in np.flatnonzero(model.body_parentid == index).tolist():
            self.body(body, child)
        return body

    def _joint(self, body: Element, index: int) -> None:
        joint = self.model.joint(index)
        add(
            body,
            "joint",
            name=self.name("joint", index),
            type={mjtJoint.mjJNT_SLIDE: "slide", mjtJoint.mjJNT_BALL: "ball"}.get(mjtJoint(joint.type[0])),
            pos=_unless(joint.pos),
            axis=joint.axis,
            range=joint.range if joint.limited[0] else None,
            ref=_unless(joint.qpos0) if len(joint.qpos0) == 1 else None,
            springref=_unless(joint.qpos_spring) if len(joint.qpos0) == 1 else None,
            **{
                key: _unless(getattr(joint, key)[0])
                for key in ("stiffness", "damping", "armature", "frictionloss")
            },
        )

    def _geom(self, body: Element, index: int) -> None:
        """A mesh becomes its hull, which is all of it that MuJoCo collides."""
        geom = self.model.geom(index)
        kind = mjtGeom(geom.type[0]).name.removeprefix("mjGEOM_").lower()
        shape: dict[str, Any] = {"size": geom.size[: _SIZES.get(kind, 0)]}
        if kind == "mesh":
            shape = {"mesh": f"mesh_{geom.dataid[0]}"}
            corners = np.unique(geom_shape(self.model, index)[0], axis=0)
            if np.linalg.matrix_rank(corners - corners[0], 1e-4) < 3:
                return
            if self.assets.find(f"mesh[@name='{shape['mesh']}']") is None:
                add(self.assets, "mesh", name=shape["mesh"], vertex=numbers(corners.round(4)))
        elif kind not in _SIZES:
            return
        place, turn = _unless(geom.pos), _unless(geom.quat, _NO_TURN)
        add(body, "geom", name=self.name("geom", index), type=kind, **shape, pos=place, quat=turn)

    def ties(self) -> int:
        """Writes the constraints that close a chain or tie two joints, and gives the number of the others."""
        model, section, others = self.model, Element("equality"), 0
        for kind, objects, first, second, data in zip(
            model.eq_type, model.eq_objtype, model.eq_obj1id, model.eq_obj2id, model.eq_data, strict=True
        ):
            if kind == mjtEq.mjEQ_JOINT and {first, second} <= set(self.joints):
                pair = {"joint1": self.name("joint", first), "joint2": self.name("joint", second)}
                add(section, "joint", **pair, polycoef=data[:5])
            elif kind == mjtEq.mjEQ_CONNECT and objects == mjtObj.mjOBJ_BODY and first and second:
                add(
                    section,
                    "connect",
                    body1=self.name("body", first),
                    body2=self.name("body", second),
                    anchor=data[:3],
                )
            else:
                others += 1
        self.root.extend([section] if len(section) else [])
        return others


def skeleton_of(model: Any) -> Skeleton:
    """Of the tree of links that has the most hinges. Whatever else stands in the file's world is left out."""
    hinges = Counter(model.body_rootid[model.jnt_bodyid[model.jnt_type == mjtJoint.mjJNT_HINGE]].tolist())
    writer = _Writer(model, max(hinges, key=hinges.__getitem__, default=0))
    if not writer.driven:
        raise RunError("it has no hinge that a servo could drive, and so no legs")
    turned = _unless(model.body_quat[writer.top], _NO_TURN) is not None
    holder = add(writer.world, "body", name="upright") if turned else writer.world
    writer.body(holder, writer.top)
    writer.world[0].insert(0, Element("freejoint"))
    made = Skeleton(writer.root, {writer.name("joint", joint): joint for joint in writer.driven})
    if not (model.jnt_type[model.body_rootid[model.jnt_bodyid] == writer.top] == mjtJoint.mjJNT_FREE).any():
        made.notes.append("supplied a free joint")
    if writer.locked:
        names = ", ".join(writer.name("joint", joint) for joint in writer.locked)
        made.notes.append(f"locked {names}: only hinges get servos")
    if left := writer.ties() + model.ntendon:
        made.notes.append(f"left out {left} tendon(s) or constraint(s), which it cannot carry over")
    return made
