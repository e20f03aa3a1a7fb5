"""Counting an env's steps and resets, whoever makes them.

A wrapper cannot see those who hold the bare env, so the count is kept by `step` and `reset` of the env's class.
Methods on the instance would not do: a shallow copy of the env would step the original.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

import gymnasium as gym

from maskteach.masks.survey import Env

RESET = 2**32
"""What a reset counts for. A step counts for 1."""
_COUNT = "_odometer_count"


class Odometer:
    def __init__(self, env: Env) -> None:
        self._env = env.unwrapped
        for name, weight in (("step", 1), ("reset", RESET)):
            owner = next(kind for kind in type(self._env).__mro__ if name in vars(kind))
            method = vars(owner)[name]
            if owner is not gym.Env and inspect.isfunction(method) and not hasattr(method, _COUNT):
                setattr(owner, name, _counting(method, weight))
        self._seen: int = vars(self._env).setdefault(_COUNT, 0)

    def take(self) -> int:
        """The count since this was last called."""
        before, self._seen = self._seen, self._env.__dict__.get(_COUNT, self._seen)
        return int(self._seen - before)


def _counting(method: Callable[..., Any], weight: int) -> Callable[..., Any]:
    @wraps(method)
    def counting(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = self.__dict__.get(_COUNT)
        result = method(self, *args, **kwargs)
        if before is not None:  # what the method itself has called does not count
            self.__dict__[_COUNT] = before + weight
        return result

    setattr(counting, _COUNT, True)
    return counting
