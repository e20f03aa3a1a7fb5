"""The stack that learns: envs, teachers, monitor, normaliser and model."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from gymnasium.spaces import flatdim
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import set_random_seed

from maskteach.agents.seat import Seat
from maskteach.callbacks.claiming import lend_policy, store_settled
from maskteach.callbacks.masking import ActionMaskCallback
from maskteach.callbacks.reporting import check_order
from maskteach.envs.protocols import EnvMetadata
from maskteach.errors import RunError
from maskteach.learners.horizon import cut_episodes
from maskteach.learners.replay import LessonReplay
from maskteach.parallel.retries import TRAINING_SEEDS
from maskteach.parallel.vec_env import RunVecEnv
from maskteach.policy.buffers import fit_to_layout
from maskteach.policy.head import TaughtHead
from maskteach.runs.adapters import adapter_of
from maskteach.runs.adapters.base import settled
from maskteach.runs.building import make_env, options_for
from maskteach.runs.config import Config, OffPolicy
from maskteach.runs.model import make_model, restore, take_snapshot
from maskteach.runs.onboard import check_onboard, hide_from_actor
from maskteach.runs.record import StepCount
from maskteach.runs.snapshot import Metadata, Snapshot
from maskteach.teaching import Teaching, written
from maskteach.teaching.wrappers.vec_env import TaughtVecEnv
from maskteach.training.monitor import TrainingMonitor
from maskteach.training.self_play import SelfPlay

DEFAULT_TIMEOUT = 60.0
OFF_POLICY_PERIOD = 512


class Stop(Exception):
    """Raised by a hook to leave `TrainingStack.learn` at once."""


class TrainingStack:
    model: Any

    def __init__(self, config: Config, lesson: Teaching, metadata: Metadata) -> None:
        torch.set_num_threads(config.threads)
        workers = config.num_workers or (1 if config.timeout else 0)
        self.timeout = (config.timeout or DEFAULT_TIMEOUT) if workers else None
        make = partial(make_env, config, None, metadata.stage)
        self.envs = RunVecEnv(make, config.envs, workers, self.timeout or DEFAULT_TIMEOUT, config.retry)
        try:
            options = replace(options_for(config, lesson), links=metadata.links)
            self.taught = taught = TaughtVecEnv(self.envs, lesson, options, training=True, is_users=False)
            self.batch = taught.batch
            self.config = settled(config, self.batch)
            self.metadata = cast(EnvMetadata, self.envs.get_attr("metadata", 0)[0])
            if config.retry and self.batch.facts.team_size > 1:
                raise config.error(
                    ("retry",), "one member of a team cannot play its episode again; remove it"
                )
            check_onboard(config, lesson, self.metadata)
            metrics = self.metadata.get("episode_metrics", {})
            self.monitor = TrainingMonitor(taught, self.config, list(metrics))
            self.model = make_model(self.config, self.monitor, self.monitor, self._learning_rate)
            self.model.set_logger(Logger(None, []))
            check_order(self.model.policy, self.batch.setup())
            fit_to_layout(self.model, self.batch.layout)
            self._keep_onboard()
            lend_policy(taught, self.model)
            self.self_play = self._self_play()
        except BaseException:
            self.envs.close()
            raise
        self.period: int = config.ppo.n_steps
        """The steps of all envs that make one update of the run. An off-policy learner makes many of its own in those."""
        if isinstance(config.learning, OffPolicy):
            turn = self.model.train_freq.frequency
            self.period = turn * math.ceil(OFF_POLICY_PERIOD / (config.envs * turn))
        self.updates, self.stage, self.total = 0, metadata.stage, config.steps

    def _self_play(self) -> SelfPlay | None:
        if "seats" not in self.metadata:
            return None
        if not hasattr(self.envs, "envs"):
            raise self.config.error(
                ("num_workers",),
                "the policy makes the opponents' moves, so a game cannot be stepped in workers; remove this and `timeout`, or use `actors`",
            )
        return SelfPlay(
            self.config, self.batch, self.model, [cast(Seat, env.unwrapped) for env in self.envs.envs]
        )

    def _keep_onboard(self) -> None:
        if self.config.onboard:
            width, view = flatdim(self.envs.observation_space), self.batch.view
            past = range(flatdim(view.space) - len(view.history) * width, flatdim(view.space), width)
            unsensed = [start + at for start in (0, *past) for at in range(self.metadata["sensed"], width)]
            hide_from_actor(self.model.policy, unsensed)

    @property
    def steps(self) -> int:
        return self.monitor.steps

    @property
    def step_count(self) -> StepCount:
        return StepCount(steps=self.steps, updates=self.updates)

    def _learning_rate(self, _: float) -> float:
        """Linear in physics steps, which SB3 does not count."""
        learning = self.config.learning
        warmth = min(self.steps / learning.warmup_steps, 1) if learning.warmup_steps else 1
        return warmth * self._between(learning.learning_rate, learning.final_learning_rate)

    def _between(self, first: float, final: float | None) -> float:
        done = min(self.steps / self.total, 1) if self.steps else 0
        return first if final is None else first + (final - first) * done

    def follow_schedules(self) -> None:
        """Sets what moves from a first value to a final one over the run, and the spread's floor, for the next rollout."""
        learning, reward, model = self.config.learning, self.config.reward, self.model
        model.gamma = self._between(learning.gamma, learning.final_gamma)
        adapter_of(self.config).follow_schedules(model, self._between, self.steps / max(self.total, 1))
        if self.self_play:
            self.self_play.prepare(self.steps, self.total)
        self.monitor.effort_cost = self._between(reward.effort_cost, reward.final_effort_cost)
        if reward.fall_cost is not None:
            self.monitor.fall_cost = self._between(reward.fall_cost, reward.final_fall_cost)
        if (least := self.config.policy.min_spread) and isinstance(model.policy, TaughtHead):
            model.policy.log_spread.data.clamp_(min=math.log(least))

    def snapshot(self, seconds: float = 0.0, with_optimizer: bool = False) -> Snapshot:
        metadata = Metadata(
            **self.step_count.model_dump(),
            stage=self.stage,
            seconds=seconds,
            totals=dict(self.monitor.totals),
            links=self.batch.layout.links,
            replay_rows=self.model.replay_buffer.rows if isinstance(self.config.learning, OffPolicy) else 0,
        )
        snapshot = take_snapshot(
            self.config, self.model, metadata, written(self.batch.lesson), with_optimizer
        )
        return replace(snapshot, pool=self.self_play.pool) if self.self_play and with_optimizer else snapshot

    def restore(self, snapshot: Snapshot, source: str) -> None:
        restore(self.config, self.model, snapshot, source)
        self.follow(snapshot, source)

    def follow(self, snapshot: Snapshot, source: str) -> None:
        """Takes up all of a snapshot but the model."""
        self._keep_onboard()
        self.monitor.steps, self.updates = snapshot.metadata.steps, snapshot.metadata.updates
        if self.self_play:
            self.self_play.take_up(snapshot.pool, source)
        self.monitor.totals |= snapshot.metadata.totals

    def set_tasks(self, tasks: Any) -> None:
        self.envs.env_method("set_tasks", tasks)

    def close(self) -> None:
        self.envs.close()

    def dry_run(self) -> None:
        """Resets the envs and makes one mask, so that a lesson which does not fit them is refused early."""
        self.monitor.seed(TRAINING_SEEDS)
        self.monitor.reset()
        self.taught.supervise(True)
        self.batch.masks(self.batch.all)

    def learn(
        self, after_step: Callable[[bool], None], after_update: Callable[[dict[str, float]], None]
    ) -> None:
        """Starts new episodes and trains until a hook raises Stop.

        `after_step` is told whether that step completed a rollout. `after_update` gets the log of the
        rollout and its update, and is also called once before the first step, with an empty log.
        What follows depends only on the seed, the step count and the state in a checkpoint.
        """
        torch_seed, env_seed = (
            np.random.SeedSequence([self.config.seed, self.steps]).generate_state(2).tolist()
        )
        set_random_seed(torch_seed)
        self.monitor.seed(TRAINING_SEEDS + env_seed % 2**30)
        self.model.logger.name_to_value.clear()
        self.model.logger.name_to_count.clear()
        if self.self_play:  # the opponents may have the first move
            self.self_play.prepare(self.steps, self.total)
        if isinstance(learning := self.config.learning, OffPolicy):
            replay = self.model.replay_buffer
            cut_episodes(replay)
            self.model.learning_starts = max(learning.learning_starts - replay.size() * self.config.envs, 0)
            if isinstance(replay, LessonReplay):
                replay.forget_judgements()  # as a run does that is resumed from its files
        try:
            self.model.learn(2**62, _Hooks(self, after_step, after_update), log_interval=None)
        except Stop:
            self.monitor.check_falls()


