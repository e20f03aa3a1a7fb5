"""SAC's replay, which stays true when the lesson or the prices of a run change."""

import json
import warnings
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.vec_env import VecNormalize

from maskteach.errors import InputError
from maskteach.learners.horizon import draw_spans
from maskteach.learners.relabeling import Relabeler, StateCodec
from maskteach.learners.rows import CountsRows
from maskteach.lesson.formats import oldest_data
from maskteach.masks.layout import Array
from maskteach.teaching import StateRecorder, Teachers, Teaching, written

PARTS = 4
"""Of a reward: the env's with any bonus, whether it fell, the effort, and last the cost of straying."""


class Intervals(NamedTuple):
    """Each of the shape (batch, dimension)."""

    middle: Array
    reach: Array
    is_open: Array
    """1 where there is anything to choose."""


class Minibatch(NamedTuple):
    obs: Array
    commands: Array
    allowed: Intervals
    returns: Array
    """The discounted rewards of the next few steps."""
    discounts: Array
    """Of the value after those; 0 if the episode has ended."""
    later_obs: Array
    later_allowed: Intervals
    noise: Array
    """Shape (2, batch, dimension): for the later action, and for the actor's."""


def _stamp(lesson: Teaching) -> int:
    text = written(lesson)
    data = oldest_data(text) if text else None
    return 1 + zlib.crc32(json.dumps(data, sort_keys=True).encode())


class LessonReplay(CountsRows, ReplayBuffer):
    """`actions` holds the commands that were executed. Arrays have the shape (row, env, ...).

    After an edit of the lesson, a step's intervals and its cost of straying are worked out anew when it is next drawn.
    """

    def __init__(self, *args: Any, teachers: Teachers, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.teachers, shape = teachers, (self.buffer_size, self.n_envs)
        self.recorder = StateRecorder(teachers)
        self.ends = np.zeros((*shape, 2, self.action_dim, 2), np.float32)
        """The lowest and highest command, before the step and after it."""
        self.parts = np.zeros((*shape, PARTS), np.float32)
        self.choices = np.zeros((*shape, len(teachers.layout.sizes)), np.float32)
        self.states: Array | None = None
        """The lesson's state before the step and after it."""
        self.codec: StateCodec | None = None
        self.judged_under = np.zeros(shape, np.int64)
        """The stamp of the lesson that a step's ends and cost are those of; 0 if of none."""
        self._lesson, self._stamp = teachers.lesson, _stamp(teachers.lesson)
        self._relabeler: Relabeler | None = None
        self._has_warned = False

    def use_codec(self, codec: StateCodec) -> None:
        """Keeps what this one keeps too, from now on."""
        known = self.codec
        wider = known.with_entries(codec.entries) if known else codec
        if wider is not known:
            states = np.zeros((self.buffer_size, self.n_envs, 2, wider.width), np.float32)
            if known and self.states is not None:
                states[: self.rows] = wider.converted(self.states[: self.rows], known)
            self.codec, self.states, self._relabeler = wider, states, None

    def annotate(self, choices: Array, ends: Array, parts: Array, is_current: Array) -> None:
        """Call before `add`. `is_current` says of each env whether its ends and cost are those of the present lesson."""
        self._follow_lesson()
        self.ends[self.pos], self.parts[self.pos], self.choices[self.pos] = ends, parts, choices
        self.judged_under[self.pos] = is_current * self._stamp
        states = self.recorder.steps
        if (first := states[0][1]) is not None:
            if self.codec is None:
                self.use_codec(StateCodec.like(first, len(self.teachers.layout.sizes)))
            assert self.codec
            if news := [
                entry for pair in states for state in pair if state for entry in self.codec.news(state)
            ]:
                self.use_codec(StateCodec(news, self.codec.dimensions))
            assert self.states is not None
            self.states[self.pos] = [[self.codec.pack(state) for state in pair if state] for pair in states]

    def forget_judgements(self) -> None:
        """Starts afresh on the steps that are yet to be judged. The others stay as they are."""
        self._relabeler = None

    def _follow_lesson(self) -> None:
        if (lesson := self.teachers.lesson) is not self._lesson:
            self._lesson, self._stamp = lesson, _stamp(lesson)
            self.forget_judgements()

    def _judge(self, steps: Array) -> None:
        """`steps` are indices into the arrays, with row and env as one axis."""
        self._follow_lesson()
        stamps = self.judged_under.reshape(-1)
        stale = steps[stamps[steps] != self._stamp]
        if not written(self._lesson) or self.codec is None or self.states is None or not len(stale):
            return
        relabeler = self._relabeler = self._relabeler or Relabeler(self.teachers, self.codec)
        for step in np.unique(stale).tolist():
            place, stamps[step] = divmod(step, self.n_envs), self._stamp
            before, after = self.states[place].tolist()
            try:
                allowed, cost, later = relabeler.judge(before, self.choices[place].tolist(), after)
            except InputError as error:
                if not (self.dones[place] or self._has_warned):  # a last state need not allow anything
                    self._has_warned = True
                    warnings.warn(
                        f"some steps in the replay keep the costs of an earlier lesson: {error}", stacklevel=2
                    )
            else:
                self.ends[place], self.parts[place][-1] = (
                    np.array([allowed, later])[:, self.teachers.driven],
                    cost,
                )

    def minibatches(
        self,
        count: int,
        size: int,
        horizon: int,
        gamma: float,
        prices: Array,
        normalizer: VecNormalize | None,
    ) -> Iterator[Minibatch]:
        """Several at once, with returns over `horizon` steps. A reward is its parts times their prices."""

        def column(array: Array, steps: Array) -> Array:
            return array.reshape(-1, *array.shape[2:]).take(steps, 0)

        def split(array: Array) -> Array:
            return array.astype(np.float32, copy=False).reshape(count, size, *array.shape[1:])

        def observations(array: Array) -> Array:
            return split(np.asarray(normalizer.normalize_obs(array)) if normalizer else array)

        def intervals(ends: Array) -> Iterator[Intervals]:
            low, high = ends[..., 0], ends[..., 1]
            return map(Intervals, split((low + high) / 2), split((high - low) / 2), split(high > low))

        steps, weights, last, discounts = draw_spans(self, count * size, horizon, gamma)
        first = steps[:, 0]
        self._judge(steps[weights > 0])
        returns = (column(self.parts, steps) @ prices * weights).sum(1)
        return map(
            Minibatch,
            observations(column(self.observations, first)),
            split(column(self.actions, first)),
            intervals(column(self.ends, first)[:, 0]),
            split(returns),
            split(discounts),
            observations(column(self.next_observations, last)),
            intervals(column(self.ends, last)[:, 1]),
            torch.randn(count, 2, size, self.action_dim).numpy(),
        )
