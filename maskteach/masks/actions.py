"""Any supported action space as a row of choices that count from 0, which is what SB3 can take."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from itertools import accumulate
from typing import Any, cast

import numpy as np
from gymnasium import spaces

from maskteach.errors import MaskError
from maskteach.files.fields import fold
from maskteach.masks.forms import read_mask
from maskteach.masks.layout import Array

DEFAULT_BINS = 21
MAX_BINS = 1001
ORDERED = "ordered_dimensions"
"""An attribute of a taught env's action space, which is all that a policy gets to see of the env."""


class ActionCodec:
    """Translates between an env's actions and a policy's choices.

    `bins` cuts each dimension of a Box into evenly spaced values, both bounds included.
    `selector` puts a dimension of that size in front, which the env never sees.
    `names` are a lesson's for the env's dimensions. Those of a Dict then come in that order.
    """

    sizes: tuple[int, ...]
    starts: tuple[int, ...]

    def __init__(
        self, space: spaces.Space[Any], bins: int = DEFAULT_BINS, selector: int = 0, names: Sequence[str] = ()
    ) -> None:
        self.env_space = space = deepcopy(space)  # an env may resize its own in place
        self.added, self._names, self._bins = 1 if selector else 0, names, bins
        self.values: Array | None = None
        self._parts: list[ActionCodec] = []
        if isinstance(space, spaces.Discrete):
            sizes, starts = [int(space.n)], [int(space.start)]
        elif isinstance(space, spaces.MultiDiscrete):
            sizes, starts = space.nvec.ravel().tolist(), space.start.ravel().tolist()
        elif isinstance(space, spaces.MultiBinary):
            sizes = [2] * int(np.prod(space.shape))
            starts = [0] * len(sizes)
        elif isinstance(space, spaces.Tuple | spaces.Dict) and len(space):
            self._parts = [ActionCodec(part, bins) for part in _parts_of(space)]
            sizes = [size for part in self._parts for size in part.sizes]
            starts = [start for part in self._parts for start in part.starts]
        elif isinstance(space, spaces.Box):
            self.values = _bin_values(space, bins)
            sizes, starts = [bins] * len(self.values), [0] * len(self.values)
        else:
            raise MaskError(
                f"cannot mask the action space {space}; use Discrete, MultiDiscrete, MultiBinary or Box, "
                "or a Tuple or Dict of those"
            )
        self.order = (
            _matched(space, names, range(len(sizes))) if len(names) == len(sizes) else list(range(len(sizes)))
        )
        """For each of the policy's dimensions but an added selector, which of the env's it is."""
        self._unordered_sizes = tuple(sizes)
        sizes, starts = [sizes[at] for at in self.order], [starts[at] for at in self.order]
        self.env_sizes = tuple(sizes)
        self.sizes = (selector,) * self.added + self.env_sizes
        self.starts = (0,) * self.added + tuple(starts)
        self._starts = np.array(starts)
        flat = len(space.shape or ()) <= 1 and not self._parts
        if isinstance(space, spaces.MultiBinary):
            flat = isinstance(space.n, int)
        self.is_plain = flat and self.values is None and not selector and not any(starts)
        self.space: spaces.Space[Any] = space
        if not self.is_plain:
            single = isinstance(space, spaces.Discrete) and not selector
            self.space = spaces.Discrete(sizes[0]) if single else spaces.MultiDiscrete(list(self.sizes))

    def is_ordered_by(self, names: Sequence[str]) -> bool:
        """Whether a lesson with these names has the dimensions in this order. Names that match no key fit any."""
        return _matched(self.env_space, names, self.order) == self.order

    @cached_property
    def amounts(self) -> dict[int, Array]:
        """For each of the env's dimensions that is cut into bins, in the policy's order, the values of those."""
        if not self._parts:
            return {} if self.values is None else dict(enumerate(self.values))
        own = [part.amounts.get(at) for part in self._parts for at in range(len(part.sizes))]
        return {
            at: values for at, values in enumerate(own[each] for each in self.order) if values is not None
        }

    def without_selector(self) -> "ActionCodec":
        return ActionCodec(self.env_space, self._bins, names=self._names) if self.added else self

    def decode(self, choices: Array) -> Array:
        """The env's actions for choices of shape (envs, dimensions)."""
        own = choices[:, self.added :]
        if self._parts:
            return np.fromiter(map(self._assembled, own), object)
        if self.values is None:
            actions: Array = own + self._starts
        elif choices.dtype.kind == "f":  # between two bins
            actions = self.from_commands(own * (2 / (self.values.shape[1] - 1)) - 1)
        else:
            actions = self.values[np.arange(own.shape[1]), own]
        return actions.astype(self.env_space.dtype, copy=False).reshape(-1, *(self.env_space.shape or ()))

    def from_numbers(self, numbers: Array) -> Array:
        """The env's actions, from their numbers in the shape (envs, the env's dimensions)."""
        if self._parts:
            return np.fromiter(map(self._assembled, numbers.astype(np.int64) - self._starts), object)
        return numbers.astype(self.env_space.dtype).reshape(-1, *(self.env_space.shape or ()))

    def as_taken(self, action: Any) -> Any:
        """Some envs refuse numpy's integers."""
        return int(action) if isinstance(self.env_space, spaces.Discrete) else action

    def _assembled(self, choices: Array) -> Any:
        ends = list(accumulate(len(part.sizes) for part in self._parts))
        pieces = np.split(choices[np.argsort(self.order)], ends[:-1])
        actions = tuple(part.decode_one(piece) for part, piece in zip(self._parts, pieces, strict=True))
        is_dict = isinstance(self.env_space, spaces.Dict)
        return dict(zip(cast(spaces.Dict, self.env_space), actions, strict=True)) if is_dict else actions

    def encode(self, action: Any) -> Array:
        """The choices for one of the env's actions, without an added selector. Those of a Box have fractions."""
        try:
            if self._parts:
                given = (
                    [action[key] for key in self.env_space]
                    if isinstance(self.env_space, spaces.Dict)
                    else action
                )
                pieces = [part.encode(each) for part, each in zip(self._parts, given, strict=True)]
                return np.concatenate(pieces)[self.order]
            numbers = np.asarray(action, float).reshape(len(self.env_sizes))
        except (LookupError, TypeError, ValueError):
            numbers = np.full(len(self.env_sizes), np.nan)
        last = np.array(self.env_sizes) - 1
        if self.values is not None and np.isfinite(numbers).all():
            return cast(Array, (self.to_commands(numbers).clip(-1, 1) + 1) * last / 2)
        if not (np.clip(choices := numbers - self._starts, 0, last).round() == choices).all():
            raise MaskError(f"the action {action!r:.60} is not in {self.env_space}")
        return cast(Array, choices.astype(np.int64))

    def read_mask(self, mask: Any, source: str, may_be_empty: bool = False) -> list[int]:
        """The bits that a mask of the env's allows, for each of the policy's dimensions but an added selector."""
        if self._parts and _has_keys(mask):
            parts = zip(self._parts, _split(mask, self.env_space, source), strict=True)
            allowed = [
                bits
                for part, (place, each) in parts
                for bits in part.read_mask(
                    np.ones(sum(part.sizes)) if each is None else each, place, may_be_empty
                )
            ]
        else:
            allowed = read_mask(mask, self._unordered_sizes, source, may_be_empty)
        return [allowed[at] for at in self.order]

    @cached_property
    def _middle_and_reach(self) -> tuple[Array, Array]:
        low, high = np.asarray(self.values, float)[:, [0, -1]].T
        return (low + high) / 2, (high - low) / 2

    def from_commands(self, commands: Array) -> Array:
        """Commands from -1 to 1 in the units of a Box."""
        middle, reach = self._middle_and_reach
        values: Array = middle + reach * commands
        return values

    def to_commands(self, values: Array) -> Array:
        middle, reach = self._middle_and_reach
        commands: Array = (values - middle) / np.where(reach, reach, 1)
        return commands

    def decode_one(self, choices: Any) -> Any:
        array = np.asarray(choices).reshape(1, -1)
        is_whole = self.values is None or (array == array.round()).all()
        return self.as_taken(self.decode(array.astype(np.int64) if is_whole else array)[0])


