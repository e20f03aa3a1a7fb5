"""An env whose faults end its episode, and leave the other episodes of a batch alone."""

from copy import deepcopy
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from maskteach.envs.contract import misshapen
from maskteach.masks.actions import ActionCodec
from maskteach.masks.finite import not_finite
from maskteach.masks.own import OwnMask
from maskteach.masks.resizing import bounded_actions
from maskteach.masks.survey import Env


class FaultCatcher(gym.Wrapper[Any, Any, Any, Any]):
    """Plays the one episode of `seed`. It resets the env at once, so that a failed reset shows in `fault`.

    A step that raises, or gives a bad observation, reward or mask, sets `fault` and truncates the episode.
    """

    keeps_actions = True

    def __init__(self, env: Env, seed: int, bins: int) -> None:
        super().__init__(env)
        self.fault = ""
        # The reset may narrow the space. A teacher, which is made later, needs the widest.
        self.action_space = deepcopy(env.action_space)
        self._own = OwnMask(ActionCodec(bounded_actions(env), bins), env)
        try:
            self._seen = obs, info = env.reset(seed=seed)
            _check(obs, self.observation_space, "obs")
            self._own.check_space()
            self._own.read(obs, info)
        except Exception as error:
            self.fault = f"reset(): {type(error).__name__}: {error}"

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._action_space = None  # from now on, the env's
        return self._seen

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        try:
            obs, reward, terminated, truncated, info = self.env.step(action)
            _check(obs, self.observation_space, "obs")
            if not np.isfinite(float(reward)):
                raise ValueError(f"the reward is {reward}")
            if not (terminated or truncated):
                self._own.read(obs, info)
        except Exception as error:
            self.fault = f"step(): {type(error).__name__}: {error}"
            return self._seen[0], 0.0, False, True, self._seen[1]
        self._seen = obs, info
        return obs, reward, terminated, truncated, info


def _check(obs: Any, space: spaces.Space[Any], name: str) -> None:
    """A Box's bounds are not checked: many sound envs overstep them."""
    if fault := misshapen(obs, space, name):
        raise ValueError(fault)
    if entry := not_finite(obs, name):
        raise ValueError(f"{name} is not finite: {entry[1]}")
    for key, part in space.items() if isinstance(space, spaces.Dict) else ():
        _check(obs[key], part, f"{name}[{key!r}]")
    if isinstance(space, spaces.Discrete) and not space.start <= obs < space.start + space.n:
        raise ValueError(f"{name} is {obs}, which is outside {space}")
