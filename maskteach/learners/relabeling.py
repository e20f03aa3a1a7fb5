"""Steps that are past, as rows of numbers, and what another lesson would have made of them."""

import json
import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np

from maskteach.envs.observations import RAW_OBS
from maskteach.learners.rows import LAST_OBS
from maskteach.masks.layout import Array
from maskteach.teaching import Judge, LessonState, Teachers, declared

LARGEST_ENTRY = 512  # a larger array is mostly a picture, and is not kept
WIDEST = 4096  # numbers in one state, so that an info with ever new keys cannot fill the memory
_NOT_READ = {"terminal_observation", "TimeLimit.truncated", "episode", RAW_OBS, LAST_OBS}
_PLAIN = {bool, int, float}
Entry = tuple[tuple[Any, ...], tuple[int, ...]]
"""The keys that lead to an array, starting with "obs", "info" or "recalled", and its shape."""


def _code(phase: str) -> int:
    """Small enough for a float32, and the same wherever the phase stands in a lesson."""
    return zlib.crc32(phase.encode()) % 2**24


def _entries(value: Any, path: tuple[Any, ...]) -> Iterator[Entry]:
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield from _entries(part, (*path, key)) if isinstance(key, str) else ()
    elif (
        isinstance(value, int | float | np.generic | np.ndarray | list | tuple)
        and getattr(value, "size", 0) <= LARGEST_ENTRY
    ):
        try:
            array = np.asarray(value, float)
        except (TypeError, ValueError):
            return
        if array.size <= LARGEST_ENTRY and not isinstance(value, str):
            yield path, array.shape


class StateCodec:
    """Keeps the numbers of an observation and an info, under the keys that have come so far."""

    def __init__(self, entries: Sequence[Entry], dimensions: int) -> None:
        self.entries, self.dimensions = entries, dimensions
        self._scalars = [
            path[1] for path, shape in entries if len(path) == 2 and path[0] == "info" and not shape
        ]
        self._others = [
            (path, shape) for path, shape in entries if len(path) != 2 or path[0] != "info" or shape
        ]
        self._everything = [-1.0, 1.0] * dimensions
        self.width = 4 + 2 * dimensions + sum(math.prod(shape) for _, shape in entries)
        self._paths = {path for path, _ in entries}
        self._keys = _NOT_READ | {path[1] for path in self._paths if len(path) == 2 and path[0] == "info"}

    def news(self, state: LessonState) -> list[Entry]:
        """What this step's info has under keys that are not kept yet."""
        if self.width >= WIDEST or state.info.keys() <= self._keys:
            return []
        others = {key: value for key, value in state.info.items() if key not in self._keys}
        return [entry for entry in _entries(others, ("info",)) if entry[0] not in self._paths]

    def with_entries(self, entries: Sequence[Entry]) -> "StateCodec":
        added = {path: shape for path, shape in entries if path not in self._paths}
        return StateCodec([*self.entries, *added.items()], self.dimensions) if added else self

    def converted(self, rows: Array, source: "StateCodec") -> Array:
        """Rows that another has packed, whose entries are all among its own."""
        result = np.full((*rows.shape[:-1], self.width), np.nan, np.float32)
        own = {name: column for column, name in enumerate(self._columns())}
        result[..., [own[name] for name in source._columns()]] = rows
        return result

    def _columns(self) -> list[object]:
        arrays = [(path, at) for path, shape in self._others for at in range(math.prod(shape))]
        return [*range(4 + 2 * self.dimensions), *self._scalars, *arrays]

    @classmethod
    def like(cls, state: LessonState, dimensions: int) -> "StateCodec":
        info = {key: value for key, value in state.info.items() if key not in _NOT_READ}
        return cls(
            [
                *_entries(state.obs, ("obs",)),
                *_entries(info, ("info",)),
                *_entries(state.recalled, ("recalled",)),
            ],
            dimensions,
        )

    def to_array(self) -> Array:
        return np.frombuffer(json.dumps(self.entries).encode(), np.uint8)

    @classmethod
    def from_array(cls, array: Array, dimensions: int) -> "StateCodec":
        return cls([(tuple(path), tuple(shape)) for path, shape in json.loads(array.tobytes())], dimensions)

    def pack(self, state: LessonState) -> list[float]:
        """What is absent is NaN."""
        row: list[Any] = [_code(state.phase), state.swapped, *state.steps]
        row += self._everything if state.own is None else [end for ends in state.own for end in ends]
        scalars = list(map(state.info.get, self._scalars))
        if not set(map(type, scalars)) <= _PLAIN:
            scalars = [
                each if isinstance(each, float | int | np.number | np.bool_) else math.nan for each in scalars
            ]
        row += scalars
        for (root, *keys), shape in self._others:
            try:
                value = reduce(getitem, keys, getattr(state, root))
                values = value if type(value) is list and len(shape) == 1 else np.ravel(value).tolist()
            except (LookupError, TypeError, ValueError):
                values = []
            row += values if len(values) == math.prod(shape) else [math.nan] * math.prod(shape)
        return row

    def unpack(self, row: list[float], phases: Mapping[int, str]) -> LessonState:
        at = 4 + 2 * self.dimensions
        own = list(zip(row[4:at:2], row[5:at:2], strict=True))
        info = {key: value for key, value in zip(self._scalars, row[at:], strict=False) if value == value}
        tree: dict[str, Any] = {"obs": None, "info": info, "recalled": {}}
        at += len(self._scalars)
        for (*parents, name), shape in self._others:
            values, at = row[at : at + math.prod(shape)], at + math.prod(shape)
            if parents[:1] == ["info"] and values and all(value != value for value in values):
                continue
            place = tree
            for parent in parents:
                place[parent] = place.get(parent) or {}
                place = place[parent]
            place[name] = values if len(shape) == 1 else np.reshape(values, shape).tolist()
        recalled = {name: value for name, value in tree["recalled"].items() if value == value}
        return LessonState(
            phases.get(int(row[0]), ""), bool(row[1]), row[2:4], tree["obs"], tree["info"], own, recalled
        )


class Relabeler:
    """One lesson's view of stored steps. It raises LessonError or MaskError where it cannot judge one."""

    def __init__(self, batch: Teachers, codec: StateCodec) -> None:
        self._judge, self._codec = Judge(batch), codec
        self._phases = {_code(name): name for name in declared(batch.lesson).phases}

    def judge(
        self, before: list[float], choices: list[Any], after: list[float]
    ) -> tuple[Array, float, Array]:
        """What was allowed before a step, the cost of straying in it, and what is allowed after it."""
        first, second = (self._codec.unpack(row, self._phases) for row in (before, after))
        return self._judge.judge(first, choices, second)
