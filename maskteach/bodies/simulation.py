"""Finding MuJoCo's state, wherever an env keeps it. This module does not import MuJoCo."""

import sys
from collections import deque
from collections.abc import Callable
from functools import partial, reduce
from inspect import isclass, ismodule
from typing import Any

from maskteach.masks.survey import Env

DEEPEST = 4
"""Shimmy keeps it this many attributes down."""


def find_simulation(env: Env) -> Callable[[], Any] | None:
    """A function that gives the env's present MjData, which a reset may replace. None if it has none.

    An env that shows none is reset once, since it may make its simulation only then.
    """
    if "mujoco" not in sys.modules:
        return None
    if (path := _path_to_data(env.unwrapped)) is None:
        env.reset(seed=0)
        path = _path_to_data(env.unwrapped)
    return None if path is None else partial(reduce, getattr, path, env.unwrapped)


def _path_to_data(root: object) -> tuple[str, ...] | None:
    waiting: deque[tuple[tuple[str, ...], object]] = deque([((), root)])
    seen = {id(root)}
    while waiting:
        path, holder = waiting.popleft()
        if isinstance(holder, sys.modules["mujoco"].MjData):
            return path
        if len(path) < DEEPEST and not (ismodule(holder) or isclass(holder)):
            for name, value in getattr(holder, "__dict__", {}).items():
                if id(value) not in seen:
                    seen.add(id(value))
                    waiting.append(((*path, name), value))
    return None
