"""Holding an env to Gymnasium's interface, with errors that say what to change."""

import inspect
from collections.abc import Mapping
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from maskteach.errors import RunError
from maskteach.masks.survey import Env, layers

_OLD = "as in the old Gym; bring it up to Gymnasium's interface, or wrap it in shimmy.GymV21CompatibilityV0"


class Contract(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    def __init__(self, env: Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        try:
            inspect.signature(env.reset).bind(seed=None, options=None)
        except TypeError:
            self._refusal = f"{type(env).__name__}.reset() does not take `seed` and `options`, {_OLD}"
        else:
            self._refusal = ""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if self._refusal:
            raise RunError(self._refusal)
        result = self.env.reset(seed=seed, options=options)
        self._check(result, "reset", "obs, info", 2)
        return result

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        self._check(result, "step", "obs, reward, terminated, truncated, info", 5)
        return result

    def _check(self, result: Any, method: str, wanted: str, count: int) -> None:
        if not (
            isinstance(result, tuple | list) and len(result) == count and isinstance(result[-1], Mapping)
        ):
            raise RunError(f"{type(self.env).__name__}.{method}() does not return ({wanted}), perhaps {_OLD}")
        if fault := misshapen(result[0], self.env.observation_space, "obs"):
            raise RunError(
                f"in {type(self.env).__name__}.{method}(), {fault}, which its observation_space declares"
            )


def misshapen(obs: Any, space: spaces.Space[Any], name: str) -> str:
    """Words for the first part of an observation that lacks the shape of its space."""
    if isinstance(space, spaces.Dict):
        is_mapping = isinstance(obs, Mapping)
        for key, part in space.spaces.items():
            if not (is_mapping and key in obs):
                return f"{name} has no key {key!r}"
            fits = type(obs[key]) is np.ndarray and obs[key].shape == part.shape
            if not fits and (fault := misshapen(obs[key], part, f"{name}[{key!r}]")):
                return fault
    elif space.shape is not None and np.shape(obs) != space.shape:
        return f"{name} has the shape {np.shape(obs)}, not {space.shape}"
    return ""


def under_contract(env: Env) -> Env:
    """Puts a Contract beneath all of an env's wrappers, which would fail first and name no cause."""
    *wrappers, base = layers(env)
    if not wrappers:
        return Contract(base)
    wrappers[-1].env = Contract(base)  # type: ignore[attr-defined]
    return env
