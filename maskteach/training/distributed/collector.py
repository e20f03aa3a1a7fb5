"""What a rollout actor does, on this machine or on Ray: take a request, and return a batch."""

import math
import time
import warnings
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.utils import set_random_seed

from maskteach.callbacks.claiming import store_settled
from maskteach.masks.layout import Array
from maskteach.parallel.retries import TRAINING_SEEDS
from maskteach.runs.building import config_lesson
from maskteach.runs.config import Config
from maskteach.runs.model import load_statistics, load_weights
from maskteach.runs.snapshot import Snapshot
from maskteach.sb3_private import prepare_rollouts
from maskteach.teaching import Tally, Teaching
from maskteach.training.learner import TrainingStack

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


class Pool(Protocol):
    """Collectors, each with some of a run's envs."""

    name: str
    """Its figures stand under this in the metrics."""
    count: int
    """How many it may start."""
    lost: int
    """How many collectors have been replaced."""

    def collect(self, config: Config, spans: list[range], request: RolloutRequest) -> list[Rollout]:
        """One for each span of envs, in their order. The spans are the same at every call."""

    def close(self) -> None: ...


def with_envs(config: Config, count: int) -> Config:
    """The config of a stack that holds only some of a run's envs."""
    return config.changed({"envs": count, "ppo": {"batch_size": count * config.ppo.n_steps}})


class Collector:
    """The envs of a run that have the numbers in `span`, with their teachers and a copy of the policy."""

    def __init__(self, config: Config, span: range, teacher: Teaching = None) -> None:
        self.config, self.span, self._teacher = with_envs(config, len(span)), span, teacher
        self._learner: TrainingStack | None = None

    def collect(self, request: RolloutRequest) -> Rollout:
        with warnings.catch_warnings(record=True) as caught:  # the learner says them, once for all actors
            rollout = self._collect(request)
        return replace(rollout, warnings=[str(each.message) for each in caught])

    def _collect(self, request: RolloutRequest) -> Rollout:
        restart = request.restart or self._learner is None
        learner = self._prepared(request.snapshot)
        model, monitor, metadata = learner.model, learner.monitor, request.snapshot.metadata
        learner.total = request.total or self.config.steps
        learner.follow_schedules()
        began = time.perf_counter()
        torch_seed, env_seed = (
            np.random.SeedSequence([self.config.seed, metadata.steps]).generate_state(2).tolist()
        )
        set_random_seed((torch_seed + self.span.start) % 2**32)
        if restart:
            monitor.seed(TRAINING_SEEDS + env_seed % 2**30 + self.span.start)
            prepare_rollouts(model)
            learner.taught.supervise(True)
        monitor.recent.clear()
        buffer, limit = model.rollout_buffer, monitor.steps + request.steps_per_env * len(self.span)
        goes_on = ConvertCallback(lambda *_: monitor.steps < limit or buffer.pos + 1 == buffer.buffer_size)
        goes_on.init_callback(model)
        if is_whole := model.collect_rollouts(model.env, goes_on, buffer, model.n_steps):
            store_settled(learner.taught, model)
        learner.taught.settled = []
        monitor.check_falls()
        return Rollout(
            {name: getattr(buffer, name) for name in COLUMNS},
            np.packbits(buffer.action_masks != 0, axis=-1),
            learner.snapshot().normalizer,
            monitor.steps - metadata.steps,
            {name: total - metadata.totals[name] for name, total in monitor.totals.items()},
            list(monitor.recent),
            learner.batch.take_tally(),
            time.perf_counter() - began,
            is_whole,
        )

    def _prepared(self, snapshot: Snapshot) -> TrainingStack:
        stage = snapshot.metadata.stage
        if self._learner is None:
            # A snapshot holds a lesson file's lesson; a Python teacher is imported here.
            lesson = snapshot.lesson or self._teacher or config_lesson(self.config, stage)
            self._learner = TrainingStack(self.config, lesson, snapshot.metadata)
        learner = self._learner
        if snapshot.lesson is not None and snapshot.lesson != learner.batch.lesson:
            learner.batch.set_lesson(snapshot.lesson)
        if stage != learner.stage and (tasks := self.config.tasks_at(stage)) != ():
            learner.set_tasks(tasks)
        learner.stage = stage
        load_weights(learner.model.policy, snapshot, "the learner's request")
        load_statistics(learner.model, snapshot.normalizer)
        learner.follow(snapshot, "the learner's request")
        return learner

    def close(self) -> None:
        if self._learner is not None:
            self._learner.close()


def merged_normalizer(before: dict[str, Array], afters: list[dict[str, Array]]) -> dict[str, Array]:
    """The statistics of all observations, from those of actors that each began with `before`."""
    merged: dict[str, Array] = {}
    for key in (name.removeprefix("count/") for name in before if name.startswith("count/")):
        count, mean, var = (f"{part}/{key}" for part in ("count", "mean", "var"))
        old = _moments(before[mean], before[var], before[count])
        total = old.copy()
        for after in afters:
            total.combine(_moments(after[mean], after[var], after[count]))
            total.update_from_moments(old.mean, old.var, -old.count)  # each actor's include the old ones
        merged |= {count: np.array(total.count), mean: np.array(total.mean), var: np.maximum(total.var, 0)}
    return merged


def _moments(mean: Array, var: Array, count: Array) -> RunningMeanStd:
    moments = RunningMeanStd(float(count), mean.shape)
    moments.mean, moments.var = mean, var
    return moments
