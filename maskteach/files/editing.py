"""Changing values in a YAML text, in place, so that its comments and layout stay."""

import json
from typing import Any

from maskteach.files.fields import fold
from maskteach.files.nodes import Node, Tree
from maskteach.files.rearranging import rearranged
from maskteach.files.writing import flow_yaml, plain_yaml

_ABSENT = object()


def edited_yaml(text: str, old: dict[str, Any], new: dict[str, Any]) -> str:
    """`text`, which stands for the data `old`, changed only where `new` differs."""
    text, old = rearranged(text, old, new)
    editor = _Editor(text)
    return editor.result() if editor.patch_mapping(editor.root, old, new) else plain_yaml(new)


class _Editor(Tree):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.changes: list[tuple[int, int, str]] = []

    def patch(self, node: Node, old: Any, new: Any) -> bool:
        """Notes the changes inside a node. False if it has to be written anew as a whole."""
        if json.dumps(old) == json.dumps(new):  # as text, because the order of keys has meaning
            return True
        if node.is_mapping and isinstance(old, list) and isinstance(new, list) and len(old) == len(new) == 1:
            [old], [new] = old, new  # a list of one may be written without its dash
        if node.is_mapping:
            return isinstance(old, dict) and isinstance(new, dict) and self.patch_mapping(node, old, new)
        if not (
            isinstance(old, list) and isinstance(new, list) and len(node.children) == len(old) == len(new)
        ):
            return False
        for child, before, after in zip(node.children, old, new, strict=True):
            if not self.patch(child, before, after):
                self.changes.append((child.start, child.end, flow_yaml(after)))
        return True

    def patch_mapping(self, node: Node, old: dict[str, Any], new: dict[str, Any]) -> bool:
        entries = {fold(key.event.value): (key, value) for key, value in node.entries()}
        added = [name for name in new if name not in entries and old.get(name, _ABSENT) != new[name]]
        removed = [name for name in old if name in entries and name not in new]
        is_reordered = [name for name in old if name in new] != [name for name in new if name in old]
        is_odd = "<<" in entries or any("?" in self.before(key) for key, _ in entries.values())
        if is_odd or is_reordered or (added and not node.is_block):
            return False
        if removed and (
            not node.is_block
            or len(removed) == len(entries)
            or any(self.before(entries[name][0]).strip() for name in removed)
        ):
            return False
        for name in removed:
            key, value = entries[name]
            end = self.line_end(value.end) + len(self.newline)
            self.changes.append((key.start - len(self.before(key)), end, ""))
        previous = None
        for name, item in new.items():
            if name in added:
                self._insert(node, previous, name, item, removed)
            elif name in entries:
                key, previous = entries[name]
                if not self.patch(previous, old.get(name), item):
                    self._replace(node, key, previous, item)
        return True

    def _insert(self, node: Node, after: Node | None, name: str, item: Any, removed: list[str]) -> None:
        first = next(key for key, _ in node.entries() if fold(key.event.value) not in removed)
        line_start = self.newline + " " * first.event.start_mark.column
        entry = line_start.join(plain_yaml({name: item}, whole=True).splitlines())
        if after is None:
            self.changes.append((first.start, first.start, entry + line_start))
        else:
            self.changes.append((at := self.line_end(after.end), at, line_start + entry))

    def _replace(self, node: Node, key: Node, value: Node, item: Any) -> None:
        if value.is_block and isinstance(item, dict | list):
            line_start = self.newline + " " * key.event.start_mark.column
            entry = line_start.join(plain_yaml({"k": item}, whole=True).splitlines())
            self.changes.append((key.end, value.end, entry.removeprefix("k")))
        elif value.is_block or value.start == value.end:
            end = value.end if node.is_block or ":" in self.text[key.end : value.end] else key.end
            self.changes.append((key.end, end, f": {flow_yaml(item)}"))
        else:
            self.changes.append((value.start, value.end, flow_yaml(item)))

    def result(self) -> str:
        """The text with the changes made. Aliases of what has changed are written out with the old value."""
        changes = list(self.changes)
        for alias in self.aliases:
            assert alias.target is not None
            first, last = alias.target.start, self.line_end(alias.target.end)
            is_gone = any(start <= alias.start and alias.end <= end for start, end, _ in self.changes)
            if not is_gone and any(start <= last and end >= first for start, end, _ in self.changes):
                changes.append((alias.start, alias.end, alias.flow()))
        pieces, done = [], 0
        for start, end, text in sorted(changes, key=lambda change: change[:2]):
            pieces += [self.text[done:start], text]
            done = end
        return "".join([*pieces, self.text[done:]])
