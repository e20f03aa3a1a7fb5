"""Finding one's way in a stack of VecEnvs: where a teacher belongs, and what lies beneath it."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv, VecEnvWrapper, VecMonitor

from maskteach.errors import MaskError
from maskteach.masks.survey import METHOD, Env, Layer, has_method, looks_like_a_mask, survey

_REPLY = "_visitor_reply"


def vec_layers(venv: VecEnv) -> Iterator[VecEnv]:
    """The wrappers from the outside in, and then what they wrap."""
    yield venv
    while isinstance(venv, VecEnvWrapper) and not is_adapter(venv):
        venv = venv.venv
        yield venv


def is_adapter(venv: VecEnv) -> bool:
    """Whether it wraps what is no SB3 VecEnv, as SuperSuit's does. It can then be stepped, but asked nothing."""
    return isinstance(venv, VecEnvWrapper) and not isinstance(venv.venv, VecEnv)


def innermost(venv: VecEnv) -> VecEnv:
    return list(vec_layers(venv))[-1]


def has_attr(venv: VecEnv, name: str) -> bool:
    return not is_adapter(innermost(venv)) and venv.has_attr(name)


def place_for_teacher(venv: VecEnv) -> tuple[VecEnvWrapper | None, VecEnv]:
    """The wrapper that is to hold a teacher, if any, and what the teacher is to wrap.

    That is beneath all wrappers, where observations are raw; but above one that has masks of its own.
    """
    holder = None
    while isinstance(venv, VecEnvWrapper) and not is_adapter(venv):
        if has_method(venv) or (has_attr(venv, METHOD) and not has_attr(venv.venv, METHOD)):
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
    """SB3's SubprocVecEnv can send no function to an env. Only `env_is_wrapped` shows the env to an object of ours."""

    visit: Callable[[Env], Any]

    def __instancecheck__(self, env: Env) -> bool:
        setattr(env, _REPLY, self.visit(env))
        return True


def in_env(venv: VecEnv, index: int, visit: Callable[[Env], Any]) -> Any:
    """`visit(env)`, called where that env lives. None where it cannot be reached."""
    base = innermost(venv)
    while not is_adapter(base) and (inner := vars(base).get("venv")):  # beneath a teacher
        base = innermost(inner)
    if is_adapter(base):
        return None
    if hasattr(base, "visit_env"):
        return base.visit_env(index, visit)
    if isinstance(base, DummyVecEnv):
        return visit(base.envs[index])
    visitor: Any = _Visitor(visit)
    if not any(base.env_is_wrapped(visitor, index) or ()):
        return None
    [reply] = base.get_attr(_REPLY, index)
    base.env_method("__delattr__", _REPLY, indices=index)
    return reply


def survey_of(venv: VecEnv) -> list[Layer]:
    """Of the first env of a VecEnv without wrappers."""
    if found := in_env(venv, 0, survey):
        return list(found)
    if not isinstance(venv, SubprocVecEnv):  # one that steps all its envs by itself
        return [Layer.of_names("the env", dir(venv), venv.observation_space, has_attr(venv, METHOD))]
    names = venv.env_method("__dir__", indices=0)[0]
    return [Layer.of_names("the env", names, venv.observation_space, venv.has_attr(METHOD))]
