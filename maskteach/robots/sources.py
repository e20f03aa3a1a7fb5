"""Where a robot comes from: a shipped name, a file, or the text of one that is prepared. It imports no MuJoCo."""

import os
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

from maskteach.errors import RunError, suggest

SHIPPED = Path(__file__).parent.parent / "lessons" / "robots"
DEFAULT = "pup"
SUFFIXES = (".xml", ".urdf", ".mjcf", ".xacro")
MARK = "maskteach_prepared"
"""The name of the custom text that a prepared robot has."""
_CODE = ("extension", "plugin")


def require_mujoco() -> None:
    if find_spec("mujoco") is None:
        raise RunError('a robot needs MuJoCo; in the checkout, run: pip install -e ".[mujoco]"')


def is_text(source: str) -> bool:
    return source.lstrip().startswith("<")


def shipped_robots() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.xml"))}


def names_robot(source: str) -> bool:
    return source.lower().endswith(SUFFIXES) or source.lower() in shipped_robots()


def robot_file(source: str) -> Path:
    path = shipped_robots().get(source.lower()) or Path(os.path.expanduser(source))
    if not path.is_file():
        hint = suggest(path.stem, shipped_robots())
        raise RunError(f"{source}: no such file, and no shipped robot of that name; {hint}")
    return path


def parsed(source: str | Path) -> ElementTree.Element:
    """A file's XML, or that of a text."""
    name = source if isinstance(source, Path) else "the robot"
    try:
        return ElementTree.fromstring(source.read_bytes() if isinstance(source, Path) else source.strip())
    except (ElementTree.ParseError, LookupError, ValueError) as cause:
        raise RunError(f"{name}: this is not well-formed XML: {cause}") from None
    except OSError as cause:
        raise RunError(f"{name}: cannot be read: {cause.strerror}") from None


def is_prepared(root: ElementTree.Element) -> bool:
    return root.find(f"custom/text[@name='{MARK}']") is not None


def refuse_code(root: ElementTree.Element, name: object) -> None:
    if any(element.tag in _CODE or "plugin" in element.attrib for element in root.iter()):
        raise RunError(f"{name}: it uses a MuJoCo plugin, and a robot's file may run no code; remove that")


def checked_text(root: ElementTree.Element, name: object) -> str:
    """The text of a prepared robot, which may come from a stranger's run, and so may name no other file."""
    refuse_code(root, name)
    for element in root.iter():
        if any(key.startswith("file") for key in element.attrib):
            raise RunError(f"{name}: its <{element.tag}> names a file, but a prepared robot stands alone")
    return ElementTree.tostring(root, "unicode")
