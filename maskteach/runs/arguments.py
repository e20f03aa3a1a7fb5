"""A config's arguments for an env or a wrapper, read by the signature that will take them."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator
from pydantic import TypeAdapter

from maskteach.files.document import read_scalar
from maskteach.files.fields import fold


def fitted(function: Callable[..., Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Names spelled as the function spells them, and text as a number or a flag where it takes one.

    >>> def make(frame_skip=2, hardcore=False, label=""): ...
    >>> fitted(make, {"Frame-Skip": "3", "hardcore": "no", "label": "7"})
    {'frame_skip': 3, 'hardcore': False, 'label': '7'}
    """
    try:
        known = _parameters(function)
    except (TypeError, ValueError):
        return dict(kwargs)
    spelled = {fold(name): name for name in known}
    result: dict[str, Any] = {}
    for key, value in kwargs.items():
        name = key if key in known else spelled.get(fold(key), key)
        if name in result:
            raise ValueError(f"{name} is given twice; remove one")
        result[name] = _typed(known[name], value) if name in known else value
    return result


def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function, eval_str=True).parameters
    except NameError:  # an annotation names what is imported only for type checkers
        return inspect.signature(function).parameters


def _typed(parameter: inspect.Parameter, value: Any) -> Any:
    declared = parameter.annotation
    if declared is parameter.empty or isinstance(declared, str):
        declared = type(parameter.default)
    kind = next((each for each in (bool, int, float) if declared in (each, each | None)), None)
    if kind is bool and isinstance(value, str):
        try:
            return TypeAdapter(bool).validate_python(value)
        except ValueError:
            raise ValueError(f"{parameter.name} is {value!r:.40}; write true or false") from None
    if kind in (int, float) and isinstance(value, str):
        value = read_scalar(value.strip())
    return int(value) if kind is int and isinstance(value, float) and value.is_integer() else value


def fitted_to_env(env_id: str, kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The same for `gym.make`, which is left to object to an id that it does not know."""
    module, _, name = env_id.rpartition(":")
    if module:
        import_module(module)
    with suppress(gym.error.Error):
        creator = gym.spec(name).entry_point
        if kwargs and creator is not None:
            kwargs = fitted(load_env_creator(creator) if isinstance(creator, str) else creator, kwargs)
    return fitted(gym.make, kwargs)
