"""Parts of an observation whose size varies (text, sequences, graphs and alternatives), as a fixed count of numbers.

`padded` gives each a space of plain parts, which an export can store. That is a Dict with a key that says its kind.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from maskteach.masks.layout import Array

NUMBERS = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
EDGES_PER_NODE = 4
_TEXT, _ITEMS, _STACKED, _ONE_OF, _GRAPH = "UTF-8 bits", "padded items", "padded stack", "one of", "a graph"
Space = spaces.Space[Any]


class TooLong(Exception):
    """A value has more items than its padded space has room for."""


def padded(space: Space, most: int) -> Space | None:
    """With room for `most` items in each sequence, or nodes in each graph. None for a kind that Gymnasium lacks."""
    if isinstance(space, NUMBERS):
        return space
    if isinstance(space, spaces.Text):
        widest = max((len(character.encode()) for character in space.character_set), default=1)
        return spaces.Dict({_TEXT: spaces.MultiBinary(8 * widest * max(space.max_length, 1))})
    if isinstance(space, spaces.Sequence):
        return _slots(padded(space.feature_space, most), most, _STACKED if space.stack else _ITEMS)
    if isinstance(space, spaces.Graph):
        links = spaces.Box(0, most, (2,))
        edge = links if space.edge_space is None else spaces.Tuple([links, space.edge_space])
        nodes, edges = _slots(space.node_space, most), _slots(edge, EDGES_PER_NODE * most)
        assert nodes is not None and edges is not None
        return spaces.Dict({_GRAPH: spaces.Tuple([nodes, edges])})
    if not isinstance(space, spaces.Dict | spaces.Tuple | spaces.OneOf):
        return None
    inner = space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces
    parts: list[Any] = [padded(part, most) for part in inner]
    if any(part is None for part in parts):
        return None
    if isinstance(space, spaces.Dict):
        return spaces.Dict(list(zip(space.spaces, parts, strict=True)))
    if isinstance(space, spaces.OneOf):
        return spaces.Dict({_ONE_OF: spaces.Tuple(map(_slot, parts))})
    return spaces.Tuple(parts)


def _slot(item: Space) -> Space:
    """A flag that says whether the item is there, and then the item."""
    return spaces.Tuple([spaces.MultiBinary(1), item])


def _slots(item: Space | None, count: int, kind: str = _ITEMS) -> Space | None:
    return None if item is None else spaces.Dict({kind: spaces.Tuple([_slot(item)] * count)})


def numbers_of(space: Any, value: Any) -> Array:
    """A value as one vector, by the space that `padded` gave. What is absent is 0."""
    if isinstance(space, NUMBERS):
        return np.asarray(spaces.flatten(space, value))
    if isinstance(space, spaces.Tuple):
        return _joined([numbers_of(part, each) for part, each in zip(space, value, strict=True)])
    kind, inner = _kind_of(space)
    if kind == _TEXT:
        bits = np.unpackbits(np.frombuffer(value.encode(), np.uint8))
        if len(bits) > inner.n:
            raise TooLong(f"is {value!r:.60}, which is longer than its Text space allows; raise max_length")
        return np.pad(bits, (0, inner.n - len(bits)))
    if kind == _GRAPH:
        links = () if value.edge_links is None else value.edge_links
        has_features = isinstance(inner[1][_ITEMS][0][1], spaces.Tuple)
        edges = list(zip(links, value.edges, strict=True)) if has_features and len(links) else links
        return numbers_of(inner, (value.nodes, edges))
    if kind == _ONE_OF:
        return _filled(inner, {int(value[0]): value[1]})
    if kind in (_ITEMS, _STACKED):
        items = _unstacked(inner[0][1], value) if kind == _STACKED else value
        if len(items) > len(inner):
            raise TooLong(
                f"has {len(items)} items, and the policy has room for {len(inner)}; raise `most`, as in "
                "`wrappers: [{flat_observations: {most: 100}}]`"
            )
        return _filled(inner, dict(enumerate(items)))
    return _joined([numbers_of(part, value[key]) for key, part in space.items()])


def _kind_of(space: spaces.Dict) -> tuple[str, Any]:
    """Both are empty for a Dict of the env's own."""
    kinds = [kind for kind in (_TEXT, _ITEMS, _STACKED, _ONE_OF, _GRAPH) if kind in space.spaces]
    return (kinds[0], space[kinds[0]]) if kinds else ("", None)


def _filled(slots: Sequence[Space], items: dict[int, Any]) -> Array:
    return _joined(
        [
            numbers_of(slot, ([1], items[index])) if index in items else np.zeros(spaces.flatdim(slot))
            for index, slot in enumerate(slots)
        ]
    )


def _unstacked(item: Space, batch: Any) -> list[Any]:
    if isinstance(item, spaces.Tuple):
        return list(zip(*map(_unstacked, item, batch), strict=True))
    if isinstance(item, spaces.Dict) and not _kind_of(item)[0]:
        columns = [_unstacked(part, batch[key]) for key, part in item.items()]
        return [dict(zip(item, values, strict=True)) for values in zip(*columns, strict=True)]
    return list(batch)


def _joined(parts: Sequence[Array]) -> Array:
    return np.concatenate(parts, dtype=np.float32) if parts else np.empty(0, np.float32)
