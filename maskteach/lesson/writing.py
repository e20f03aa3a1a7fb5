"""Writing YAML that people will read again, and files that are never left half written."""

import copy
import io
import os
import re
import shutil
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from maskteach.lesson.document import read_scalar
from maskteach.lesson.fields import fold


def write_atomic(path: Path, data: bytes) -> None:
    """After a crash or a full disk, `path` holds its old content or the new, whole. No link is followed."""
    partial = path.parent / f".{path.name}.partial"
    try:
        partial.unlink(missing_ok=True)
        with partial.open("xb") as file:
            if path.is_file():
                shutil.copymode(path, partial)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def plain_yaml(data: Any) -> str:
    return _dump(_styled(data))


def merged_yaml(text: str, old: Any, new: Any) -> str:
    """`text`, which stands for the data `old`, changed only where `new` differs; empty if it cannot be."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _dump(_merge(copy.deepcopy(_tree(text)), old, new))
    except (YAMLError, ValueError):  # ruamel reads a name such as 2020-13-01 as a bad date
        return ""


@lru_cache(maxsize=2)
def _tree(text: str) -> Any:
    return _yaml().load(text)


def _yaml() -> YAML:
    yaml = YAML()
    yaml.width = 4096
    yaml.preserve_quotes = True
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def _dump(tree: Any) -> str:
    stream = io.StringIO()
    _yaml().dump(tree, stream)
    return stream.getvalue()


def _styled(data: Any) -> Any:
    """Lists of plain values go on one line, and text that reads as something else in quotes."""
    if isinstance(data, dict):
        return CommentedMap((key, _styled(item)) for key, item in data.items())
    if isinstance(data, list | tuple):
        items = CommentedSeq(_styled(item) for item in data)
        if not any(isinstance(item, dict) for item in data):
            items.fa.set_flow_style()
        return items
    if isinstance(data, str) and (
        read_scalar(data) != data or not data.isprintable() or re.search("[:?]", data)
    ):
        return DoubleQuotedScalarString(data)
    return data


def _whole(value: Any) -> Any:
    if isinstance(value, list | dict):
        return {k: _whole(v) for k, v in value.items()} if isinstance(value, dict) else [*map(_whole, value)]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value


def _merge(node: Any, old: Any, new: Any) -> Any:
    if old == new:
        return node
    if isinstance(node, CommentedMap | CommentedSeq) and node.anchor.value:
        node = copy.deepcopy(node)  # its aliases keep the old value
        node.yaml_set_anchor(None)
    if isinstance(node, dict) and isinstance(old, dict) and isinstance(new, dict):
        spelled = {fold(key): key for key in node}
        for key in old.keys() - new.keys():
            node.pop(spelled.get(key, key), None)
        for key, item in new.items():
            if key not in old or old[key] != item:
                written = spelled.get(key, key)
                node[written] = _merge(node.get(written), old.get(key), item)
        return node
    if all(isinstance(part, list) for part in (node, old, new)) and len(node) == len(old) == len(new):
        for index, item in enumerate(new):
            if old[index] != item:
                node[index] = _merge(node[index], old[index], item)
        return node
    styled = _styled(_whole(new))
    if isinstance(node, list) and isinstance(styled, CommentedMap):
        styled.fa.set_flow_style()
    return styled
