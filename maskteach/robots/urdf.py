"""A URDF as an MjSpec, with what MuJoCo would drop of it or stumble over."""

from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np

from maskteach.errors import RunError
from maskteach.robots.meshes import mesh_file
from maskteach.robots.sources import text_of

_READ = ("link", "joint", "mujoco")
_DEFINITIONS = ("xacro:property", "xacro:arg", "xacro:macro")
_MOMENTS = ("ixx", "ixy", "ixz", "ixy", "iyy", "iyz", "ixz", "iyz", "izz")


def keep_to_robot(root: Element, path: Path) -> None:
    """Removes the blocks that are for other programs, such as <gazebo> and <ros2_control>."""
    root[:] = [each for each in root if each.tag in _READ or each.tag.startswith("xacro:")]
    root[:] = [each for each in root if each.tag not in _DEFINITIONS]
    for element in root.iter():
        if element.tag.startswith("xacro:") or any("${" in value for value in element.attrib.values()):
            raise RunError(f"{path}: it has xacro macros; expand them first: xacro {path.name} > robot.urdf")


def speed_limits(root: Element) -> dict[str, float]:
    """By the joint's name. A limit of 0 stands for none."""
    speeds = {}
    for joint in root.iterfind("joint"):
        for limit in joint.iterfind("limit"):
            with suppress(ValueError):
                speeds[joint.get("name", "")] = float(limit.get("velocity", 0))
    return {name: speed for name, speed in speeds.items() if 0 < speed < np.inf}


def urdf_spec(root: Element, path: Path) -> Any:
    options = root.find("mujoco")
    options = SubElement(root, "mujoco") if options is None else options
    compiler = options.find("compiler")
    compiler = SubElement(options, "compiler") if compiler is None else compiler
    folder = compiler.attrib.pop("meshdir", "")
    compiler.attrib |= {"strippath": "false", "discardvisual": "false", "fusestatic": "false"}
    if (
        root.find("link/inertial") is not None
    ):  # a link without one has no mass, where MuJoCo would fill its shape
        compiler.attrib.setdefault("inertiafromgeom", "false")
    _choose_shapes(root)
    for mesh in root.iterfind("link/*/geometry/mesh"):
        mesh.set("filename", str(mesh_file(path, mesh.get("filename", ""), folder)))
    for inertial in root.iterfind("link/inertial"):
        _void_if_impossible(inertial)
    for limit in root.iterfind("joint/limit"):
        with suppress(ValueError):
            if float(limit.get("effort", 1)) <= 0:
                del limit.attrib["effort"]
    return mujoco.MjSpec.from_string(text_of(root))


def _choose_shapes(root: Element) -> None:
    """A link's visual shapes stay only where it has no others, to be drawn. Meshes are slow to read, and so seldom do."""
    has_collisions = root.find("link/collision") is not None
    for link in root.iterfind("link"):
        for visual in link.findall("visual"):
            is_mesh = visual.find("geometry/mesh") is not None
            if link.find("collision") is not None or (is_mesh and has_collisions):
                link.remove(visual)
        for shape in (*link.iterfind("visual"), *link.iterfind("collision")):
            shape[:] = [each for each in shape if each.tag != "material"]


def _void_if_impossible(inertial: Element) -> None:
    """An inertia that no body has would stop MuJoCo. It becomes 0, which is mended once the link's shape is known."""
    inertia = inertial.find("inertia")
    inertia = SubElement(inertial, "inertia") if inertia is None else inertia
    with suppress(ValueError):
        moments = np.array([float(inertia.get(name, 0)) for name in _MOMENTS]).reshape(3, 3)
        least, middle, most = np.linalg.eigvalsh(moments)
        if not (least > 1e-9 * most + 1e-13 and least + middle >= most):
            inertia.attrib = {name: "1e-13" if name[1] == name[2] else "0" for name in _MOMENTS}
