"""Writes api.md from the docstrings of the public names: python docs/make_api.py"""

import inspect
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

MODULES = ("maskteach", "maskteach.callbacks", "maskteach.envs", "maskteach.agents.paths")
METHODS = {
    "ActionMaskCallback": ("set_lesson",),
    "Agent": ("make_env", "reset", "act", "probabilities", "order", "team"),
    "TaskFamily": ("set_tasks",),
    "Teacher": ("order", "explain", "set_lesson", "go_to", "ranges"),
}
HEAD = """\
# API

These names are [public](architecture.md#what-is-public). The page is written from their docstrings by
`python docs/make_api.py`, and the tests run its examples.
"""


def arguments(public: Any) -> list[inspect.Parameter]:
    """Those that a caller gives. An error takes a message, and a Lesson comes from `load_lesson`."""
    if inspect.isclass(public) and (issubclass(public, Exception) or public.__name__ == "Lesson"):
        return []
    given = inspect.signature(public).parameters.values()
    return [
        each.replace(annotation=each.empty) for each in given if each.name != "self" and each.name[0] != "_"
    ]


def entry(name: str, public: Any, level: str) -> Iterator[str]:
    text, _, example = (inspect.getdoc(public) or "").partition("\n>>> ")
    prose, _, listed = text.partition("\nArgs:\n")
    yield f"{level} `{name}`"
    if given := arguments(public):
        yield f"`{name}{inspect.Signature(given)}`"
    yield prose.strip()
    described = re.split(r"^    (\w+): ", listed, flags=re.MULTILINE)[1:]
    if described:
        pairs = zip(described[::2], described[1::2], strict=True)
        yield "\n".join(f"- `{key}`: {' '.join(words.split())}" for key, words in pairs)
    if example:
        yield f"```pycon\n>>> {example}\n```"


def public_names() -> Iterator[tuple[str, Any, str]]:
    """Each with its object, and the level of its heading."""
    for module in map(import_module, MODULES):
        for name in module.__all__:
            yield f"{module.__name__}.{name}", (public := getattr(module, name)), "##"
            yield from ((f"{name}.{each}", getattr(public, each), "###") for each in METHODS.get(name, ()))


def page() -> str:
    return "\n\n".join([HEAD.rstrip(), *(part for each in public_names() for part in entry(*each))]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), "utf-8")
