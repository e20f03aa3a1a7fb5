"""Reading the masks that users write: flat, ragged or nested, of bools or of 0 and 1."""

from collections.abc import Mapping, Sequence, Set
from itertools import accumulate
from typing import Any

import numpy as np

from maskteach.errors import MaskError
from maskteach.masks.layout import Array, bits_of

BOUNDS = "action_bounds"
_FIX = "give one flag per choice, True where it is allowed"
NO_OP = "if it is then to do nothing, name that choice with maskteach.envs.MaskFrom(env, no_op=...)"


def read_mask(mask: Any, sizes: Sequence[int], source: str, may_be_empty: bool = False) -> list[int]:
    """The allowed choices of each dimension, as bits. `source` says in errors where the mask came from."""

    def fail(dimension: int | None, cause: str) -> MaskError:
        if dimension is None and len(sizes) > 1:
            return MaskError(f"{source}: {cause}")
        return MaskError(f"{source}: dimension {dimension or 0} {cause}")

    try:
        parts = _rows(mask)
    except (TypeError, ValueError) as error:
        raise MaskError(f"{source}: {error}; {_FIX}") from None
    ends, row_ends = list(accumulate(sizes)), list(accumulate(map(len, parts)))
    # A row may hold several whole dimensions, as on a grid of cells; a board of rows may make one.
    if row_ends[-1:] == ends[-1:] and (len(sizes) == 1 or set(row_ends) <= set(ends)):
        flat = np.concatenate(parts)
        parts = [flat[end - size : end] for size, end in zip(sizes, ends, strict=True)]
    elif len(parts) == len(sizes) and all(len(part) == max(sizes) for part in parts):  # padded to the widest
        parts = [part if part[size:].any() else part[:size] for part, size in zip(parts, sizes, strict=True)]
    elif len(parts) == 1 and len(sizes) > 1:
        cause = f"has {len(parts[0])} flags, but dimensions of sizes {list(sizes)} need {sum(sizes)}"
        raise fail(None, f"the mask {cause}{_index_hint(parts[0])}; {_FIX}")
    elif len(parts) != len(sizes):
        raise MaskError(f"{source}: the mask has {len(parts)} rows for {len(sizes)} dimension(s); {_FIX}")

    allowed = []
    for dimension, (flags, size) in enumerate(zip(parts, sizes, strict=True)):
        if cause := _fault(flags, size):
            raise fail(dimension, cause)
        if not (bits := bits_of(flags != 0)) and not may_be_empty:
            hint = "; if 0 means allowed here, pass mask == 0" if flags.dtype.kind == "f" else ""
            raise fail(dimension, f"is empty: no choice is allowed{hint}; {NO_OP}")
        allowed.append(bits)
    return allowed


def _rows(mask: Any) -> list[Array]:
    """The innermost sequences of a mask, in order."""
    if isinstance(mask, Set):
        raise TypeError("the mask is a set, which looks like a list of indices")
    if mask is None or isinstance(mask, str | bytes | Mapping):
        raise TypeError(f"the mask is {mask!r:.40}")
    nested = isinstance(mask, list | tuple) or getattr(mask, "dtype", None) == np.dtype(object)
    if nested and len(mask) and (np.iterable(mask[0]) or mask[0] is None):
        return [row for part in mask for row in _rows(part)]
    array = np.asarray(list(mask) if nested else mask)
    if array.ndim == 0:
        raise TypeError(f"the mask is the single value {mask!r:.40}")
    if array.dtype.kind not in "biuf":
        raise TypeError(f"the mask holds {array.dtype} values")
    return [array] if array.ndim == 1 else list(array.reshape(-1, array.shape[-1]))


def _fault(flags: Array, size: int) -> str:
    if len(flags) != size:
        return f"has {len(flags)} flags for {size} choices: wrong length{_index_hint(flags)}; {_FIX}"
    if flags.dtype == bool or ((flags == 0) | (flags == 1)).all():
        return ""
    if np.isnan(flags).any():
        return f"holds NaN; {_FIX}"
    if (flags < 0).any():
        return f"holds {flags.min()}, like an additive 0/-inf mask; pass mask == 0"
    return f"holds {flags[(flags != 0) & (flags != 1)][0]}, neither 0 nor 1{_index_hint(flags)}; {_FIX}"


def _index_hint(flags: Array) -> str:
    distinct = flags.dtype.kind in "iu" and 0 < len(flags) == len(set(flags.tolist()))
    return f" ({flags.tolist()!s:.40} looks like a list of indices)" if distinct else ""


def read_bounds(bounds: Any, values: Array) -> Array:
    """The low and the high ends that an env gives for its Box actions, within the range of `values`. Shape (2, dimensions)."""
    least, most = values.min(1), values.max(1)
    try:
        low, high = (np.broadcast_to(np.asarray(end, float).ravel(), least.shape) for end in bounds)
    except (TypeError, ValueError):
        raise MaskError(
            f'info["{BOUNDS}"] is {bounds!r:.60}; give (low, high), each like an action'
        ) from None
    ends = np.array([np.maximum(low, least), np.minimum(high, most)])
    for dimension in np.flatnonzero(~(ends[0] <= ends[1])):
        raise MaskError(
            f'info["{BOUNDS}"]: dimension {dimension} is empty: no action lies in [{low[dimension]}, {high[dimension]}]'
        )
    return ends
