"""Wrappers that change what an env's actions are, or how long they last."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from maskteach.errors import MaskError
from maskteach.masks.actions import DEFAULT_BINS, ActionCodec
from maskteach.masks.layout import Array, Layout
from maskteach.masks.own import Env, OwnMask


class BinActions(gym.ActionWrapper[Any, Any, Any], gym.utils.RecordConstructorArgs):
    """A Box as a MultiDiscrete of evenly spaced values, whose end bins are the bounds.

    Gymnasium's DiscretizeAction uses the centres of its bins, and so never gives a full command.

    Args:
        env: An env whose action space is a bounded Box.
        bins: The number of values for each dimension.

    >>> BinActions(gym.make("Pendulum-v1"), bins=5).action([4]).tolist()
    [2.0]
    """

    def __init__(self, env: Env, bins: int = DEFAULT_BINS) -> None:
        if not isinstance(env.action_space, spaces.Box):
            raise MaskError(f"BinActions needs a Box action space, not {env.action_space}; leave it out")
        gym.utils.RecordConstructorArgs.__init__(self, bins=bins)
        super().__init__(env)
        self._codec = ActionCodec(env.action_space, bins)
        self.action_space = self._codec.space

    def action(self, action: Any) -> Any:
        return self._codec.decode_one(action)


class AddSelector(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Puts a dimension in front of the actions, with which a policy asks for a phase.

    The env never sees it. The env's own mask is kept, with every choice of the selector allowed.

    Args:
        env: The env to wrap.
        choices: The selector's size.
        bins: The number of values for each dimension, if the env's actions are a Box.
    """

    translates_masks = True

    def __init__(self, env: Env, choices: int, bins: int = DEFAULT_BINS) -> None:
        if choices < 1:
            raise MaskError(f"a selector needs at least 1 choice, not {choices}")
        gym.utils.RecordConstructorArgs.__init__(self, choices=choices, bins=bins)
        super().__init__(env)
        self._codec = ActionCodec(env.action_space, bins, selector=choices)
        self._layout = Layout(self._codec.sizes)
        self._own = OwnMask(self._codec.env_sizes, env)
        self._seen: tuple[Any, dict[str, Any]] = None, {}
        self.action_space = self._codec.space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._seen = self.env.reset(seed=seed, options=options)
        return self._seen

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        result = self.env.step(self._codec.decode_one(action))
        self._seen = result[0], result[4]
        return result

    def action_masks(self) -> Array:
        selector, *everything = self._layout.everything
        allowed = [selector, *(self._own.read(*self._seen) or everything)]
        mask: Array = self._layout.to_array([self._layout.pack(allowed)])[0]
        return mask


class ActionDtype(gym.wrappers.TransformAction[Any, Any, Any]):
    """Casts each action, for an env that is particular.

    Args:
        env: The env to wrap.
        dtype: A numpy type, or `int` for Python's; by default that of the action space.
    """

    keeps_actions = True

    def __init__(self, env: Env, dtype: Any = None) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, dtype=dtype)
        kind = np.dtype(env.action_space.dtype if dtype is None else dtype)
        cast = int if dtype in (int, "int") else lambda action: np.asarray(action, dtype=kind)[()]
        super().__init__(env, cast, env.action_space)


class ActionRepeat(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Holds each action for `repeat` steps, or until the episode ends.

    The reward is the sum of the steps' rewards, discounted by `gamma`. `info["discount"]` is `gamma`
    to the power of the steps made, and `info["physics_steps"]` counts them.

    Args:
        env: The env to wrap.
        repeat: The steps that each action lasts.
        gamma: The discount from one of those steps to the next.
    """

    def __init__(self, env: Env, repeat: int, gamma: float = 1.0) -> None:
        if repeat < 1 or not 0 <= gamma <= 1:
            raise MaskError(f"ActionRepeat needs repeat >= 1 and gamma from 0 to 1, not {repeat} and {gamma}")
        gym.utils.RecordConstructorArgs.__init__(self, repeat=repeat, gamma=gamma)
        super().__init__(env)
        self.repeat, self.gamma = repeat, gamma

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        return obs, info | {"discount": 1.0, "physics_steps": 0}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        total, discount, steps = 0.0, 1.0, 0
        for _ in range(self.repeat):
            obs, reward, terminated, truncated, info = self.env.step(action)
            total += discount * float(reward)
            discount *= self.gamma
            steps += info.get("physics_steps", 1)
            if terminated or truncated:
                break
        return obs, total, terminated, truncated, info | {"discount": discount, "physics_steps": steps}
