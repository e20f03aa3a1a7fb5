"""SAC's replay, which stays true when the lesson or the prices of a run change."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.vec_env import VecNormalize

from maskteach.errors import InputError
from maskteach.learners.hindsight import Hindsight, StateCodec
from maskteach.learners.horizon import CountsRows, draw_spans
from maskteach.learners.sac_policy import Intervals, Minibatch
from maskteach.lesson.schema import Lesson
from maskteach.masks.layout import Array
from maskteach.teaching.batch import TeacherBatch

PARTS = 4
"""Of a reward: the env's with any bonus, whether it fell, the effort, and last the cost of straying."""


class LessonReplay(CountsRows, ReplayBuffer):
    """`actions` holds the commands that were executed. Arrays have the shape (row, env, ...).

    After an edit of the lesson, a step's intervals and its cost of straying are worked out anew when it is next drawn.
    """

    def __init__(self, *args: Any, teachers: TeacherBatch, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.teachers, shape = teachers, (self.buffer_size, self.n_envs)
        self.ends = np.zeros((*shape, 2, self.action_dim, 2), np.float32)
        """The lowest and highest command, before the step and after it."""
        self.parts = np.zeros((*shape, PARTS), np.float32)
        self.choices = np.zeros((*shape, len(teachers.layout.sizes)), np.float32)
        self.states: Array | None = None
        """The lesson's state before the step and after it."""
        self.codec: StateCodec | None = None
        self._is_judged = np.zeros(shape, bool)
        self._lesson = teachers.lesson
        self._hindsight: Hindsight | None = None
        self._has_warned = False

    def use_codec(self, codec: StateCodec) -> None:
        self.codec, self.states = codec, np.zeros((self.buffer_size, self.n_envs, 2, codec.width), np.float32)

    def annotate(self, choices: Array, ends: Array, parts: Array, is_current: Array) -> None:
        """Call before `add`. `is_current` says of each env whether its ends and cost are those of the present lesson."""
        self._follow_lesson()
        self.ends[self.pos], self.parts[self.pos], self.choices[self.pos] = ends, parts, choices
        self._is_judged[self.pos] = is_current
        states = [(teacher.before, teacher.after) for teacher in self.teachers.teachers]
        if (first := states[0][1]) is not None:
            if self.codec is None:
                self.use_codec(StateCodec.like(first, len(self.teachers.layout.sizes)))
            assert self.codec and self.states is not None
            self.states[self.pos] = [[self.codec.pack(state) for state in pair if state] for pair in states]

    def forget_judgements(self) -> None:
        self._is_judged[:] = False

    def _follow_lesson(self) -> None:
        if self.teachers.lesson is not self._lesson:
            self._lesson, self._hindsight = self.teachers.lesson, None
            self.forget_judgements()

    def _judge(self, steps: Array) -> None:
        """`steps` are indices into the arrays, with row and env as one axis."""
        self._follow_lesson()
        is_judged = self._is_judged.reshape(-1)
        if (
            not isinstance(self._lesson, Lesson)
            or self.codec is None
            or self.states is None
            or is_judged[steps].all()
        ):
            return
        hindsight = self._hindsight = self._hindsight or Hindsight(self.teachers, self.codec)
        for step in np.unique(steps[~is_judged[steps]]).tolist():
            place, is_judged[step] = divmod(step, self.n_envs), True
            before, after = self.states[place].tolist()
            try:
                allowed, cost, later = hindsight.judge(before, self.choices[place].tolist(), after)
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

        def tensors(array: Array) -> Any:
            return torch.from_numpy(array.astype(np.float32, copy=False)).unflatten(0, (count, size)).unbind()  # type: ignore[no-untyped-call]

        def observations(array: Array) -> Any:
            return tensors(np.asarray(normalizer.normalize_obs(array)) if normalizer else array)

        def intervals(ends: Array) -> Iterator[Intervals]:
            low, high = ends[..., 0], ends[..., 1]
            return map(Intervals, tensors((low + high) / 2), tensors((high - low) / 2), tensors(high > low))

        steps, weights, last, discounts = draw_spans(self, count * size, horizon, gamma)
        first = steps[:, 0]
        self._judge(steps[weights > 0])
        returns = (column(self.parts, steps) @ prices * weights).sum(1)
        return map(
            Minibatch,
            observations(column(self.observations, first)),
            tensors(column(self.actions, first)),
            intervals(column(self.ends, first)[:, 0]),
            tensors(returns),
            tensors(discounts),
            observations(column(self.next_observations, last)),
            intervals(column(self.ends, last)[:, 1]),
            torch.randn(count, 2, size, self.action_dim).unbind(),
        )
