"""A recording's file, CSV or .npz, as named columns."""

import csv
import re
import zipfile
from pathlib import Path

import numpy as np

from maskteach.errors import InputError
from maskteach.files.fields import fold, parse_number
from maskteach.masks.layout import Array

MOST_BYTES = 64 * 2**20
Columns = dict[str, Array]
_PLACE, _QUATERNION = ("x", "y", "z"), ("qw", "qx", "qy", "qz")
_NAMES = ("joint_names", "dof_names", "joints", "names")
_JOINTS = ("joint_pos", "joint_positions", "joint_angles", "dof_pos", "qpos", "q")
_TRUNK = re.compile(r"(root|base|trunk)_(?:(pos|position|trans)|quat|rot|orientation)")


def read_columns(path: Path) -> Columns:
    """Each has a value for each frame. A `rate` that the file states has one value."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ValueError(f"it is larger than the limit of {MOST_BYTES >> 20} MiB; cut the move out of it")
        return _from_arrays(path) if zipfile.is_zipfile(path) else _from_table(path)
    except (OSError, ValueError, csv.Error) as cause:
        raise InputError(f"{path}: {getattr(cause, 'strerror', None) or cause}") from None


def _from_table(path: Path) -> Columns:
    lines = path.read_text("utf-8-sig").splitlines()
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip(" ,;\t")]
    if len(filled) < 3:
        raise ValueError("it needs a line of names, and two frames or more")
    delimiter = max(",;\t", key=filled[0][1].count)
    names, *rows = csv.reader((line for _, line in filled), delimiter=delimiter, skipinitialspace=True)
    names = [name.lstrip("#").strip() for name in names]
    if not any(re.search(r"[^\d.,eE+\s-]", name) for name in names):
        raise ValueError("its first line holds numbers; put the columns' names above them")
    if len(set(map(fold, filter(None, names)))) < len(list(filter(None, names))):
        raise ValueError(
            f"the column {max(filter(None, names), key=list(map(fold, names)).count)} is there twice"
        )
    columns: dict[str, list[float]] = {name: [] for name in names if name}
    for (number, _), row in zip(filled[1:], rows, strict=True):
        for name, cell in zip(names, [*row, *[""] * len(names)], strict=False):
            try:
                columns.get(name, []).append(parse_number(cell.replace(",", ".")) if name else 0.0)
            except ValueError as cause:
                raise ValueError(f"line {number}, column {name}: {cause}") from None
    return {name: np.array(values) for name, values in columns.items()}


def _from_arrays(path: Path) -> Columns:
    with zipfile.ZipFile(path) as archive:
        if sum(each.file_size for each in archive.infolist()) > 4 * MOST_BYTES:
            raise ValueError(f"unpacked, it is larger than the limit of {MOST_BYTES >> 18} MiB")
    with np.load(path) as file:
        arrays = {fold(key): file[key] for key in file}
    columns = {
        key: each.astype(float)
        for key, each in arrays.items()
        if each.ndim == 1 and each.dtype.kind in "fiu" and each.size > 1
    }
    for key in {"fps", "rate", "frequency", "dt"} & arrays.keys():
        value = float(arrays[key].ravel()[0])
        columns["rate"] = np.array([1 / value if key == "dt" and value else value])
    for key, each in arrays.items():
        part = _TRUNK.fullmatch(key)
        if part and each.ndim == 2 and each.shape[1] == (3 if part[2] else 4):
            # A quaternion's w comes first or last. It is the greater of the two while the trunk faces forward.
            is_last = not part[2] and abs(each[0, 3]) > abs(each[0, 0])
            columns |= dict(
                zip(_PLACE if part[2] else _QUATERNION, np.roll(each, int(is_last), 1).T, strict=True)
            )
    table = next((arrays[key] for key in _JOINTS if key in arrays and arrays[key].ndim == 2), None)
    if table is not None:
        names = next((arrays[key].astype(str).tolist() for key in _NAMES if key in arrays), None)
        if names is None:
            raise ValueError(
                "its joints have no names; add the array joint_names, in the order of their columns"
            )
        if table.shape[1] not in (len(names), len(names) + 7):
            raise ValueError(f"it names {len(names)} joints, and has {table.shape[1]} columns for them")
        columns |= dict(
            zip([*_PLACE, *_QUATERNION, *names][-table.shape[1] :], table.astype(float).T, strict=True)
        )
    return columns
