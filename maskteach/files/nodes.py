"""A YAML text as a tree that says where each value stands. It is made from the events of the parser that read the file."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import events

from maskteach.files.document import read_events


@dataclass(eq=False)
class Node:
    event: Any
    start: int
    end: int
    children: list["Node"] = field(default_factory=list)
    """For a mapping, keys and values by turns."""
    target: "Node | None" = None
    """What an alias stands for."""

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.event, events.MappingStartEvent)

    @property
    def is_block(self) -> bool:
        return isinstance(self.event, events.CollectionStartEvent) and not self.event.flow_style

    def entries(self) -> list[tuple["Node", "Node"]]:
        return list(zip(self.children[::2], self.children[1::2], strict=True))

    def flow(self) -> str:
        """Its value on one line, with no anchor or alias."""
        if self.target is not None:
            return self.target.flow()
        if self.is_mapping:
            return "{" + ", ".join(f"{key.flow()}: {value.flow()}" for key, value in self.entries()) + "}"
        if isinstance(self.event, events.SequenceStartEvent):
            return "[" + ", ".join(child.flow() for child in self.children) + "]"
        text: str = self.event.value
        is_plain = not self.event.style and not re.search(r"[][{},:?\n]", text)
        return text or "null" if is_plain else json.dumps(text, ensure_ascii=False)


class Tree:
    def __init__(self, text: str) -> None:
        self.text = text
        self.newline = "\r\n" if "\r\n" in text else "\n"
        self.aliases: list[Node] = []
        self._anchors: dict[str, Node] = {}
        stream = read_events(text)
        self.root = self._read(
            next(each for each in stream if isinstance(each, events.MappingStartEvent)), stream
        )

    def _read(self, event: Any, stream: Iterator[Any]) -> Node:
        node = Node(event, event.start_mark.index, event.end_mark.index)
        if isinstance(event, events.AliasEvent):
            node.target = self._anchors[event.anchor]
            self.aliases.append(node)
            return node
        if isinstance(event, events.CollectionStartEvent):
            while not isinstance(item := next(stream), events.CollectionEndEvent):
                node.children.append(self._read(item, stream))
            node.end = node.children[-1].end if node.is_block else item.end_mark.index
        elif event.style in ("|", ">"):
            node.end = node.start + len(self.text[node.start : node.end].rstrip())
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def before(self, node: Node) -> str:
        """What stands before a node on its line."""
        return self.text[node.start - node.event.start_mark.column : node.start]

    def line_end(self, index: int) -> int:
        return index + len(re.split("[\r\n]", self.text[index:], maxsplit=1)[0])
