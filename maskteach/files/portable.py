"""YAML that reads the same in version 1.1, which PyYAML and many other tools follow."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import events

from maskteach.files.document import read_events, read_scalar
from maskteach.files.fields import fold

_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9_]*)(\.[0-9_]*([eE][-+][0-9]+)?)?")
"""Those that both versions read alike."""
_NO_TEXT = re.compile(
    r"y|n|yes|no|on|off|=|[-+]?\.(inf|nan)|[-+]?0[box][0-9a-f_]+|[-+.]?[0-9][0-9_:.]*|[0-9]{4}-[0-9]+-[0-9].*",
    re.IGNORECASE,
)
"""Text that version 1.1 may take for a flag, a number or a date."""


def portable(text: str, data: Any) -> str:
    """The text, with each value spelled otherwise that 1.1 would misread. `data` is what it stands for."""
    names = set(_names(data))
    pieces, done, flows = [], 0, [False]
    for event in read_events(text):
        if isinstance(event, events.CollectionStartEvent):
            flows.append(bool(event.flow_style))
        elif isinstance(event, events.CollectionEndEvent):
            flows.pop()
        elif isinstance(event, events.ScalarEvent) and not event.style:
            # Other tools need quotes around `obs[0]` inside brackets, and around a colon and a space.
            is_bare = "[" in event.value and (flows[-1] or ": " in event.value)
            if (
                spelling := "'" + event.value.replace("'", "''") + "'"
                if is_bare
                else _respelled(event.value, names)
            ):
                start = event.end_mark.index - len(event.value) if event.anchor else event.start_mark.index
                pieces += [text[done:start], spelling]
                done = event.end_mark.index
    return "".join([*pieces, text[done:]])


def _respelled(text: str, names: set[str]) -> str | None:
    value = read_scalar(text)
    if value is None or isinstance(value, bool):
        return None if text in (text.lower(), text.upper(), text.title()) else text.lower()
    if isinstance(value, str):
        return json.dumps(text, ensure_ascii=False) if _NO_TEXT.fullmatch(text) else None
    if _NUMBER.fullmatch(text) and (fold(text) not in names or text == repr(value)):
        return None
    if fold(text) in names:
        return json.dumps(text, ensure_ascii=False)
    return re.sub(r"^(-?[0-9]+)e", r"\1.0e", repr(value))


def _names(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield fold(data)
    for part in [*data, *data.values()] if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from _names(part)
