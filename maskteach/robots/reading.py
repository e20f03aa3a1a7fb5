"""A person's MJCF or URDF file as a MuJoCo model, with errors that name the cause."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import mujoco

from maskteach.errors import RunError
from maskteach.robots.sources import parsed, refuse_code

MESH_FORMATS = (".stl", ".obj", ".msh")
MOST_INCLUDES = 200
_SCHEME = re.compile(r"(package|model|file)://")


def read_model(path: Path) -> Any:
    root = parsed(path)
    if root.tag not in ("mujoco", "robot"):
        raise RunError(
            f"{path}: it starts with <{root.tag}>; give an MJCF file (<mujoco>) or a URDF (<robot>)"
        )
    if any("xacro" in element.tag for element in root.iter()):
        raise RunError(f"{path}: it has xacro macros; expand them first: xacro {path.name} > robot.urdf")
    for file, each in _with_includes(path, root):
        refuse_code(each, file)
    try:
        spec = _urdf_spec(path, root) if root.tag == "robot" else _mjcf_spec(path, root)
        spec.compiler.fusestatic, spec.compiler.balanceinertia = False, True
        return spec.compile()
    except ValueError as cause:
        if isinstance(cause, RunError):
            raise
        words = " ".join(str(cause).removeprefix("Error: ").split())
        raise RunError(f"{path}: MuJoCo cannot use it: {words}") from None


def _with_includes(path: Path, root: ElementTree.Element) -> Iterator[tuple[Path, ElementTree.Element]]:
    waiting, seen = [(path, root)], {path.resolve()}
    while waiting and len(seen) < MOST_INCLUDES:
        yield (found := waiting.pop())
        for element in (*found[1].iter("include"), *found[1].iterfind("asset/model")):
            name = element.get("file", "")
            files = [each for folder in (path.parent, found[0].parent) if (each := folder / name).is_file()]
            if not files:
                raise RunError(f"{found[0]}: the file {name} that it includes is missing; put it beside it")
            if files[0].resolve() not in seen:
                seen.add(files[0].resolve())
                waiting.append((files[0], parsed(files[0])))
    if waiting:
        raise RunError(f"{path}: it includes more than the limit of {MOST_INCLUDES} files")


def _mjcf_spec(path: Path, root: ElementTree.Element) -> Any:
    if path.suffix == ".xml":
        spec = mujoco.MjSpec.from_file(str(path))
    else:  # MuJoCo goes by the suffix
        for include in root.iter("include"):
            include.set("file", str(path.resolve().parent / include.get("file", "")))
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, "unicode"))
    for mesh in spec.meshes:
        if mesh.file:
            mesh.file = str(_found(path, mesh.file, spec.meshdir))
    for material in spec.materials:  # pictures are of no use here, so none can be missed
        material.textures = [""] * len(material.textures)
    for texture in list(spec.textures):
        spec.delete(texture)
    return spec


def _urdf_spec(path: Path, root: ElementTree.Element) -> Any:
    """A link's visual shapes stand in only where it has no collision shapes."""
    folder = next((each.get("meshdir", "") for each in root.iterfind("mujoco/compiler")), "")
    for element in root.findall("mujoco"):
        root.remove(element)
    for link in root.iterfind("link"):
        has_own = link.find("collision") is not None
        for visual in link.findall("visual"):
            if has_own or visual.find("geometry/mesh") is not None:
                link.remove(visual)
            else:
                visual.tag, visual.attrib = "collision", {}
    for mesh in root.iterfind("link/collision/geometry/mesh"):
        mesh.set("filename", str(_found(path, mesh.get("filename", ""), folder)))
    ElementTree.SubElement(ElementTree.SubElement(root, "mujoco"), "compiler", strippath="false")
    return mujoco.MjSpec.from_string(ElementTree.tostring(root, "unicode"))


def _found(path: Path, name: str, folder: str) -> Path:
    """A `package://` path is looked for in the folders around the file, as a ROS package lays them out."""
    home, plain = path.resolve().parent, Path(_SCHEME.sub("", name).replace("\\", "/"))
    places = [home / folder / plain]
    if is_packaged := name.startswith(("package://", "model://")):
        inner = Path(*plain.parts[1:])
        places += [around / each for around in [home, *home.parents][:4] for each in (plain, inner)]
    if (
        found := next((each for each in [*places, home / folder / plain.name] if each.is_file()), None)
    ) is None:
        fix = (
            f"package:// needs ROS; keep the file inside the folder of the package {plain.parts[0]}, or write "
            "the mesh's path from this file"
            if is_packaged
            else f"there is no {places[0]}; copy the robot's whole folder"
        )
        raise RunError(f"{path}: the mesh {name} is missing: {fix}")
    if found.suffix.lower() not in MESH_FORMATS:
        raise RunError(f"{path}: MuJoCo cannot read the mesh {name}; convert it to STL or OBJ")
    return found
