"""A person's MJCF or URDF file as an MjSpec and its model, with errors that name the cause."""

from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import mujoco

from maskteach.errors import RunError
from maskteach.robots.meshes import mesh_file
from maskteach.robots.sources import check_size, count_parts, parsed, refuse_code, text_of
from maskteach.robots.urdf import keep_to_robot, speed_limits, urdf_spec

MOST_INCLUDES = 200
NO_MASS = 1e-10
NO_INERTIA = 1e-12
"""What a link gets that has none, so that MuJoCo compiles it and it can be mended."""


class RobotFile(NamedTuple):
    spec: Any
    model: Any
    speeds: dict[str, float]
    """The joints' limits of speed, by their names."""


def read_robot(path: Path) -> RobotFile:
    root = parsed(path)
    if root.tag not in ("mujoco", "robot"):
        raise RunError(
            f"{path}: it starts with <{root.tag}>; give an MJCF file (<mujoco>) or a URDF (<robot>)"
        )
    if root.tag == "robot":
        keep_to_robot(root, path)
    check_size(_Survey(path).parts(path, root, path.parent, ()), path)
    try:
        spec = urdf_spec(root, path) if root.tag == "robot" else _mjcf_spec(root, path)
        _loosen(spec)
        return RobotFile(spec, _compiled(spec, path), speed_limits(root))
    except ValueError as cause:
        if isinstance(cause, RunError):
            raise
        words = " ".join(str(cause).removeprefix("Error: ").split())
        raise RunError(f"{path}: MuJoCo cannot use it: {words}") from None


class _Survey:
    """Looks through a file, and those that it includes or attaches, before MuJoCo does."""

    def __init__(self, path: Path) -> None:
        self.path, self.files = path, 0

    def parts(self, file: Path, root: Element, home: Path, above: tuple[Path, ...]) -> dict[str, int]:
        self.files += 1
        if file.resolve() in above:
            raise RunError(f"{file}: it includes itself")
        if self.files > MOST_INCLUDES:
            raise RunError(f"{self.path}: it includes more than the limit of {MOST_INCLUDES} files")
        refuse_code(root, file)
        counts = count_parts(root)
        attached = sum(count for kind, count in counts.items() if kind.startswith("<"))
        for element in (*root.iter("include"), *root.iterfind("asset/model")):
            name, is_model = element.get("file", "").replace("\\", "/"), element.tag == "model"
            found = next((each for each in (home / name, file.parent / name) if each.is_file()), None)
            if found is None:
                raise RunError(f"{file}: the file {name} that it includes is missing; put it beside it")
            inner = self.parts(
                found, parsed(found), found.parent if is_model else home, (*above, file.resolve())
            )
            times = max(counts.get(f"<{element.get('name')}>", attached), 1) if is_model else 1
            for kind, count in inner.items():
                counts[kind] = counts.get(kind, 0) + times * count
        return counts


def _mjcf_spec(root: Element, path: Path) -> Any:
    if path.suffix == ".xml":
        return mujoco.MjSpec.from_file(str(path.resolve()))
    for element in (*root.iter("include"), *root.iterfind("asset/model")):  # MuJoCo goes by the suffix
        element.set("file", str(path.resolve().parent / element.get("file", "")))
    spec = mujoco.MjSpec.from_string(text_of(root))
    spec.modelfiledir = f"{path.resolve().parent}/"
    return spec


def _loosen(spec: Any) -> None:
    """So that nothing stops it from compiling which is not needed, or can be mended."""
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    for light in list(spec.lights):
        spec.delete(light)
    for texture in list(spec.textures):
        spec.delete(texture)
    spec.compiler.fusestatic = spec.compiler.discardvisual = spec.compiler.alignfree = False
    for compiler in (spec.compiler, *(body.compiler for body in spec.bodies)):
        compiler.boundmass = max(compiler.boundmass, NO_MASS)
        compiler.boundinertia = max(compiler.boundinertia, NO_INERTIA)


def _compiled(spec: Any, path: Path) -> Any:
    """Meshes are searched for only if they are not where the file says."""
    try:
        return spec.compile()
    except ValueError as cause:
        if not any(words in str(cause).lower() for words in ("opening file", "decoder", "not found via")):
            raise
    for mesh in spec.meshes:
        if mesh.file:
            mesh.file = str(mesh_file(path, mesh.file, spec.meshdir))
    return spec.compile()
