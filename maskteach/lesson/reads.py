"""Fetching what a lesson's expressions read from observations and infos, and saying why that fails."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce
from operator import getitem, itemgetter
from typing import Any, cast

import numpy as np

from maskteach.envs.infos import Infos
from maskteach.errors import suggest
from maskteach.lesson.formulas import MOST_ENTRIES
from maskteach.lesson.names import expressions
from maskteach.lesson.schema import Lesson
from maskteach.lesson.syntax import Index, Read
from maskteach.masks.layout import Array

_FAULTS = (LookupError, TypeError, ValueError)


class NumberReader:
    """Fetches some numbers from the observations, or from the infos, of many envs. What is not there is NaN."""

    def __init__(self, reads: Sequence[Read]) -> None:
        self.reads = reads
        keys = [read.path[0] for read in reads if len(read.path) == 1 and read.kind == "number"]
        self._keys = keys if len(keys) == len(reads) else []
        self._indices = np.array(self._keys) if all(isinstance(key, int) for key in self._keys) else None
        self._getter = itemgetter(*keys) if self._keys else None

    def __call__(self, values: Any) -> Array:
        """`values` has an observation or an info for each env. The result has the shape (envs, reads)."""
        if isinstance(values, Infos):
            with suppress(*_FAULTS):
                return np.array([_column(values, read) for read in self.reads], float).T
        if self._getter:
            try:
                if isinstance(values, np.ndarray) and values.ndim == 2 and self._indices is not None:
                    return values.take(self._indices, 1)
                return np.array(list(map(self._getter, values)), float).reshape(len(values), len(self._keys))
            except _FAULTS:
                pass
        return np.array([[_number(value, read) for read in self.reads] for value in values])


def _column(infos: Infos, read: Read) -> Array:
    """Raises KeyError for what only some envs may have."""
    found = infos.columns[str(read.path[0])]
    return (
        np.ones(len(infos))
        if read.kind == "key"
        else found[(slice(None), *cast(Any, read.path[1:]))].reshape(len(infos))
    )


def _number(value: Any, read: Read) -> float:
    if read.kind == "key":
        return float(read.path[0] in value)
    try:
        return float(reduce(getitem, read.path, value))
    except _FAULTS:
        return math.nan


def fetch_array(value: Any, path: Sequence[Index | None]) -> Array | None:
    """From one observation or info; None if it is not there. Rows of several lengths are filled up with NaN."""
    try:
        for at, index in enumerate(path):
            if index is None:
                return _padded(value, path[at + 1 :])
            value = value[index]
        with suppress(TypeError, ValueError):
            return np.asarray(value, float)
        return _padded(value, ())
    except _FAULTS:
        return None


def fetch_arrays(batch: Any, path: Sequence[Index | None]) -> Array | None:
    """The same from a batch of them at once, with the envs as the first axis. None unless it holds plain arrays."""
    found: Any = batch.columns if isinstance(batch, Infos) else batch
    try:
        for index in path:
            if index is None or not isinstance(found, dict | np.ndarray):
                return None
            found = found[index if isinstance(found, dict) else (slice(None), index)]  # type: ignore[index]
    except _FAULTS:
        return None
    return found if isinstance(found, np.ndarray) and found.dtype.kind in "biuf" and found.size else None


def _padded(values: Any, path: Sequence[Index | None]) -> Array | None:
    if isinstance(values, str):
        return None
    if isinstance(values, Mapping):  # whose keys are whole numbers
        values = [values.get(key) for key in range(min(max(values, default=-1) + 1, MOST_ENTRIES))]
    rows = [fetch_array(each, path) for each in values]
    shapes = [each.shape for each in rows if each is not None and each.ndim]
    padded = np.full((len(rows), *map(max, zip(*shapes, strict=True))), math.nan)
    for at, row in enumerate(rows):
        if row is not None:
            place: Any = (at, *map(slice, row.shape))
            padded[place] = row
    return padded


def why_unread(read: Read, obs: Any, info: Mapping[str, Any]) -> str:
    """What stands in the way of a read; empty if nothing does."""
    value: Any = obs if read.root == "obs" else info
    written = read.root
    for index in read.path:
        if index is None:
            return ""
        if isinstance(value, Mapping):
            if index not in value:
                return _no_key(written, str(index), value)
        elif not _is_sequence(value):
            return f"{written} is a single number; write {written} without [{index!r}]"
        elif isinstance(index, str) or not -len(value) <= index < len(value):
            return f"{written}[{index!r}] is out of range; use an index from 0 to {len(value) - 1}"
        value, written = value[index], f"{written}[{index!r}]"
    if read.kind == "number" and _is_sequence(value) and not isinstance(value, str):
        return f"{written} holds {len(value)} value(s); pick one with [ ], or take their sum, any, all, min or max"
    return (
        f"{written} is {value!r:.40}, which is no number"
        if value is None or fetch_array(value, ()) is None
        else ""
    )


def _no_key(written: str, key: str, value: Mapping[Any, Any]) -> str:
    hint = suggest(key, map(str, value))
    if written != "info":
        return f"{written} has no key {key!r}; {hint}"
    if "x_position" in value and "physics_steps" not in value:  # one of Gymnasium's bodies, as it comes
        return f"info has no key {key!r}; a body's lesson needs the wrapper Body: maskteach.envs.Body(env)"
    return f'info has no key {key!r}; {hint} (if it comes only at times, write info.get("{key}", 0))'


def _is_sequence(value: Any) -> bool:
    return hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0


def check_obs_reads(lesson: Lesson, obs: Any) -> None:
    """Refuses a bad index now, even in a phase that may be reached only after hours."""
    for key, expression in expressions(lesson):
        for read in expression.reads:
            cause = read.root == "obs" and read.kind == "number" and why_unread(read, obs, {})
            if cause:
                raise lesson.error(key, f"in {expression.text!r}: {cause}")
