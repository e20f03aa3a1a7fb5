"""A learner whose rollouts come from actors. MaskablePPO's own `learn` and `train` still run here."""

import math
import pickle
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from maskteach.agents.team import members_of
from maskteach.parallel.vec_env import shared_out
from maskteach.runs.adapters import adapter_of
from maskteach.runs.building import make_env
from maskteach.runs.config import Config
from maskteach.runs.model import load_statistics
from maskteach.runs.snapshot import Metadata
from maskteach.teaching import Teaching
from maskteach.training.distributed.collector import (
    Pool,
    Rollout,
    RolloutRequest,
    merged_normalizer,
    with_envs,
)
from maskteach.training.distributed.local import LocalPool
from maskteach.training.learner import TrainingStack


class ActorTrainingStack(TrainingStack):
    """Keeps one env of its own, which it never steps, to check lessons and tasks against.

    Without a pool, it starts the config's `actors` on this machine.
    """

    def __init__(
        self, config: Config, lesson: Teaching, metadata: Metadata, pool: Pool | None = None
    ) -> None:
        if not adapter_of(config).takes_actors:
            raise config.error(
                ("learner",), f"Ray's actors collect for ppo alone; train {config.learner} without --ray"
            )
        adapter_of(config).check()
        with make_env(config) as env:
            team = len(members_of(env))
        if config.envs % team:
            raise config.error(
                ("envs",),
                f"a team has {team} agents, and each actor needs whole teams; give a multiple of {team}",
            )
        self.pool = pool or LocalPool(config.actors, lesson)
        self.spans = shared_out(config.envs, self.pool.count, team)
        """The envs of each actor."""
        super().__init__(with_envs(config, team), lesson, metadata)
        self.config = self.config.changed({"envs": config.envs, "ppo": config.ppo.model_dump()})
        self.model.batch_size = config.ppo.batch_size
        self.model.n_envs = self.model.rollout_buffer.n_envs = config.envs
        self.model.collect_rollouts = self._gather
        if (normalizer := self.model.get_vec_normalize_env()) is not None:
            normalizer.training = False
        self._restart = True

    def learn(
        self, after_step: Callable[[bool], None], after_update: Callable[[dict[str, float]], None]
    ) -> None:
        """As `TrainingStack.learn`, but `after_step` is called only after the last step of each rollout."""
        self._restart, self._after_step = True, after_step
        super().learn(after_step, after_update)

    def close(self) -> None:
        try:
            self.pool.close()
        finally:
            super().close()

    def _gather(self, env: Any, callback: BaseCallback, *_: Any, **__: Any) -> bool:
        """Stands in for MaskablePPO.collect_rollouts."""
        callback.on_rollout_start()
        began, lost = time.perf_counter(), self.pool.lost
        while True:
            snapshot = replace(self.snapshot(), pool=self.self_play.pool if self.self_play else {})
            # Runs on Ray end with a whole rollout, and those that are saved must replay as they were.
            left = math.inf if self.pool.name == "ray" else (self.total - self.steps) / self.config.envs
            request = RolloutRequest(snapshot, self._restart, self.total, left)
            self._add_up(request, rollouts := self.pool.collect(self.config, self.spans, request))
            self._restart = not all(rollout.is_whole for rollout in rollouts)
            if not self._restart:
                break
            self._after_step(False)  # it stops the run, unless another actor has fallen short of its share
        self._fill_buffer(rollouts)
        figures = {
            "actors": len(rollouts),
            "lost": self.pool.lost - lost,
            "gather_seconds": time.perf_counter() - began,
            "actor_seconds": max(rollout.seconds for rollout in rollouts),
        }
        if self.pool.name == "ray":
            figures |= {"order_bytes": _size(request), "batch_bytes": sum(map(_size, rollouts))}
        for name, value in figures.items():
            self.model.logger.record(f"{self.pool.name}/{name}", value)
        self.model.num_timesteps += self.model.n_steps * self.config.envs
        callback.n_calls += self.model.n_steps - 1
        callback.on_step()
        callback.on_rollout_end()
        return True

    def _fill_buffer(self, rollouts: list[Rollout]) -> None:
        buffer = self.model.rollout_buffer
        buffer.reset()
        for span, rollout in zip(self.spans, rollouts, strict=True):
            masks = np.unpackbits(rollout.masks, axis=-1, count=buffer.mask_dims)
            for name, column in (rollout.columns | {"action_masks": masks}).items():
                _place(getattr(buffer, name), column, span)
        buffer.pos, buffer.full = buffer.buffer_size, True

    def _add_up(self, request: RolloutRequest, rollouts: list[Rollout]) -> None:
        each = [rollout.normalizer for rollout in rollouts]
        load_statistics(self.model, merged_normalizer(request.snapshot.normalizer, each))
        for rollout in rollouts:
            self.monitor.steps += rollout.steps
            self.monitor.recent.extend(rollout.returns)
            self.monitor.ended += len(rollout.returns)
            for message in rollout.warnings:
                warnings.warn(message, stacklevel=1)
            for name, value in rollout.totals.items():
                self.monitor.totals[name] += value
            self.batch.tally.update(rollout.tally)


def make_stack(config: Config, lesson: Teaching, metadata: Metadata) -> TrainingStack:
    """With the config's `actors`, if its learner takes any and they have envs to share."""
    has_actors = config.actors > 1 and adapter_of(config).takes_actors
    if has_actors and config.actors > config.envs:
        warnings.warn(
            f"{config.actors} actors cannot share {config.envs} env(s), so only {config.envs} process(es) collect; "
            "raise `envs`, or lower `actors`",
            stacklevel=2,
        )
    has_actors &= config.envs > 1
    return (ActorTrainingStack if has_actors else TrainingStack)(config, lesson, metadata)


def _place(whole: Any, part: Any, span: range) -> None:
    if isinstance(whole, dict):
        for key in whole:
            _place(whole[key], part[key], span)
    else:
        whole[:, span.start : span.stop] = part


def _size(message: RolloutRequest | Rollout) -> int:
    """Its bytes as Ray pickles it, counted without copying its arrays."""
    arrays: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(message, protocol=5, buffer_callback=arrays.append)
    return len(rest) + sum(memoryview(array).nbytes for array in arrays)
