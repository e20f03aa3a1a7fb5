"""When a child process cannot be a fork, and what it must then be told."""

import multiprocessing
import pickle
import re
from contextlib import suppress
from pathlib import Path

import gymnasium as gym
from gymnasium.vector.utils import CloudpickleWrapper

_GL_DRIVER = re.compile(rb"libGLX_|libEGL_|libOSMesa|libgallium|_dri\.so|libnvidia-e?glcore")
inherited: dict[str, bytes] = {}
"""In a child that was spawned, the pickled specs of the envs that its parent had registered."""


def must_spawn() -> bool:
    """On Linux: whether the program has asked for that, or has started OpenGL, which hangs in a fork."""
    if multiprocessing.get_start_method(allow_none=True) == "spawn":
        return True
    with suppress(OSError):
        return bool(_GL_DRIVER.search(Path("/proc/self/maps").read_bytes()))
    return False


def registered_envs() -> dict[str, bytes]:
    specs = dict(inherited)
    for name, spec in gym.registry.items():
        with suppress(Exception):  # of all that are registered, a run needs only one
            specs[name] = pickle.dumps(CloudpickleWrapper(spec))  # type: ignore[arg-type]
    return specs


def inherit_env(name: str) -> None:
    """Registers an env as the parent had it, if this process's own imports have not."""
    if name in inherited and name not in gym.registry:
        spec = pickle.loads(inherited[name]).fn  # this may import a module that registers it
        gym.registry.setdefault(name, spec)
