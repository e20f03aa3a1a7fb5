"""A learner whose rollouts come from actors. MaskablePPO's own `learn` and `train` still run here."""

import pickle
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from maskteach.runs.cluster.actors import ActorPool
from maskteach.runs.cluster.collector import Batch, Order, merged_normalizer, with_envs
from maskteach.runs.config import Config
from maskteach.runs.learner import Learner
from maskteach.runs.snapshot import Facts


class RayLearner(Learner):
    """Keeps one env of its own, which it never steps, to check lessons and tasks against.

    Use `Trainer(config, out, make_learner=partial(RayLearner, pool=ActorPool(address, config.envs)))`.
    """

    def __init__(self, config: Config, lesson: Any, facts: Facts, pool: ActorPool) -> None:
        if config.envs * config.ppo.n_steps % config.ppo.batch_size == 1:
            raise config.error(
                ("ppo", "batch_size"), "the last minibatch of a rollout would hold one step; change it"
            )
        super().__init__(with_envs(config, 1), lesson, facts)
        self.pool = pool
        self.config = self.config.changed({"envs": config.envs, "ppo": config.ppo.model_dump()})
        self.model.batch_size = config.ppo.batch_size
        self.model.n_envs = self.model.rollout_buffer.n_envs = config.envs
        self.model.collect_rollouts = self._gather  # type: ignore[method-assign]
        if (normalizer := self.model.get_vec_normalize_env()) is not None:
            normalizer.training = False
        self._restart = True

    def learn(
        self, after_step: Callable[[bool], None], after_update: Callable[[dict[str, float]], None]
    ) -> None:
        """As `Learner.learn`, but `after_step` is called only after the last step of each rollout."""
        self._restart = True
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
        order = Order(self.snapshot(), self._restart, self.total)
        batches = self.pool.collect(self.config, order)
        self._restart = False
        self._fill_buffer(batches)
        self._add_up(batches)
        figures = {
            "actors": len(batches),
            "lost": self.pool.lost - lost,
            "gather_seconds": time.perf_counter() - began,
            "actor_seconds": max(batch.seconds for batch in batches),
            "order_bytes": _size(order),
            "batch_bytes": sum(map(_size, batches)),
        }
        for name, value in figures.items():
            self.model.logger.record(f"ray/{name}", value)
        self.model.num_timesteps += self.model.n_steps * self.config.envs
        callback.n_calls += self.model.n_steps - 1
        callback.on_step()
        callback.on_rollout_end()
        return True

    def _fill_buffer(self, batches: list[Batch]) -> None:
        buffer = self.model.rollout_buffer
        buffer.reset()
        for span, batch in zip(self.pool.spans, batches, strict=True):
            masks = np.unpackbits(batch.masks, axis=-1, count=buffer.mask_dims)
            for name, column in (batch.columns | {"action_masks": masks}).items():
                _place(getattr(buffer, name), column, span)
        buffer.pos, buffer.full = buffer.buffer_size, True

    def _add_up(self, batches: list[Batch]) -> None:
        state = self.snapshot(with_optimizer=True)
        normalizer = merged_normalizer(state.normalizer, [batch.normalizer for batch in batches])
        self.restore(replace(state, normalizer=normalizer), "the actors' batches")
        for batch in batches:
            self.ledger.steps += batch.steps
            self.ledger.recent.extend(batch.returns)
            for name, value in batch.totals.items():
                self.ledger.totals[name] += value
            self.group.teachers[0].tally.update(batch.tally)


def _place(whole: Any, part: Any, span: range) -> None:
    if isinstance(whole, dict):
        for key in whole:
            _place(whole[key], part[key], span)
    else:
        whole[:, span.start : span.stop] = part


def _size(message: Order | Batch) -> int:
    """Its bytes as Ray pickles it, counted without copying its arrays."""
    arrays: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(message, protocol=5, buffer_callback=arrays.append)
    return len(rest) + sum(memoryview(array).nbytes for array in arrays)
