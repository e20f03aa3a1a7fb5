"""Any supported action space as a row of choices that count from 0, which is what SB3 can take."""

from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from maskteach.errors import MaskError
from maskteach.masks.layout import Array

DEFAULT_BINS = 21
MAX_BINS = 1001
ORDERED = "ordered_dimensions"
"""An attribute of a taught env's action space, which is all that a policy gets to see of the env."""


class ActionCodec:
    """Translates between an env's actions and a policy's choices.

    `bins` cuts each dimension of a Box into evenly spaced values, both bounds included.
    `selector` puts a dimension of that size in front, which the env never sees.
    """

    def __init__(self, space: spaces.Space[Any], bins: int = DEFAULT_BINS, selector: int = 0) -> None:
        self.env_space = space
        self.added = 1 if selector else 0
        self.values: Array | None = None
        if isinstance(space, spaces.Discrete):
            sizes, starts = [int(space.n)], [int(space.start)]
        elif isinstance(space, spaces.MultiDiscrete):
            sizes, starts = space.nvec.ravel().tolist(), space.start.ravel().tolist()
        elif isinstance(space, spaces.MultiBinary):
            sizes = [2] * int(np.prod(space.shape))
            starts = [0] * len(sizes)
        elif isinstance(space, spaces.Box):
            self.values = _bin_values(space, bins)
            sizes, starts = [bins] * len(self.values), [0] * len(self.values)
        else:
            raise MaskError(
                f"cannot mask the action space {space}; use Discrete, MultiDiscrete, MultiBinary or Box"
            )
        self.env_sizes = tuple(sizes)
        self.sizes = (selector,) * self.added + self.env_sizes
        self.starts = (0,) * self.added + tuple(starts)
        self._starts = np.array(starts)
        flat = len(space.shape or ()) <= 1
        if isinstance(space, spaces.MultiBinary):
            flat = isinstance(space.n, int)
        self.is_plain = flat and self.values is None and not selector and not any(starts)
        self.space: spaces.Space[Any] = space
        if not self.is_plain:
            single = isinstance(space, spaces.Discrete) and not selector
            self.space = spaces.Discrete(sizes[0]) if single else spaces.MultiDiscrete(list(self.sizes))

    def decode(self, choices: Array) -> Array:
        """The env's actions for choices of shape (envs, dimensions)."""
        own = choices[:, self.added :]
        if self.values is None:
            actions: Array = own + self._starts
        elif choices.dtype.kind == "f":  # between two bins
            actions = self.from_commands(own * (2 / (self.values.shape[1] - 1)) - 1)
        else:
            actions = self.values[np.arange(own.shape[1]), own]
        return actions.astype(self.env_space.dtype, copy=False).reshape(-1, *(self.env_space.shape or ()))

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
        action = self.decode(array.astype(np.int64) if is_whole else array)[0]
        return int(action) if isinstance(self.env_space, spaces.Discrete) else action


def _bin_values(space: spaces.Box, bins: int) -> Array:
    if not 2 <= bins <= MAX_BINS:
        raise MaskError(f"bins is {bins}; give a number from 2 to {MAX_BINS}")
    if not space.is_bounded():
        raise MaskError(f"cannot cut {space} into bins: it has no bounds; give the action space finite ones")
    values = np.linspace(space.low.ravel().astype(float), space.high.ravel().astype(float), bins, axis=1)
    return (values if np.issubdtype(space.dtype, np.floating) else values.round()).astype(space.dtype)
