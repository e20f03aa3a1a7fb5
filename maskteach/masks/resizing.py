"""An env whose action space changes from one episode to the next."""

from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from maskteach.errors import MaskError
from maskteach.masks.actions import ActionCodec, is_discrete
from maskteach.masks.layout import bits_of
from maskteach.masks.survey import Env, layers

Space = spaces.Space[Any]


def bounded_actions(env: Env) -> Space:
    """The env's action space; beneath ClipAction, which declares no bounds, the one that it clips to."""
    for layer in layers(env):
        if isinstance(layer, gym.wrappers.ClipAction) and layer.action_space == env.action_space:
            return bounded_actions(layer.env)
    return env.action_space


def spaces_of(env: Env) -> tuple[Space, Space]:
    """The action spaces of its outermost wrapper, and of the env inside."""
    return bounded_actions(env), env.unwrapped.action_space


def _mark(space: Space) -> object:
    """It compares as the space does, but for a Box much more quickly."""
    return (
        (space.shape, space.low.tobytes(), space.high.tobytes()) if isinstance(space, spaces.Box) else space
    )


class Resizing:
    """A policy keeps the choices that it was made with. Those that an episode's space lacks are masked."""

    def __init__(self, codec: ActionCodec, first: tuple[Space, Space]) -> None:
        self._codec, self._inner = codec, deepcopy(first[1])
        self._usual = _mark(codec.env_space), _mark(self._inner)
        self._is_converted = _mark(first[0]) != self._usual[1]

    def allowed(self, outer: Space, inner: Space) -> list[int] | None:
        """The bits of each dimension under these spaces; None if they are as they were."""
        if _mark(outer) != self._usual[0]:
            return self._within(outer)
        if _mark(inner) == self._usual[1]:
            return None
        if self._is_converted:
            raise MaskError(
                f"the env's action space has changed from {self._inner} to {inner}, beneath a wrapper that converts "
                "actions for the old one; keep one space, and give what is allowed as a mask or as bounds"
            )
        return self._within(inner)

    def _within(self, space: Space) -> list[int]:
        codec, first = self._codec, self._codec.env_space
        allowed: list[int] = []
        if isinstance(space, spaces.Box) and isinstance(first, spaces.Box) and space.shape == first.shape:
            if (space.low >= first.low).all() and (space.high <= first.high).all():
                values = np.asarray(codec.values)
                inside = (values >= space.low.reshape(-1, 1)) & (values <= space.high.reshape(-1, 1))
                allowed = [bits_of(flags) for flags in inside]
        elif type(space) is type(first) and is_discrete(space):
            now = ActionCodec(space)
            if len(now.sizes) == len(codec.env_sizes):
                for at, size, start in zip(
                    codec.order, codec.env_sizes, codec.starts[codec.added :], strict=True
                ):
                    skipped = now.starts[at] - start
                    fits = skipped >= 0 and skipped + now.sizes[at] <= size
                    allowed.append((1 << now.sizes[at]) - 1 << skipped if fits else 0)
        if not (allowed and all(allowed)):
            raise MaskError(
                f"the env's action space has changed from {first} to {space}, for which the policy has no choices; "
                "declare the widest space when the env is made, and only narrow it"
            )
        return allowed