def _parts_of(space: Any) -> list[spaces.Space[Any]]:
    return list(space.values() if isinstance(space, spaces.Dict) else space)


def _has_keys(mask: Any) -> bool:
    return isinstance(mask, Mapping) or (isinstance(mask, list | tuple) and any(map(_has_keys, mask)))


def _split(mask: Any, space: Any, source: str) -> list[tuple[str, Any]]:
    """The mask of each part of a Dict or Tuple, after the words for its place."""
    keys = list(space) if isinstance(space, spaces.Dict) else list(range(len(space)))
    parts = mask if isinstance(mask, Mapping) else dict(enumerate(mask))
    if set(parts) != set(keys):
        raise MaskError(f"{source}: the mask has the parts {list(parts)}, but the actions have {keys}")
    return [(f"{source}[{key!r}]", parts[key]) for key in keys]


def _keys_of(space: spaces.Space[Any], path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """For each dimension, the keys that lead to it."""
    if isinstance(space, spaces.Dict):
        for key, part in space.items():
            yield from _keys_of(part, (*path, fold(key)))
    elif isinstance(space, spaces.Tuple):
        for part in space:
            yield from _keys_of(part, path)
    else:
        yield from [path] * int(np.prod(space.shape or ()))


def _likeness(name: str, keys: tuple[str, ...]) -> tuple[bool, int]:
    """Whether a name is that of a dimension, and how much of the name its keys explain, as `arm` does in `arm_1`."""
    spellings = {*keys, *("_".join(keys[first:]) for first in range(len(keys)))}
    begun = [each for each in spellings if name.startswith(each) and not name[len(each) :][:1].isalpha()]
    return name in spellings, max(map(len, begun), default=0)


def _matched(space: spaces.Space[Any], names: Sequence[str], usual: Sequence[int]) -> list[int]:
    """The env's dimension for each name. The names that match no key take those that are left, in the usual order."""
    keys = list(_keys_of(space))
    order: dict[int, int] = {}
    if any(keys):
        pairs = [
            (at, to, _likeness(name, key)) for at, name in enumerate(names) for to, key in enumerate(keys)
        ]
        for at, to, (_, explained) in sorted(pairs, key=lambda pair: pair[2], reverse=True):
            if explained and at not in order and to not in order.values():
                order[at] = to
    left = (to for to in usual if to not in order.values())
    return [order[at] if at in order else next(left) for at in range(len(names))]


def is_discrete(space: spaces.Space[Any]) -> bool:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return len(space) > 0 and all(map(is_discrete, _parts_of(space)))
    return isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary)


def _bin_values(space: spaces.Box, bins: int) -> Array:
    if not 2 <= bins <= MAX_BINS:
        raise MaskError(f"bins is {bins}; give a number from 2 to {MAX_BINS}")
    if not space.is_bounded():
        raise MaskError(f"cannot cut {space} into bins: it has no bounds; give the action space finite ones")
    values = np.linspace(space.low.ravel().astype(float), space.high.ravel().astype(float), bins, axis=1)
    return (values if np.issubdtype(space.dtype, np.floating) else values.round()).astype(space.dtype)
