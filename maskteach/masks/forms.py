"""Reading the masks that users write: flat, ragged or nested, of bools or of 0 and 1."""

from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from maskteach.errors import MaskError
from maskteach.masks.layout import Array

_FIX = "give one flag per choice, True where it is allowed"


def read_mask(mask: Any, sizes: Sequence[int], source: str, names: Sequence[str] = ()) -> list[int]:
    """The allowed choices of each dimension, as bits. `source` says in errors where the mask came from."""

    def fail(dimension: int | None, cause: str) -> MaskError:
        if dimension is None and len(sizes) > 1:
            return MaskError(f"{source}: {cause}")
        index = dimension or 0
        name = f" ({names[index]})" if names else ""
        return MaskError(f"{source}: dimension {index}{name} {cause}")

    try:
        parts = _rows(mask)
    except (TypeError, ValueError) as error:
        raise MaskError(f"{source}: {error}; {_FIX}") from None
    if len(parts) == 1 and len(parts[0]) == sum(sizes):
        parts = np.split(parts[0], np.cumsum(sizes[:-1])) if len(sizes) > 1 else parts
    elif len(sizes) == 1 and sum(map(len, parts)) == sizes[0] and len(parts) > 1:
        parts = [np.concatenate(parts)]  # a board of flags for one Discrete action
    elif len(parts) == 1 and len(sizes) > 1:
        cause = f"has {len(parts[0])} flags, but dimensions of sizes {list(sizes)} need {sum(sizes)}"
        raise fail(None, f"the mask {cause}{_index_hint(parts[0])}; {_FIX}")
    elif len(parts) != len(sizes):
        raise MaskError(f"{source}: the mask has {len(parts)} rows for {len(sizes)} dimension(s); {_FIX}")

    allowed = []
    for dimension, (flags, size) in enumerate(zip(parts, sizes, strict=True)):
        if cause := _fault(flags, size):
            raise fail(dimension, cause)
        bits = int.from_bytes(np.packbits(flags != 0, bitorder="little").tobytes(), "little")
        if not bits:
            hint = "; if 0 means allowed here, pass mask == 0" if flags.dtype.kind == "f" else ""
            raise fail(dimension, f"is empty: no choice is allowed{hint}")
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
