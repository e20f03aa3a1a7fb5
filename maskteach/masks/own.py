"""Finding an env's own mask: `action_masks()`, `info["action_mask"]` or `obs["action_mask"]`."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import gymnasium as gym

from maskteach.errors import MaskError
from maskteach.masks.forms import read_mask

KEY = "action_mask"
METHOD = "action_masks"
Env = gym.Env[Any, Any]


def layers(env: Env) -> Iterator[Env]:
    """An env's wrappers from the outside in, and then the env."""
    yield env
    while isinstance(env, gym.Wrapper):
        env = env.env
        yield env


class OwnMask:
    """Reads every mask that one env offers, and intersects them.

    Every layer's `action_masks()` counts, because `ActionMasker` would hide an inner one. A wrapper
    that sets `translates_masks` speaks for all that lies inside it; an action wrapper that sets
    `keeps_actions` does not change what an action means.
    """

    def __init__(self, sizes: Sequence[int], env: Env | None = None) -> None:
        self.sizes = sizes
        self.methods: list[Callable[[], Any]] = []
        self.seen: set[str] = set()
        self._reads_data = True
        self._remapper = ""
        for layer in layers(env) if env is not None else ():
            if callable(method := getattr(layer, METHOD, None)):
                if self._remapper:
                    raise MaskError(self._voided(f"{type(layer).__name__}.{METHOD}()"))
                self.methods.append(method)
            if getattr(layer, "translates_masks", False):
                self._reads_data = False
                break
            if isinstance(layer, gym.ActionWrapper) and not getattr(layer, "keeps_actions", False):
                self._remapper = type(layer).__name__

    def read(self, obs: Any, info: Mapping[str, Any]) -> list[int] | None:
        """The bits of each dimension, or None if the env offers no mask."""
        if not (self.methods or self.seen or KEY in info or isinstance(obs, dict)):
            return None
        found = [(f"{METHOD}()", method()) for method in self.methods]
        for source, data in ((f'info["{KEY}"]', info), (f'obs["{KEY}"]', obs)) if self._reads_data else ():
            if isinstance(data, Mapping) and KEY in data:
                if self._remapper and source not in self.seen:
                    warnings.warn(self._voided(source), stacklevel=2)
                self.seen.add(source)
                found.append((source, data[KEY]))
            elif source in self.seen:
                raise MaskError(
                    f"{source} was there before and is missing now; give it at every reset and step"
                )
        allowed = None
        for source, mask in found:
            bits = read_mask(mask, self.sizes, source)
            allowed = bits if allowed is None else [a & b for a, b in zip(allowed, bits, strict=True)]
            if not all(allowed):
                sources = ", ".join(name for name, _ in found)
                raise MaskError(f"dimension {allowed.index(0)} is empty: the env's masks ({sources}) clash")
        return allowed

    def _voided(self, source: str) -> str:
        return (
            f"{self._remapper} changes actions outside {source}, so that mask may speak of other actions; "
            "mask outside the wrapper, or set keeps_actions = True on it if each choice keeps its meaning"
        )
