"""Spans of a few steps in a replay buffer, for returns that look further than one step."""

from typing import NamedTuple

import numpy as np
from stable_baselines3.common.buffers import ReplayBuffer

from maskteach.masks.layout import Array


class Spans(NamedTuple):
    """A step is an index into a buffer's arrays, with row and env as one axis."""

    steps: Array
    """Shape (span, horizon)."""
    weights: Array
    """The discount of each step's reward; 0 past the end of a span."""
    last: Array
    discounts: Array
    """Of the value after the last step; 0 if the episode has ended there for good."""


def draw_spans(buffer: ReplayBuffer, count: int, horizon: int, gamma: float) -> Spans:
    """At random. A span ends early with its episode, and at the newest step."""
    envs, dones = buffer.n_envs, buffer.dones.ravel()
    first = np.random.randint(buffer.size() * envs, size=count)
    steps = (first[:, None] + envs * np.arange(horizon)) % len(dones)
    stops = (dones[steps] > 0) | (steps // envs == (buffer.pos - 1) % buffer.buffer_size)
    stops[:, -1] = True
    lengths = stops.argmax(1) + 1
    last = steps[np.arange(count), lengths - 1]
    weights = (np.arange(horizon) < lengths[:, None]) * gamma ** np.arange(horizon)
    return Spans(
        steps, weights, last, (1 - dones[last] * (1 - buffer.timeouts.ravel()[last])) * gamma**lengths
    )


def cut_episodes(buffer: ReplayBuffer) -> None:
    """Marks the episodes that are under way as cut off, before the envs begin new ones."""
    if buffer.size():
        newest = buffer.pos - 1
        buffer.timeouts[newest, buffer.dones[newest] == 0] = 1
        buffer.dones[newest] = 1
