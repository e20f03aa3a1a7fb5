"""What the learners with a replay have in common in a run."""

import math
from collections.abc import Callable
from typing import Any, cast

from maskteach.runs.adapters.base import Adapter
from maskteach.runs.config import OffPolicy

DECISIONS = 512
"""So many count as one rollout and one update of the run: a row of its metrics, and a step of its schedules."""


class OffPolicyAdapter(Adapter):
    """Its learner makes its updates between the steps of a rollout."""

    @property
    def _learning(self) -> OffPolicy:
        return cast(OffPolicy, self.config.learning)

    def restart(self, model: Any) -> None:
        from maskteach.learners.horizon import cut_episodes

        replay = model.replay_buffer
        cut_episodes(replay)
        model.learning_starts = max(self._learning.learning_starts - replay.size() * self.config.envs, 0)
        super().restart(model)

    def rollout_length(self, model: Any) -> int:
        turn: int = model.train_freq.frequency
        return turn * math.ceil(DECISIONS / (self.config.envs * turn))

    def collect(self, model: Any, callback: Any) -> None:
        for _ in range(self.rollout_length(model) // model.train_freq.frequency):
            model.collect_rollouts(
                model.env, callback, model.train_freq, model.replay_buffer, None, model.learning_starts
            )
            if model.num_timesteps > model.learning_starts:
                model.train(model.gradient_steps, model.batch_size)

    def update(self, model: Any) -> None:
        """`collect` has left nothing to do."""

    def _with_replay(self, make: Callable[..., Any]) -> Any:
        """Its replay starts no larger than the run's steps can fill, and grows if the run goes on."""
        config, learning = self.config, self._learning
        most_rows = max(learning.buffer_size // config.envs, learning.n_steps + 1)
        size = config.envs * min(most_rows, config.steps // config.envs + learning.n_steps + 2)
        try:
            model = make(buffer_size=size)
        except MemoryError:
            message = f"a replay of {size:,} steps does not fit in memory; lower it"
            raise config.error((config.learner, "buffer_size"), message) from None
        model.replay_buffer.most_rows = most_rows
        return model
