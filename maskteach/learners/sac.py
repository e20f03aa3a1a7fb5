"""The SAC of runs: SB3's loop, with a replay that follows the lesson, and a quicker update."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import torch
from stable_baselines3 import SAC
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from maskteach.learners.replay import LessonReplay
from maskteach.learners.sac_policy import IntervalSACPolicy
from maskteach.masks.layout import Array
from maskteach.sb3_private import last_observation
from maskteach.teaching import Teachers

if TYPE_CHECKING:
    from maskteach.learners.sac_passes import SACPasses


class RewardSource(Protocol):
    """What stands between the teachers and the learner in a run."""

    batch: Teachers
    choices: Array
    reward_parts: Array
    """Of the latest step, as `LessonReplay` keeps them."""

    @property
    def prices(self) -> Array:
        """What each part is worth now."""


class LessonSAC(SAC):
    """`updates` is the number of the critics' updates for each decision. The actor has one for every `actor_every` of those."""

    policy: IntervalSACPolicy  # type: ignore[assignment]
    replay_buffer: LessonReplay

    def __init__(
        self,
        env: VecEnv,
        source: RewardSource,
        updates: float,
        actor_every: int,
        horizon: int,
        entropy: float,
        pessimism: float,
        **settings: Any,
    ) -> None:
        self.source, self.updates, self.actor_every, self.horizon = source, updates, actor_every, horizon
        self.entropy, self.pessimism = entropy, pessimism
        replay = {"replay_buffer_class": LessonReplay, "replay_buffer_kwargs": {"teachers": source.batch}}
        super().__init__(IntervalSACPolicy, env, **replay, **settings)  # type: ignore[arg-type]

    def _setup_model(self) -> None:
        OffPolicyAlgorithm._setup_model(self)

    @cached_property
    def _passes(self) -> "SACPasses":
        from maskteach.learners.sac_passes import SACPasses  # only training waits for numba

        return SACPasses(self.policy, self.batch_size, self.n_envs)

    def _sample_action(
        self, learning_starts: int, action_noise: Any = None, n_envs: int = 1
    ) -> tuple[Array, Array]:
        """The untrained actor explores around the lesson's pull, so there is no phase of uniform actions."""
        batch = self.source.batch
        actions = self._passes.explore(last_observation(self))
        self._allowed, self._lesson = batch.allowed(batch.all), batch.lesson
        return actions, self._allowed.commands(actions)[:, batch.driven]

    def _store_transition(
        self, replay_buffer: Any, buffer_action: Array, new_obs: Any, reward: Array, dones: Array, infos: Any
    ) -> None:
        batch = self.source.batch
        later, is_current = batch.allowed(batch.all).ends, np.full(len(dones), batch.lesson is self._lesson)
        for index in np.flatnonzero(dones):
            final = replay_buffer.recorder.final_ends[index]
            later[index] = self._allowed.ends[index] if final is None else final
        ends = np.stack([self._allowed.ends, later], 1)[:, :, batch.driven]
        replay_buffer.annotate(self.source.choices, ends, self.source.reward_parts, is_current)
        super()._store_transition(replay_buffer, buffer_action, new_obs, reward, dones, infos)

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        policy, share = self.policy, self.updates * self.n_envs
        turn = self.num_timesteps // self.n_envs
        if not (count := math.floor(turn * share) - math.floor((turn - 1) * share)):
            return
        self._update_learning_rate([policy.optimizer, policy.critic_optimizer])
        drawn = self.replay_buffer.minibatches(
            count, batch_size, self.horizon, self.gamma, self.source.prices, self.get_vec_normalize_env()
        )
        with torch.inference_mode():
            for batch in drawn:
                gradient, errors = self._passes.critic_gradient(batch, self.pessimism)
                policy.critic_optimizer.apply(gradient)
                if policy.critic_optimizer.count % self.actor_every == 0:
                    policy.optimizer.apply(self._passes.actor_gradient(batch, self.entropy))
                    policy.follow_critics(1 - (1 - self.tau) ** self.actor_every)
        self.logger.record("train/n_updates", policy.critic_optimizer.count)
        self.logger.record_mean("train/loss", float(np.square(errors).mean()))
        self.logger.record("train/ent_coef", math.exp(policy.log_temperature.item()))
