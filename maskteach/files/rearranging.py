"""Renaming, moving, adding and removing entries of a YAML text as whole lines, so that each keeps its comments."""

import re
from copy import deepcopy
from typing import Any

from maskteach.files.fields import fold
from maskteach.files.nodes import Node, Tree
from maskteach.files.writing import flow_yaml


def rearranged(text: str, old: dict[str, Any], new: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The text with its entries named and ordered as in `new`, where that can be done, and the data that it then holds."""
    data = deepcopy(old)
    while (
        not (tree := Tree(text)).aliases
        and (changed := _first_change(tree, tree.root, data, new)) is not None
    ):
        text = changed
    return text, data


def _first_change(tree: Tree, node: Node, old: Any, new: Any) -> str | None:
    """Makes it in `old` too."""
    if repr(old) == repr(new):
        return None
    if node.is_mapping and isinstance(old, dict) and isinstance(new, dict):
        entries = {fold(key.event.value): (key, value) for key, value in node.entries()}
        if old.keys() <= entries.keys() and (
            text := _renamed(tree, entries, old, new) or _moved(tree, node, old, new)
        ):
            return text
        inner = [(entries[name][1], old[name], new[name]) for name in old if name in entries and name in new]
    elif (
        not node.is_mapping
        and isinstance(old, list)
        and isinstance(new, list)
        and len(node.children) == len(old)
    ):
        if text := _relisted(tree, node, old, new):
            return text
        inner = list(zip(node.children, old, new, strict=True)) if len(old) == len(new) else []
    else:
        return None
    return next(filter(None, (_first_change(tree, *each) for each in inner)), None)


def _refill(old: dict[str, Any], items: list[tuple[str, Any]]) -> None:
    old.clear()
    old.update(items)


def _renamed(
    tree: Tree, entries: dict[str, tuple[Node, Node]], old: dict[str, Any], new: dict[str, Any]
) -> str | None:
    for before, after in zip(old, new, strict=True) if len(old) == len(new) else ():
        if before not in new and after not in old and type(old[before]) is type(new[after]):
            key = entries[before][0]
            _refill(old, [(after if name == before else name, item) for name, item in old.items()])
            return tree.text[: key.start] + flow_yaml(after) + tree.text[key.end :]
    return None


def _moved(tree: Tree, node: Node, old: dict[str, Any], new: dict[str, Any]) -> str | None:
    shared = iter(name for name in new if name in old)
    order = [next(shared) if name in new else name for name in old]
    if order == list(old) or not (blocks := _blocks(tree, node, node.entries(), "")):
        return None
    written = [fold(key.event.value) for key, _ in node.entries()]
    _refill(old, [(name, old[name]) for name in order])
    moving = iter(order)
    places = [written.index(next(moving) if name in old else name) for name in written]
    return _joined(tree, blocks, [tree.text[slice(*blocks[place])] for place in places])


def _relisted(tree: Tree, node: Node, old: list[Any], new: list[Any]) -> str | None:
    unused = dict(enumerate(map(repr, old)))
    sources = []
    for item in map(repr, new):
        sources.append(index := next((index for index, each in unused.items() if each == item), -1))
        unused.pop(index, None)
    is_edited = -1 in sources and bool(unused)
    if (
        is_edited
        or not new
        or not (blocks := _blocks(tree, node, [(each, each) for each in node.children], "- +"))
    ):
        return None
    dash, lines = tree.before(node.children[0]), []
    for index, item in zip(sources, new, strict=True):
        lines.append(dash + flow_yaml(item) if index < 0 else tree.text[slice(*blocks[index])])
    old[:] = deepcopy(new)
    return _joined(tree, blocks, lines)


def _blocks(tree: Tree, node: Node, entries: list[tuple[Node, Node]], lead: str) -> list[tuple[int, int]]:
    """Where each entry's lines start and end, with the comments above it. None unless each has lines of its own."""
    if not node.is_block or not all(re.fullmatch(f" *{lead}", tree.before(first)) for first, _ in entries):
        return []
    ends = [tree.line_end(last.end) for _, last in entries]
    start = entries[0][0].start - len(tree.before(entries[0][0]))
    return list(zip([start, *(end + len(tree.newline) for end in ends[:-1])], ends, strict=True))


def _joined(tree: Tree, blocks: list[tuple[int, int]], lines: list[str]) -> str:
    return tree.text[: blocks[0][0]] + tree.newline.join(lines) + tree.text[blocks[-1][1] :]
