"""Wrappers that change what an env's actions are, or how long they last."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from maskteach.envs.guard import guard_beneath, post_guards
from maskteach.envs.masks import MaskingWrapper
from maskteach.errors import MaskError
from maskteach.masks.actions import DEFAULT_BINS, ActionCodec
from maskteach.masks.layout import Array
from maskteach.masks.limits import Limits, limits_in
from maskteach.masks.resizing import bounded_actions as bounded_actions
from maskteach.masks.survey import Env, changes_actions, layers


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
        """The Box's values for one bin of each dimension, shape (dimension,)."""
        return self._codec.decode_one(action)

    def underlying_actions(self) -> list[Array]:
        """For each dimension, the value of each bin."""
        return list(np.asarray(self._codec.values))


class AddSelector(MaskingWrapper, gym.utils.RecordConstructorArgs):
    """Puts a dimension in front of the actions, with which a policy asks for a phase.

    The env never sees it. The env's own mask is kept, with every choice of the selector allowed.

    Args:
        env: The env to wrap.
        choices: The selector's size.
        bins: The number of values for each dimension, if the env's actions are a Box.
    """

    def __init__(self, env: Env, choices: int, bins: int = DEFAULT_BINS) -> None:
        if choices < 1:
            raise MaskError(f"a selector needs at least 1 choice, not {choices}")
        gym.utils.RecordConstructorArgs.__init__(self, choices=choices, bins=bins)
        super().__init__(env, ActionCodec(env.action_space, bins, selector=choices))
        self.action_space = self._codec.space

    def action(self, action: Any) -> Any:
        """The env's own action for a policy's, shape (1 + dimension,), whose first entry is the selector."""
        return self._codec.decode_one(action)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Steps the env without the selector."""
        return super().step(self.action(action))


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
    """Holds each action for `repeat` steps, or until the episode ends or the env's own mask or bounds forbid it.

    The reward is the sum of the steps' rewards, discounted by `gamma`. `info["discount"]` is `gamma`
    to the power of the steps made, and `info["physics_steps"]` counts them.

    Args:
        env: The env to wrap.
        repeat: The steps that each action lasts.
        gamma: The discount from one of those steps to the next.
    """

    keeps_actions = True

    def __init__(self, env: Env, repeat: int, gamma: float = 1.0) -> None:
        if repeat < 1 or not 0 <= gamma <= 1:
            raise MaskError(f"ActionRepeat needs repeat >= 1 and gamma from 0 to 1, not {repeat} and {gamma}")
        gym.utils.RecordConstructorArgs.__init__(self, repeat=repeat, gamma=gamma)
        super().__init__(env)
        self.repeat, self.gamma = repeat, gamma
        self._limits = Limits(env)
        post_guards(env)
        self._converted = [
            guard for layer in layers(env) if changes_actions(layer) and (guard := guard_beneath(layer))
        ]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Resets the env. The info has a `discount` of 1, and no `physics_steps` yet."""
        obs, info = self.env.reset(seed=seed, options=options)
        return obs, info | {"discount": 1.0, "physics_steps": 0}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Holds the action, and gives the last step's observation and info with the summed reward."""
        total, discount, steps = 0.0, 1.0, 0
        for left in reversed(range(self.repeat)):
            obs, reward, terminated, truncated, info = self.env.step(action)
            total += discount * float(reward)
            discount *= self.gamma
            steps += info.get("physics_steps", 1)
            if terminated or truncated or not (left and self._still_allows(action, obs, info)):
                break
        return obs, total, terminated, truncated, info | {"discount": discount, "physics_steps": steps}

    def _still_allows(self, action: Any, obs: Any, info: dict[str, Any]) -> bool:
        self._limits.given = given = limits_in(obs, info)
        for guard in self._converted:  # each knows what the action has become
            if guard.limits.forbidder(guard.action):
                return False
            guard.take_over(given)
        return not self._limits.forbidder(action)
