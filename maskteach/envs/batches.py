"""Observations of several envs as one batch, and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def stack(observations: Sequence[Any]) -> Any:
    if isinstance(observations[0], dict):
        return {key: stack([obs[key] for obs in observations]) for key in observations[0]}
    if isinstance(observations[0], tuple) and any(np.ndim(part) for part in observations[0]):
        return np.fromiter(observations, object)  # its parts may differ in shape
    return np.array(observations)


def row(batch: Any, index: Any) -> Any:
    return {key: row(part, index) for key, part in batch.items()} if isinstance(batch, dict) else batch[index]


def rows_of(batch: Any) -> Any:
    """A sequence with each env's observation."""
    if not isinstance(batch, dict):
        return batch
    return [dict(zip(batch, parts, strict=True)) for parts in zip(*map(rows_of, batch.values()), strict=True)]
