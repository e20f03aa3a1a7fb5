"""Naming the entry of an observation or a reward that is not finite."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def not_finite(value: Any, name: str, is_batch: bool = False) -> tuple[int, str] | None:
    """The first NaN or infinity: its row in a batch, and words for it.

    >>> not_finite({"a": [[0, 1], [2, float("inf")]]}, "obs", is_batch=True)
    (1, "obs['a'][1] is inf")
    """
    if isinstance(value, Mapping):
        faults = (not_finite(part, f"{name}[{key!r}]", is_batch) for key, part in value.items())
        return next(filter(None, faults), None)
    array = np.asarray(value)
    if array.dtype.kind != "f" or np.isfinite(array).all():
        return None
    place = np.argwhere(~np.isfinite(array))[0].tolist()
    indices = "".join(f"[{index}]" for index in place[is_batch:])
    return place[0] if is_batch else 0, f"{name}{indices} is {array[tuple(place)]}"
