"""Finding an env's own mask: `action_masks()`, `info["action_mask"]` or `obs["action_mask"]`."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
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


def _remaps(layer: Env) -> bool:
    return isinstance(layer, gym.ActionWrapper) and not getattr(layer, "keeps_actions", False)


def _drops_key(layer: Env) -> bool:
    def has_key(env: Env) -> bool:
        return isinstance(env.observation_space, gym.spaces.Dict) and KEY in env.observation_space.spaces

    return isinstance(layer, gym.Wrapper) and has_key(layer.env) and not has_key(layer)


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
        self._remapper = self._dropper = ""
        for layer in layers(env) if env is not None else ():
            if callable(method := getattr(layer, METHOD, None)):
                if self._remapper:
                    raise MaskError(_voided(self._remapper, f"{type(layer).__name__}.{METHOD}()"))
                self.methods.append(method)
            if getattr(layer, "translates_masks", False):
                self._reads_data = False
                break
            if _remaps(layer):
                self._remapper = type(layer).__name__
            if _drops_key(layer):
                self._dropper = type(layer).__name__

    @classmethod
    def in_workers(cls, sizes: Sequence[int], venv: Any) -> "list[OwnMask]":
        """Readers for a VecEnv whose envs live in other processes. The caller fetches `action_masks()`."""
        if any(venv.env_is_wrapped(_VoidingLayer)):
            raise MaskError(_voided("an action wrapper", f"{METHOD}()"))
        if any(venv.env_is_wrapped(_HidingLayer)):
            warnings.warn(
                f"a wrapper's {METHOD}() hides an inner one, which cannot be reached in a worker; "
                "call maskteach.teach() in the function that makes the env, and both will count",
                stacklevel=2,
            )
        reader = cls(sizes)
        reader._reads_data = not venv.has_attr("translates_masks")
        if any(venv.env_is_wrapped(_RemappingLayer)):
            reader._remapper = "an action wrapper"
        if any(venv.env_is_wrapped(_DroppingLayer)):
            reader._dropper = "an observation wrapper"
        return [deepcopy(reader) for _ in range(venv.num_envs)]

    def read(self, obs: Any, info: Mapping[str, Any]) -> list[int] | None:
        """The bits of each dimension, or None if the env offers no mask."""
        if not (self.methods or self.seen or self._dropper or KEY in info or isinstance(obs, dict)):
            return None
        found = [(f"{METHOD}()", method()) for method in self.methods]
        for source, data in ((f'info["{KEY}"]', info), (f'obs["{KEY}"]', obs)) if self._reads_data else ():
            if isinstance(data, Mapping) and KEY in data:
                if self._remapper and source not in self.seen:
                    warnings.warn(_voided(self._remapper, source), stacklevel=2)
                self.seen.add(source)
                found.append((source, data[KEY]))
            elif source in self.seen:
                raise MaskError(f"{source} is missing, though the env gave it before; pass it on every time")
        if self._dropper and not found:
            raise MaskError(
                f'{self._dropper} drops obs["{KEY}"], so the mask would be lost; '
                f'give it as info["{KEY}"] too, or leave that wrapper out'
            )
        allowed = None
        for source, mask in found:
            bits = read_mask(mask, self.sizes, source)
            allowed = bits if allowed is None else [a & b for a, b in zip(allowed, bits, strict=True)]
            if not all(allowed):
                sources = ", ".join(name for name, _ in found)
                raise MaskError(f"dimension {allowed.index(0)} is empty: the env's masks ({sources}) clash")
        return allowed


def _voided(wrapper: str, source: str) -> str:
    return (
        f"{wrapper} changes actions outside {source}, so that mask may speak of other actions; "
        "mask outside the wrapper, or set keeps_actions = True on it if each choice keeps its meaning"
    )


class _LayerTest(type):
    """A VecEnv shows its workers' layers only to `env_is_wrapped`, which calls `isinstance` on each."""

    test: Callable[[Any], bool]

    def __instancecheck__(cls, layer: Any) -> bool:
        return isinstance(layer, gym.Wrapper) and cls.test(layer)


class _RemappingLayer(metaclass=_LayerTest):
    test = _remaps


class _DroppingLayer(metaclass=_LayerTest):
    test = _drops_key


class _VoidingLayer(metaclass=_LayerTest):
    @staticmethod
    def test(layer: Any) -> bool:
        return _remaps(layer) and not hasattr(layer, METHOD) and layer.env.has_wrapper_attr(METHOD)


class _HidingLayer(metaclass=_LayerTest):
    @staticmethod
    def test(layer: Any) -> bool:
        hides = hasattr(layer, METHOD) and layer.env.has_wrapper_attr(METHOD)
        return hides and not getattr(layer, "translates_masks", False)
