"""What a rollout actor does, on this machine or on Ray: take a request, and return a batch."""

import math
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from maskteach.masks.layout import Array
from maskteach.runs.building import config_lesson
from maskteach.runs.config import Config
from maskteach.runs.model import load_statistics, load_weights, normalizer_arrays
from maskteach.runs.snapshot import Snapshot
from maskteach.teaching import Tally, Teaching
from maskteach.training.stack import Stop, TrainingStack

COLUMNS = ("observations", "actions", "values", "log_probs", "advantages", "returns")
"""What MaskablePPO.train reads of a rollout buffer, besides the masks."""


@dataclass(frozen=True)
class RolloutRequest:
    """All that changes in a run, so that a new actor can take up any request."""

    snapshot: Snapshot
    restart: bool
    """Whether to drop the episodes that are under way, and seed the envs anew."""
    total: int | None = None
    """The steps that the run aims at, over which its schedules run; by default the config's."""
    steps_per_env: float = math.inf
    """A rollout is cut off once it has made so many."""


@dataclass(frozen=True)
class Rollout:
    columns: dict[str, Any]
    """Arrays of shape (decisions, envs, ...); Dict observations are a dict of them."""
    masks: Array
    """The mask that each action was drawn under, eight flags to a byte."""
    normalizer: dict[str, Array]
    """The request's statistics, after they have taken in this batch's observations."""
    steps: int
    totals: dict[str, float]
    returns: list[float]
    tally: Tally
    seconds: float
    is_whole: bool
    warnings: list[str] = field(default_factory=list)


def with_envs(config: Config, count: int) -> Config:
    """The config of a stack that holds only some of a run's envs."""
    return config.changed({"envs": count, "ppo": {"batch_size": count * config.ppo.n_steps}})


class Collector:
    """The envs of a run that have the numbers in `span`, with their teachers and a copy of the policy."""

    def __init__(self, config: Config, span: range, teacher: Teaching = None) -> None:
        self.config, self.span, self._teacher = with_envs(config, len(span)), span, teacher
        self.stack: TrainingStack | None = None

    def collect(self, request: RolloutRequest) -> Rollout:
        """One rollout of its envs, under the request's weights, statistics, lesson and stage."""
        with warnings.catch_warnings(record=True) as caught:  # the learner says them, once for all actors
            rollout = self._collect(request)
        return replace(rollout, warnings=[str(each.message) for each in caught])

    def _collect(self, request: RolloutRequest) -> Rollout:
        must_restart = request.restart or self.stack is None
        stack = self._prepared(request.snapshot)
        monitor, before = stack.monitor, request.snapshot.metadata
        stack.total = request.total or self.config.steps
        stack.follow_schedules()
        began = time.perf_counter()
        stack.seed(self.span.start)
        if must_restart:
            stack.restart()
        monitor.recent.clear()

        def stop_at_limit(is_last: bool) -> None:
            if stack.steps - before.steps >= request.steps_per_env * len(self.span) and not is_last:
                raise Stop

        with suppress(Stop):
            stack.collect(stop_at_limit)
        monitor.check_falls()
        buffer = stack.model.rollout_buffer
        return Rollout(
            columns={name: getattr(buffer, name) for name in COLUMNS},
            masks=np.packbits(buffer.action_masks, axis=-1),
            normalizer=normalizer_arrays(stack.model),
            steps=stack.steps - before.steps,
            totals={name: total - before.totals[name] for name, total in monitor.totals.items()},
            returns=list(monitor.recent),
            tally=stack.batch.take_tally(),
            seconds=time.perf_counter() - began,
            is_whole=buffer.full,
        )

    def _prepared(self, snapshot: Snapshot) -> TrainingStack:
        stage = snapshot.metadata.stage
        if self.stack is None:
            # A snapshot holds a lesson file's lesson; a Python teacher is imported here.
            lesson = snapshot.lesson or self._teacher or config_lesson(self.config, stage)
            self.stack = TrainingStack(self.config, lesson, snapshot.metadata)
        stack = self.stack
        if snapshot.lesson is not None and snapshot.lesson != stack.batch.lesson:
            stack.batch.set_lesson(snapshot.lesson)
        if stage != stack.stage:
            stack.stage = stage
            stack.set_tasks(stage)
        load_weights(stack.model.policy, snapshot, "the learner's request")
        load_statistics(stack.model, snapshot.normalizer)
        stack.follow(snapshot, "the learner's request")
        return stack

    def close(self) -> None:
        if self.stack is not None:
            self.stack.close()
