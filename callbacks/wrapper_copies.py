"""Copies of a model's VecEnv wrappers, for games that are played beside those of training."""

import io
import threading
from copy import deepcopy
from typing import Any

from stable_baselines3.common.vec_env import VecCheckNan, VecEnv, VecMonitor, VecVideoRecorder

from maskteach.errors import MaskError

WATCHERS = VecCheckNan, VecMonitor, VecVideoRecorder
"""These change nothing that a policy sees or does, and other games are not for their records."""
_SHARED = io.IOBase, type(threading.Lock()), type(threading.RLock())
"""What a wrapper's copy may have in common with it, since neither holds the state of an episode."""


def copy_of(wrapper: VecEnv, copies: dict[int, Any], who: str) -> VecEnv:
    """`copies` maps the id of each object that has a stand-in to that, and gains this one.

    A wrapper that has a flag `training` stops learning, as VecNormalize does.
    """
    # By its attributes, since VecNormalize leaves some out of a copy, and would refuse one.
    copy: VecEnv = object.__new__(type(wrapper))
    copies[id(wrapper)] = copy
    for name, value in vars(wrapper).items():
        is_shared = isinstance(value, _SHARED) or name == "class_attributes"  # SB3's list of its methods
        try:
            vars(copy)[name] = value if is_shared else deepcopy(value, copies)
        except Exception as cause:
            raise MaskError(
                f"{who} needs its own copy of {type(wrapper).__name__}, but its attribute {name} cannot "
                f"be copied ({cause}); give that a __deepcopy__, or wrap each env instead"
            ) from cause
    if vars(copy).get("training") is True:
        vars(copy)["training"] = False
    return copy
