"""The learner's side of its actors: one request to all of them, and their batches as one rollout."""

import math
import time
import warnings
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from stable_baselines3.common.running_mean_std import RunningMeanStd

from maskteach.masks.layout import Array
from maskteach.runs.config import Config
from maskteach.runs.model import load_statistics
from maskteach.training.distributed.collector import Rollout, RolloutRequest
from maskteach.training.stack import AfterStep, TrainingStack


class Pool(Protocol):
    """Collectors, each with some of a run's envs."""

    name: str
    """Its figures stand under this in the metrics."""
    count: int
    """How many it may start."""
    rounds_up: bool
    """Whether a run ends with a whole rollout, and not at its steps."""
    figures: dict[str, int]
    """Its own of the latest `collect`, such as `lost`: how many collectors were replaced."""

    def collect(self, config: Config, spans: list[range], request: RolloutRequest) -> list[Rollout]:
        """One for each span of envs, in their order. The spans are the same at every call."""

    def close(self) -> None:
        """Ends the collectors. A later `collect` starts new ones."""


class Actors:
    """Collects in place of `learner`'s own envs. `spans` has the numbers of each actor's envs."""

    def __init__(self, pool: Pool, spans: list[range], learner: TrainingStack) -> None:
        self.pool, self.spans, self._learner = pool, spans, learner
        self._must_restart = True
        model, config = learner.model, learner.config
        model.batch_size = config.ppo.batch_size
        model.n_envs = model.rollout_buffer.n_envs = config.envs
        model.uses_two_threads = True  # the actors wait during an update, so their cores are free
        normalizer = model.get_vec_normalize_env()
        if normalizer is not None:
            normalizer.training = False

    def restart(self) -> None:
        """Has the actors drop the episodes that are under way."""
        self._learner.restart()
        self._must_restart = True

    def collect(self, after_step: AfterStep) -> None:
        """One rollout of all actors, into the buffer of the learner's model."""
        began = time.perf_counter()
        rollouts = self._ask()
        while self._must_restart:
            after_step(False)  # it stops the run, unless an actor has fallen short of its share
            rollouts = self._ask()
        self._fill_buffer(rollouts)
        figures = {
            "actors": len(rollouts),
            "gather_seconds": time.perf_counter() - began,
            "actor_seconds": max(rollout.seconds for rollout in rollouts),
        }
        for name, value in (figures | self.pool.figures).items():
            self._learner.model.logger.record(f"{self.pool.name}/{name}", value)
        after_step(True)

    def _ask(self) -> list[Rollout]:
        """Gets a batch from each actor, and adds its counts and statistics to the learner's."""
        learner, monitor = self._learner, self._learner.monitor
        snapshot = replace(learner.snapshot(), pool=learner.self_play.pool if learner.self_play else {})
        left = math.inf if self.pool.rounds_up else (learner.total - learner.steps) / learner.config.envs
        request = RolloutRequest(snapshot, self._must_restart, learner.total, left)
        rollouts = self.pool.collect(learner.config, self.spans, request)
        self._must_restart = not all(rollout.is_whole for rollout in rollouts)
        statistics = [rollout.normalizer for rollout in rollouts]
        load_statistics(learner.model, merged_normalizer(snapshot.normalizer, statistics))
        for rollout in rollouts:
            monitor.steps += rollout.steps
            monitor.recent.extend(rollout.returns)
            monitor.ended += len(rollout.returns)
            for message in rollout.warnings:
                warnings.warn(message, stacklevel=1)
            for name, value in rollout.totals.items():
                monitor.totals[name] += value
            learner.batch.tally.update(rollout.tally)
        return rollouts

    def _fill_buffer(self, rollouts: list[Rollout]) -> None:
        buffer = self._learner.model.rollout_buffer
        buffer.reset()
        for span, rollout in zip(self.spans, rollouts, strict=True):
            masks = np.unpackbits(rollout.masks, axis=-1, count=buffer.mask_dims).view(bool)
            for name, column in (rollout.columns | {"action_masks": masks}).items():
                _place(getattr(buffer, name), column, span)
        buffer.pos, buffer.full = buffer.buffer_size, True


def _place(whole: Any, part: Any, span: range) -> None:
    if isinstance(whole, dict):
        for key in whole:
            _place(whole[key], part[key], span)
    else:
        whole[:, span.start : span.stop] = part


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
