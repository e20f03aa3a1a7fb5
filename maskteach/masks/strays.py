"""Masks that an env keeps under names of its own."""

import operator
import re
import warnings
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from maskteach.errors import MaskError
from maskteach.masks.actions import ActionCodec
from maskteach.masks.survey import Env

UNUSED = "the env offers what looks like a mask"
_INDEX = re.compile(r"""\[\s*(?:"([^"]*)"|'([^']*)'|(\d+))\s*\]""")


def entry_of(env: Env, obs: Any, info: Mapping[str, Any], source: str) -> Any:
    """The value of a method, property or attribute, or of an entry such as `info["legal"]`."""
    root = _INDEX.sub("", source).strip().removesuffix("()")
    keys = [int(number) if number else double or single for double, single, number in _INDEX.findall(source)]
    value: Any = obs if root == "obs" else info
    try:
        if root in ("obs", "info"):
            return reduce(operator.getitem, keys, value)
        value = env.get_wrapper_attr(root)
    except (AttributeError, LookupError, TypeError):
        raise MaskError(f"the env has no {source} to take a mask from") from None
    return reduce(operator.getitem, keys, value() if callable(value) else value)


def is_mask(source: str, codec: ActionCodec, obs: Any, info: Mapping[str, Any], env: Any) -> bool:
    """Whether it holds a flag for each choice, or lists some of the choices."""
    try:
        value = entry_of(env, obs, info, source)
    except Exception:  # such as a method that takes arguments, or one that cannot be reached
        return "mask" in source.lower() and "action" in source.lower()
    try:
        return bool(codec.read_mask(value, source, may_be_empty=True))
    except MaskError:
        choices = {*range(codec.starts[-1], codec.starts[-1] + codec.sizes[-1])}
        is_list = isinstance(value, list | tuple | set | np.ndarray) and len(codec.env_sizes) == 1
        return is_list and all(isinstance(each, int | np.integer) for each in value) and {*value} < choices


def report(sources: Sequence[str], is_certain: bool) -> None:
    """An error for what is a mask, since the policy would break it. What only has such a name gets a warning."""
    message = (
        f"{UNUSED}, which is not used: {', '.join(dict.fromkeys(sources))}. To use it, wrap the env in "
        f"maskteach.envs.MaskFrom(env, {sources[0]!r}), in a config `wrappers: [{{MaskFrom: {{source: "
        f"{sources[0]!r}}}}}]`; if it is no mask, do so without the name"
    )
    if is_certain:
        raise MaskError(message)
    warnings.warn(message, stacklevel=2)
