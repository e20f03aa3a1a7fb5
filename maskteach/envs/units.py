"""An env's bounds, in terms of the actions that the wrappers around it take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import gymnasium as gym
import numpy as np

from maskteach.envs.actions import AddSelector, BinActions
from maskteach.envs.guard import guard_beneath
from maskteach.errors import MaskError
from maskteach.masks.actions import ActionCodec
from maskteach.masks.layout import Array
from maskteach.masks.limits import OF_BOUNDS, are_alike
from maskteach.masks.survey import Env, changes_actions, layers

MARGIN = 1e-6
"""Of a dimension's greatest value. It is more than a wrapper's sums in float32 are off by."""


@dataclass(frozen=True, eq=False)
class Units:
    """What the choices of the outermost actions become, for the env that gives the bounds."""

    values: Array
    """For each of that env's dimensions, its value under each choice; the last is repeated to fill the row."""
    drivers: Sequence[int]
    """For each of them, the outer dimension whose choice that is."""
    is_converted: bool = True
    """Whether a wrapper stands between the two, whose sums may be a little off."""

    @classmethod
    def of_bins(cls, codec: ActionCodec) -> "Units | None":
        """Where no wrapper converts the actions; None unless they are a Box."""
        return None if codec.values is None else cls(codec.values, range(len(codec.values)), False)


def find_units(bounds: Any, codec: ActionCodec, is_exact: bool, env: Env) -> Units | None:
    """None if these bounds speak of no Box of actions."""
    stack: list[Any] = list(layers(env))
    seen = [guard.limits.given.get(OF_BOUNDS) if guard else None for guard in map(guard_beneath, stack)]
    depth = max((at + 1 for at, each in enumerate(seen) if are_alike(each, bounds)), default=0)
    if not isinstance(stack[depth].action_space, gym.spaces.Box):
        return Units.of_bins(codec)
    needed = [layer for layer in stack[:depth] if _changes_space(layer)]
    # One that keeps the space may add noise, say. It is then left to the guard.
    for chain in ([layer for layer in stack[:depth] if layer in needed or _converter(layer)], needed):
        if not chain:
            return Units.of_bins(codec)
        converters = [convert for convert in map(_converter, chain) if convert]
        if len(converters) == len(chain) and (units := _tried(converters, codec, is_exact)):
            return units
    raise MaskError(
        f"{' or '.join(type(layer).__name__ for layer in needed)} changes the actions outside {OF_BOUNDS} in a way "
        "that cannot be followed; use Gymnasium's RescaleAction, or let the wrapper give bounds for its own actions"
    )


def _changes_space(layer: Any) -> bool:
    return changes_actions(layer) and bool(layer.action_space != layer.env.action_space)


def _converter(layer: Env) -> Callable[[Any], Any] | None:
    """Of a wrapper that has no state, so that trying it changes nothing."""
    if isinstance(layer, gym.wrappers.TransformAction | BinActions | AddSelector):
        return layer.action
    return None


def _tried(converters: Sequence[Callable[[Any], Any]], codec: ActionCodec, is_exact: bool) -> Units | None:
    """None unless each inner dimension follows one outer dimension, and for exact actions, evenly."""

    def converted(choices: Array) -> Array:
        action = reduce(lambda action, convert: convert(action), converters, codec.decode_one(choices))
        return np.ravel(action).astype(float)

    sizes, widest = np.array(codec.sizes), max(codec.sizes)
    steps = np.minimum(np.arange(widest)[:, None], sizes - 1)
    together = np.array([converted(row) for row in steps])
    if is_exact:
        line = np.linspace(together[0], together[-1], widest)
        if not np.allclose(together, line, rtol=0, atol=MARGIN * np.abs(together).max()):
            return None
    drivers = np.zeros(together.shape[1], int)
    is_followed = (together == together[0]).all(0)
    for dimension, alone in enumerate(np.eye(len(sizes), dtype=int)):
        follows = (np.array([converted(row * alone) for row in steps]) == together).all(0)
        drivers[follows], is_followed = dimension, is_followed | follows
    return Units(together.T, drivers.tolist()) if is_followed.all() else None
