"""What an env's layers show of masks: who offers one, who could void it, and what looks like one."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import gymnasium as gym

KEY = "action_mask"
METHOD = "action_masks"
Env = gym.Env[Any, Any]
Visit = Callable[[Callable[[Env], Any]], Any]
"""Calls a function with the env, in the process where that lives."""

BYSTANDERS = {
    "Contract",
    "Monitor",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "TimeLimit",
}
"""Wrappers that change neither observations nor actions."""
_VERDICTS = {"legal", "valid", "avail", "available", "allowed", "possible", "feasible", "illegal", "invalid"}
_CHOICES = {"action", "actions", "act", "move", "moves"}


class Transparent(gym.Wrapper[Any, Any, Any, Any]):
    """A wrapper that `layers` leaves out."""


def layers(env: Env) -> Iterator[Env]:
    """An env's wrappers from the outside in, and then the env."""
    while isinstance(env, gym.Wrapper):
        if not isinstance(env, Transparent):
            yield env
        env = env.env
    yield env


def has_method(layer: object) -> bool:
    """Whether it has `action_masks()` itself, and not by forwarding."""
    return callable(getattr(type(layer), METHOD, None) or vars(layer).get(METHOD))


def says_it_repeats(name: str) -> bool:
    """Whether a wrapper's name is like RepeatAction, StickyAction or MaxAndSkipEnv."""
    return bool(re.search("(?i)skip|repeat|sticky", name))


def changes_actions(layer: Env) -> bool:
    """Whether it is a wrapper whose actions may mean something else than those of the env inside."""
    if not isinstance(layer, gym.Wrapper) or isinstance(layer, gym.wrappers.ClipAction):
        return False
    converts = isinstance(layer, gym.ActionWrapper) and not says_it_repeats(type(layer).__name__)
    return not getattr(layer, "keeps_actions", False) and (
        converts or layer.action_space != layer.env.action_space
    )


@lru_cache(maxsize=4096)
def looks_like_a_mask(name: object) -> bool:
    """
    >>> [looks_like_a_mask(name) for name in ("getActionMask", "legal_moves", "mask", "fog_mask")]
    [True, True, True, False]
    """
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+?(?=masks?\b|[^a-z]|$)|[A-Z]+", str(name))}
    if others := words - {"mask", "masks", "get", "current", "compute"}:
        if words & {"mask", "masks"}:
            return bool(others & (_CHOICES | _VERDICTS))
        return bool(words & _VERDICTS and words & {"actions", "moves"} and not words & {"n", "num", "max"})
    return bool(words & {"mask", "masks"})


def near_keys(data: Any, path: str, depth: int = 3) -> Iterator[str]:
    """The entries of an info, or of a Dict or Tuple space, that look like masks, as `info["key"]`."""
    is_tuple = isinstance(data, gym.spaces.Tuple)
    if depth and (is_tuple or isinstance(data, Mapping)):
        for key, part in enumerate(data) if is_tuple else data.items():
            here = f'{path}["{key}"]' if isinstance(key, str) else f"{path}[{key}]"
            yield from [here] if looks_like_a_mask(key) else near_keys(part, here, depth - 1)


@dataclass(frozen=True)
class Layer:
    """One wrapper, or the env, in a form that a worker can send."""

    name: str
    has_method: bool
    translates: bool
    """It speaks for all masks inside it: it has set `translates_masks`."""
    has_key: bool
    near: tuple[str, ...]
    remaps: bool = False
    """It is an action wrapper, and has not set `keeps_actions`."""

    @classmethod
    def of_names(cls, name: str, names: Iterable[str], space: Any, has_method: bool, **more: Any) -> "Layer":
        names = set(names)
        near = (*sorted(filter(looks_like_a_mask, names - {"translates_masks"})), *near_keys(space, "obs"))
        has_key = isinstance(space, gym.spaces.Dict) and KEY in space.spaces
        return cls(name, has_method, "translates_masks" in names, has_key, near, **more)


def survey(env: Env) -> list[Layer]:
    return [
        Layer.of_names(
            type(layer).__name__,
            [each for each in dir(layer) if each != "translates_masks" or getattr(layer, each)],
            layer.observation_space,
            has_method(layer),
            remaps=isinstance(layer, gym.ActionWrapper) and changes_actions(layer),
        )
        for layer in layers(env)
    ]
