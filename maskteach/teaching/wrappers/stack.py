"""Finding one's way in a stack of VecEnvs: where a teacher belongs, and what lies beneath it."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from stable_baselines3.common.vec_env import SubprocVecEnv, VecEnv, VecEnvWrapper, VecMonitor

from maskteach.errors import MaskError
from maskteach.masks.survey import METHOD, Env, Layer, looks_like_a_mask, survey

_REPLY = "_visitor_reply"


def vec_layers(venv: VecEnv) -> Iterator[VecEnv]:
    """The wrappers from the outside in, and then what they wrap."""
    yield venv
    while isinstance(venv, VecEnvWrapper):
        venv = venv.venv
        yield venv


def has_plain_method(venv: VecEnv) -> bool:
    """Whether this layer itself has `action_masks()`, which MaskablePPO would never call."""
    return callable(getattr(type(venv), METHOD, None) or vars(venv).get(METHOD))


def place_for_teacher(venv: VecEnv) -> tuple[VecEnvWrapper | None, VecEnv]:
    """The wrapper that is to hold a teacher, if any, and what the teacher is to wrap.

    That is beneath all wrappers, where observations are raw; but above one that has masks of its own.
    """
    holder = None
    while isinstance(venv, VecEnvWrapper):
        if has_plain_method(venv) or (venv.has_attr(METHOD) and not venv.venv.has_attr(METHOD)):
            for inner in list(vec_layers(venv))[1:-1]:
                if not isinstance(inner, VecMonitor):
                    raise MaskError(
                        f"{type(venv).__name__} has masks, so the teacher must stand outside it, where "
                        f"{type(inner).__name__} may have changed the observations; put the masks' wrapper innermost"
                    )
            break
        if venv.action_space != venv.venv.action_space:
            raise MaskError(
                f"{type(venv).__name__} changes the actions, which would void masks; call teach() first"
            )
        if near := [name for name in dir(venv) if looks_like_a_mask(name)]:
            warnings.warn(
                f"{type(venv).__name__}.{near[0]} looks like a mask, but is not used; give it as a method {METHOD}()",
                stacklevel=2,
            )
        holder, venv = venv, venv.venv
    return holder, venv


@dataclass
class _Visitor:
    """A VecEnv shows a worker's wrappers only to `env_is_wrapped`, which calls `isinstance` on the outermost."""

    visit: Callable[[Env], Any]

    def __instancecheck__(self, env: Env) -> bool:
        setattr(env, _REPLY, self.visit(env))
        return True


def in_env(venv: VecEnv, index: int, visit: Callable[[Env], Any]) -> Any:
    """`visit(env)`, called where that env lives. None if the env has no wrapper."""
    visitor: Any = _Visitor(visit)
    return venv.get_attr(_REPLY, index)[0] if venv.env_is_wrapped(visitor, index)[0] else None


def survey_of(venv: VecEnv) -> list[Layer]:
    """Of the first env."""
    if found := in_env(venv, 0, survey):
        return list(found)
    if not isinstance(venv.unwrapped, SubprocVecEnv):  # one that steps all its envs by itself
        return [Layer.of_names("the env", dir(venv.unwrapped), venv.observation_space, venv.has_attr(METHOD))]
    names = venv.env_method("__dir__", indices=0)[0]
    return [Layer.of_names("the env", names, venv.observation_space, venv.has_attr(METHOD))]
