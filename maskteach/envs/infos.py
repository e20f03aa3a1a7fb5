"""The infos of many envs as one array for each key, so that no dict need be made for each env."""

from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np

from maskteach.masks.layout import Array


class Infos(Sequence[dict[str, Any]]):
    """It reads like a list of dicts, and makes an env's dict only when that is asked for.

    Args:
        columns: For each key that all the envs have, an array whose first axis is the env.
        count: The number of envs.

    >>> infos = Infos({"speed": np.array([1.0, 2.0])}, 2)
    >>> infos[1]["fell"] = True
    >>> infos[1], column(infos, "fell", False).tolist()
    ({'speed': 2.0, 'fell': True}, [False, True])
    """

    def __init__(self, columns: dict[str, Array], count: int) -> None:
        self.columns, self._count = columns, count
        self.dicts: dict[int, dict[str, Any]] = {}
        """Those that have been made. They may have gained keys, but keep the columns' values."""

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> dict[str, Any]: ...

    @overload
    def __getitem__(self, index: slice) -> list[dict[str, Any]]: ...

    def __getitem__(self, index: int | slice) -> dict[str, Any] | list[dict[str, Any]]:
        if isinstance(index, slice):
            return [self[at] for at in range(self._count)[index]]
        index = range(self._count)[index]
        if index not in self.dicts:
            self.dicts[index] = {key: _entry(values, index) for key, values in self.columns.items()}
        return self.dicts[index]

    def __setitem__(self, index: int, info: dict[str, Any]) -> None:
        self.dicts[int(index)] = info

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self.__getitem__, range(self._count))

    def add(self, key: str, values: Array) -> None:
        """Gives every env a value under this key."""
        self.columns[key] = values
        for index, info in self.dicts.items():
            info[key] = _entry(values, index)


def _entry(values: Array, index: int) -> Any:
    """A number is Python's own."""
    return values.item(index) if values.ndim == 1 else values[index]


def column(infos: Sequence[Any], key: str, default: Any) -> Array:
    """Each env's number under a key, or the default. The infos may be Infos, or a list of dicts."""
    if not isinstance(infos, Infos):
        return np.array([info.get(key, default) for info in infos])
    if key in infos.columns:
        return infos.columns[key]
    values = [default] * len(infos)
    for index, info in infos.dicts.items():
        values[index] = info.get(key, default)
    return np.array(values)


def joined(parts: Sequence[Any]) -> Any:
    """The infos of several batches of envs, in order: Infos if all are, with the same keys; else a list."""
    if len(parts) == 1:
        return parts[0]
    if not all(isinstance(part, Infos) and part.columns.keys() == parts[0].columns.keys() for part in parts):
        return [info for part in parts for info in part]
    columns = {key: np.concatenate([part.columns[key] for part in parts]) for key in parts[0].columns}
    infos, start = Infos(columns, sum(map(len, parts))), 0
    for part in parts:
        infos.dicts.update({start + index: info for index, info in part.dicts.items()})
        start += len(part)
    return infos


def any_has(infos: Sequence[Any], keys: frozenset[str]) -> bool:
    """Whether any env's info has one of these keys."""
    for info in (infos.columns, *infos.dicts.values()) if isinstance(infos, Infos) else infos:
        if not info.keys().isdisjoint(keys):
            return True
    return False


def total_of(infos: Sequence[Any], key: str, default: int) -> int:
    """The sum of a count over the envs."""
    if isinstance(infos, Infos):
        return int(column(infos, key, default).sum())
    return sum([info.get(key, default) for info in infos])