class _Hooks(ActionMaskCallback):
    def __init__(
        self,
        learner: TrainingStack,
        after_step: Callable[[bool], None],
        after_update: Callable[[dict[str, float]], None],
    ) -> None:
        super().__init__()
        self.learner, self.after_step, self.after_update = learner, after_step, after_update

    def _on_step(self) -> bool:
        self.after_step(self.n_calls % self.learner.period == 0)
        return True

    def _mark(self, lesson: Teaching) -> None:
        """A run keeps each model with its lesson."""

    def _widen(self) -> None:
        """Left to the trainer, which counts physics steps and keeps each version."""

    def _on_rollout_end(self) -> None:
        store_settled(self.learner.taught, self.model)
        if self.n_calls % self.learner.period == 0:
            self.lesson = self.learner.batch.lesson
            self._report()

    def _on_rollout_start(self) -> None:
        if self.n_calls % self.learner.period:
            return
        log = {name: float(value) for name, value in self.logger.name_to_value.items()}
        self.logger.name_to_value.clear()
        self.logger.name_to_count.clear()
        for name in ("train/value_loss", "train/policy_gradient_loss", "train/loss"):
            if not math.isfinite(log.get(name, 0)):
                raise RunError(f"{name} is {log[name]}; lower the learning rate or reward.scale")
        self.learner.updates += bool(self.n_calls)
        self.learner.follow_schedules()
        self.after_update({name: value for name, value in log.items() if math.isfinite(value)})
