"""Writing YAML that people will read again, and files that are never left half written."""

import io
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from maskteach.errors import InputError, RunError
from maskteach.files.document import read_scalar

PATIENCE = 3.0


class BusyError(RunError):
    """Another program holds a file."""


@contextmanager
def writing(path: object, error: type[InputError] = RunError) -> Iterator[None]:
    """An OSError becomes an error that names the file or folder."""
    try:
        yield
    except OSError as cause:
        raise error(f"{path}: cannot be written: {cause.strerror or cause}") from None


def write_file(path: Path, data: bytes) -> None:
    """Writes it whole, in folders that are made if need be. Raises RunError."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(path, data)


def write_atomic(path: Path, data: bytes) -> None:
    """After a crash or a full disk, `path` holds its old content or the new, whole. No link is followed."""
    write_together({path: data})


def write_together(files: Mapping[Path, bytes]) -> None:
    """As `write_atomic`, for files that belong together: none takes its place until all are on the disk."""
    partials = {path: path.parent / f".{path.name}.partial" for path in files}
    try:
        for path, partial in partials.items():
            partial.unlink(missing_ok=True)
            with partial.open("xb") as file:
                if path.is_file():
                    shutil.copymode(path, partial)
                file.write(files[path])
                file.flush()
                os.fsync(file.fileno())
        for path, partial in partials.items():
            _replace(partial, path)
    finally:
        for partial in partials.values():
            partial.unlink(missing_ok=True)


def set_aside(path: Path) -> Path:
    """Moves a file or folder out of the way without deleting it. Gives its new path, `NAME.old-1` or the like."""
    names = (path.with_name(f"{path.name}.old-{number}") for number in count(1))
    with writing(path):
        return path.rename(next(name for name in names if not os.path.lexists(name)))


def _replace(new: Path, old: Path) -> None:
    """On Windows, a file cannot be replaced while a reader has it open."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return os.replace(new, old)
        except PermissionError:
            if time.monotonic() > deadline:
                raise BusyError(f"{old}: cannot be replaced; close the program that has it open") from None
            time.sleep(0.02)


def plain_yaml(data: Any, whole: bool = False) -> str:
    """With `whole`, 3.0 is written 3."""
    return _dump(_styled(_whole(data) if whole else data))


def flow_yaml(data: Any) -> str:
    """A value on one line, which may stand inside brackets too."""
    wrapped = _styled({"k": _whole(data)})
    wrapped.fa.set_flow_style()
    return _dump(wrapped).strip().removeprefix("{k: ").removesuffix("}")


def _dump(tree: Any) -> str:
    yaml, stream = YAML(), io.StringIO()
    yaml.width = sys.maxsize
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(tree, stream)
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
