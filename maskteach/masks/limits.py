"""Judging one action by the masks and bounds that an env gives, in that env's own terms."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import spaces

from maskteach.errors import MaskError
from maskteach.masks.actions import ActionCodec, is_discrete
from maskteach.masks.forms import BOUNDS
from maskteach.masks.survey import KEY, METHOD, Env, changes_actions, has_method, layers

IN_INFO = f'info["{KEY}"]'
IN_OBS = f'obs["{KEY}"]'
OF_BOUNDS = f'info["{BOUNDS}"]'
ROUNDING = 1e-6


def limits_in(obs: Any, info: Mapping[str, Any]) -> dict[str, Any]:
    """The masks and bounds that a step or reset carries, under the words for their places."""
    found = {}
    if KEY in info:
        found[IN_INFO] = info[KEY]
    if BOUNDS in info:
        found[OF_BOUNDS] = info[BOUNDS]
    if isinstance(obs, dict) and KEY in obs:
        found[IN_OBS] = obs[KEY]
    return found


def are_alike(first: Any, second: Any) -> bool:
    if first is second:
        return True
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(are_alike(first[key], second[key]) for key in first)
    if isinstance(first, str | Mapping) or isinstance(second, str | Mapping):
        return False
    try:
        return bool(np.array_equal(np.asarray(first, float), np.asarray(second, float)))
    except (TypeError, ValueError):  # rows of several lengths
        with suppress(TypeError):
            return len(first) == len(second) and all(map(are_alike, first, second))
        return False


class Limits:
    """It passes over what it cannot read, or what allows nothing: the teacher names such faults."""

    def __init__(self, env: Env) -> None:
        self.space = space = env.action_space
        self.given: dict[str, Any] = {}
        """What `limits_in` found at the latest step."""
        self._codec = ActionCodec(space) if is_discrete(space) else None
        self._methods: list[Callable[[], Any]] = []
        self._reads_masks = True
        for layer in layers(env):
            if has_method(layer):
                self._methods.append(getattr(layer, METHOD))
            if getattr(layer, "translates_masks", False):
                self._reads_masks = False
            if changes_actions(layer) or not self._reads_masks:
                break

    def forbidder(self, action: Any) -> str:
        """Words for the mask or the bounds that forbid an action now; empty if none does."""
        for method in self._methods:
            if not self._allows(method(), action):
                return f"{METHOD}()"
        for source, value in self.given.items():
            if source == OF_BOUNDS:
                if not self.is_within(action):
                    return source
            elif self._reads_masks and not self._allows(value, action):
                return source
        return ""

    def is_within(self, action: Any) -> bool:
        if OF_BOUNDS not in self.given or not isinstance(self.space, spaces.Box):
            return True
        try:
            values = np.ravel(action).tolist()
            lows, highs = (np.ravel(end).tolist() for end in self.given[OF_BOUNDS])
            lows, highs = (end * len(values) if len(end) == 1 else end for end in (lows, highs))
            return all(
                low > high or low - (slack := ROUNDING * max(1, abs(value))) <= value <= high + slack
                for low, value, high in zip(lows, values, highs, strict=True)
            )
        except (TypeError, ValueError):
            return True

    def _allows(self, mask: Any, action: Any) -> bool:
        try:
            if (codec := self._codec) is None:
                if not isinstance(self.space, spaces.Box):
                    return True
                codec = ActionCodec(self.space, np.size(mask) // self.space.low.size)  # a flag for each bin
            elif codec.is_plain and _is_plainly_allowed(mask, action, codec):
                return True
            rows = zip(codec.read_mask(mask, "", True), codec.encode(action).tolist(), strict=True)
        except (MaskError, ValueError):
            return True
        return all(not bits or bits >> round(choice) & 1 for bits, choice in rows)


def _is_plainly_allowed(mask: Any, action: Any, codec: ActionCodec) -> bool:
    """The short way, for a flat mask and an allowed action."""
    try:
        choices, start = [action] if isinstance(action, int | np.integer) else action.tolist(), 0
        for choice, size in zip(choices, codec.sizes, strict=True):
            if not (0 <= choice < size and mask[start + choice]):
                return False
            start += size
        return len(mask) == start and not isinstance(mask[0], list | tuple)
    except (AttributeError, LookupError, TypeError, ValueError):
        return False
