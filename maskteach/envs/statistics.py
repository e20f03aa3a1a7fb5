"""The running statistics that wrappers keep, such as those of Gymnasium's NormalizeObservation."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from maskteach.errors import RunError
from maskteach.masks.layout import Array
from maskteach.masks.survey import Env, layers

PREFIX = "wrapper:"
_PARTS = ("mean", "var", "count")
Statistics = dict[str, Array]
"""`mean/KEY`, `var/KEY` and `count/KEY`, where a key is like `wrapper:NormalizeObservation.0.obs_rms`."""


def of_wrappers(arrays: Mapping[str, Array]) -> Statistics:
    return {name: array for name, array in arrays.items() if name.partition("/")[2].startswith(PREFIX)}


def _kept(env: Env) -> Iterator[tuple[str, Env, Any]]:
    """Each attribute of a wrapper that is like a RunningMeanStd, after its key and its wrapper."""
    seen: Counter[str] = Counter()
    for layer in list(layers(env))[-2::-1]:
        kind = type(layer).__name__
        for name, value in vars(layer).items():
            if name != "env" and getattr(value, "__dict__", {}).keys() >= set(_PARTS):
                yield f"{PREFIX}{kind}.{seen[kind]}.{name}", layer, value
        seen[kind] += 1


def read_statistics(env: Env) -> Statistics:
    return {
        f"{part}/{key}": np.array(getattr(kept, part), float)
        for key, _, kept in _kept(env)
        for part in _PARTS
    }


def pooled(each: Sequence[Statistics]) -> Statistics:
    """Those of all that several envs have seen."""
    result: Statistics = {}
    for key in (name.removeprefix("count/") for name in each[0] if name.startswith("count/")):
        means, variances, counts = (
            np.array(np.broadcast_arrays(*(one[f"{part}/{key}"] for one in each))) for part in _PARTS
        )
        weights = counts if counts.any() else None
        mean = np.average(means, 0, weights)
        var = np.average(variances + (means - mean) ** 2, 0, weights)
        result |= {
            f"mean/{key}": np.array(mean),
            f"var/{key}": np.array(var),
            f"count/{key}": np.array(counts.sum()),
        }
    return result


def write_statistics(statistics: Statistics, env: Env, share: float | None = None) -> None:
    """They are then frozen, unless the env is to go on from its `share` of their count."""
    for key, layer, kept in _kept(env):
        if f"mean/{key}" not in statistics:
            continue
        mean, var, count = (statistics[f"{part}/{key}"] for part in _PARTS)
        if np.shape(kept.mean) not in (mean.shape, ()):
            raise RunError(
                f"the saved statistics of {type(layer).__name__} have the shape {mean.shape}, which does not fit "
                "the env; restore the config that the run was trained with"
            )
        kind = np.result_type(np.asarray(kept.mean), np.float32)
        kept.mean, kept.var, kept.count = mean.astype(kind), var.astype(kind), float(count) * (share or 1)
        if share is None:
            kept.update = _ignore


def _ignore(*_: Any, **__: Any) -> None:
    """Stands in for the `update` of frozen statistics."""
