"""Observations of several envs as one batch, and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from maskteach.envs.protocols import Step, Steps


def stack(observations: Sequence[Any]) -> Any:
    if isinstance(observations[0], dict):
        return {key: stack([obs[key] for obs in observations]) for key in observations[0]}
    if isinstance(observations[0], tuple) and any(np.ndim(part) for part in observations[0]):
        return np.fromiter(observations, object)  # its parts may differ in shape
    return np.array(observations)


def stack_steps(steps: Sequence[Step]) -> Steps:
    """What several envs' `step` gave, as arrays with a row for each. The infos stay a list."""
    obs, rewards, terminated, truncated, infos = zip(*steps, strict=True)
    ends = np.array(terminated, bool), np.array(truncated, bool)
    return stack(obs), np.array(rewards, float), *ends, list(infos)


def with_rows(batch: Any, indices: Sequence[int], rows: Any) -> Any:
    """A copy of a batch, with those of another in some of its rows."""
    if isinstance(batch, dict):
        return {key: with_rows(part, indices, rows[key]) for key, part in batch.items()}
    batch = batch.astype(np.result_type(batch, rows))
    batch[indices] = rows
    return batch


def row(batch: Any, index: Any) -> Any:
    return {key: row(part, index) for key, part in batch.items()} if isinstance(batch, dict) else batch[index]


def rows_of(batch: Any) -> Any:
    """A sequence with each env's observation."""
    if not isinstance(batch, dict):
        return batch
    return [dict(zip(batch, parts, strict=True)) for parts in zip(*map(rows_of, batch.values()), strict=True)]


def picked(batch: Any, places: Sequence[int]) -> Any:
    """A list of what some envs have in a batch; None for None."""
    values = rows_of(batch)
    return None if batch is None else [values[at] for at in places]
