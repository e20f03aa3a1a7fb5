"""Where a robot comes from: a shipped name, a file, or the text of one that is prepared. It imports no MuJoCo."""

import os
import re
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

from ftfy import guess_bytes

from maskteach.errors import RunError, suggest

SHIPPED = Path(__file__).parent.parent / "lessons" / "robots"
DEFAULT = "pup"
SUFFIXES = (".xml", ".urdf", ".mjcf", ".xacro")
MARK = "maskteach_prepared"
"""The name of the custom text that holds a prepared robot's format."""
FORMAT = 2
MOST_BYTES = 64 * 2**20
MOST = {"body": 400, "link": 400, "joint": 400, "geom": 5000}
"""Of each element in a file, with those that it includes and repeats."""
_CODE = ("extension", "plugin")
_NO_CONTENT = re.compile(r"<!--.*?-->|<\?.*?\?>", re.DOTALL)
_BARE_AMPERSAND = re.compile(r"&(?!#?\w+;)")


def require_mujoco() -> None:
    if find_spec("mujoco") is None:
        raise RunError('a robot needs MuJoCo; in the checkout, run: pip install -e ".[mujoco]"')


def is_text(source: str) -> bool:
    return source.lstrip().startswith("<")


def shipped_robots() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.iterdir()) if path.suffix in SUFFIXES}


def names_robot(source: str) -> bool:
    return source.lower().endswith(SUFFIXES) or source.lower() in shipped_robots()


def robot_file(source: str) -> Path:
    path = shipped_robots().get(source.lower()) or Path(os.path.expanduser(source))
    if not path.is_file():
        hint = suggest(path.stem, shipped_robots())
        raise RunError(f"{source}: no such file, and no shipped robot of that name; {hint}")
    return path


def parsed(source: str | Path) -> ElementTree.Element:
    """A file's XML, or that of a text. Like MuJoCo, it takes any comment, and knows no namespaces."""
    name = source if isinstance(source, Path) else "the robot"
    builder, parser = ElementTree.TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    try:
        if isinstance(source, Path) and source.stat().st_size > MOST_BYTES:
            raise RunError(f"{name}: the file is larger than the limit of {MOST_BYTES >> 20} MiB")
        text = guess_bytes(source.read_bytes())[0] if isinstance(source, Path) else source
        text = _NO_CONTENT.sub(lambda found: "\n" * found[0].count("\n"), text.strip("\ufeff\0"))
        parser.Parse(_BARE_AMPERSAND.sub("&amp;", text), True)
    except (expat.ExpatError, UnicodeError) as cause:
        raise RunError(f"{name}: this is not well-formed XML: {cause}") from None
    except OSError as cause:
        raise RunError(f"{name}: cannot be read: {cause.strerror}") from None
    return builder.close()


def text_of(root: ElementTree.Element) -> str:
    """In ASCII, so that no editor and no YAML reader changes a name."""
    return ElementTree.tostring(root).decode()


def format_of(root: ElementTree.Element) -> int:
    """0 for a file that is not prepared."""
    mark = root.find(f"custom/text[@name='{MARK}']")
    number = "0" if mark is None else mark.get("data", "")
    if number not in map(str, range(FORMAT + 1)):
        raise RunError(f"the prepared robot has the format {number:.20}, not {FORMAT}; upgrade maskteach")
    return int(number)


def refuse_code(root: ElementTree.Element, name: object) -> None:
    if any(element.tag in _CODE or "plugin" in element.attrib for element in root.iter()):
        raise RunError(f"{name}: it uses a MuJoCo plugin, and a robot's file may run no code; remove that")


def count_parts(root: ElementTree.Element) -> dict[str, int]:
    """Those that `MOST` limits. An attached model counts under `<its name>`."""
    counts: dict[str, int] = {}
    waiting = [(root, 1)]
    while waiting:
        element, times = waiting.pop()
        kind = f"<{element.get('model')}>" if element.tag == "attach" else element.tag
        counts[kind] = counts.get(kind, 0) + times
        if element.tag == "replicate":
            times *= int(re.sub(r"\D", "", element.get("count", ""))[:12] or 1)
        if element.tag not in ("default", "tendon", "equality"):
            waiting += [(child, times) for child in element]
    return counts


def check_size(counts: dict[str, int], name: object) -> None:
    for kind, most in MOST.items():
        if counts.get(kind, 0) > most:
            raise RunError(
                f"{name}: its {counts[kind]:,} <{kind}> elements are more than the limit of {most:,}"
            )


def checked_text(root: ElementTree.Element, name: object) -> str:
    """The text of a prepared robot, which may come from a stranger's run, and so may name no other file."""
    refuse_code(root, name)
    check_size(count_parts(root), name)
    for element in root.iter():
        if any(key.startswith("file") for key in element.attrib):
            raise RunError(f"{name}: its <{element.tag}> names a file, but a prepared robot stands alone")
    return text_of(root)
