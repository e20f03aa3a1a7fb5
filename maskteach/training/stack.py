"""The parts that collect a rollout, in the learner's process or an actor's: envs, teachers, monitor and model."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import set_random_seed

from maskteach.agents.seat import Seat
from maskteach.callbacks.claiming import lend_policy, store_settled
from maskteach.callbacks.reporting import check_order
from maskteach.envs.protocols import EnvMetadata
from maskteach.parallel.retries import TRAINING_SEEDS
from maskteach.parallel.vec_env import RunVecEnv
from maskteach.policy.buffers import fit_to_layout
from maskteach.policy.head import TaughtHead
from maskteach.runs.adapters import adapter_of
from maskteach.runs.adapters.base import settled
from maskteach.runs.building import make_env, options_for
from maskteach.runs.config import Config
from maskteach.runs.model import make_model, restore, take_snapshot
from maskteach.runs.onboard import check_onboard, hide_from_actor, unsensed_inputs
from maskteach.runs.record import StepCount
from maskteach.runs.robot_settings import check_targets
from maskteach.runs.snapshot import Metadata, Snapshot
from maskteach.teaching import Teaching, written
from maskteach.teaching.wrappers.vec_env import TaughtVecEnv
from maskteach.training.monitor import TrainingMonitor
from maskteach.training.self_play import SelfPlay

DEFAULT_TIMEOUT = 60.0
MOST_UNUSUAL = 4.0
"""In squared standard deviations."""
AfterStep = Callable[[bool], None]
"""It is told whether that step completed a rollout, and may raise Stop."""


class Stop(Exception):
    """Raised by a hook to leave a rollout, and `Learner.learn`, at once."""


class TrainingStack:
    """What a config describes, ready to collect under this lesson, at the stage that `metadata` gives."""

    model: Any

    def __init__(self, config: Config, lesson: Teaching, metadata: Metadata) -> None:
        torch.set_num_threads(1)  # so that the first weights do not depend on `threads`
        self.updates, self.stage, self.total = 0, metadata.stage, config.steps
        self.coaching: dict[str, float] = {}
        """What a Coach remembers. Under "rent" is what it takes off each step's reward, and under "pace" the actor's."""
        workers = config.num_workers or (1 if config.timeout else 0)
        self.timeout = (config.timeout or DEFAULT_TIMEOUT) if workers else None
        make = partial(make_env, config, None, metadata.stage, is_training=True)
        self.envs = RunVecEnv(
            make, config.envs, workers, self.timeout or DEFAULT_TIMEOUT, config.retry, config.threads
        )
        try:
            options = replace(options_for(config, lesson), links=metadata.links)
            self.taught = TaughtVecEnv(self.envs, lesson, options, training=True, is_users=False)
            self.batch = self.taught.batch
            self.config = settled(config, self.batch)
            self.adapter = adapter_of(self.config)
            self.metadata = cast(EnvMetadata, self.envs.get_attr("metadata", 0)[0])
            if config.retry and self.envs.team_size > 1:
                raise config.error(
                    ("retry",), "one member of a team cannot play its episode again; remove it"
                )
            check_onboard(config, lesson, self.metadata)
            check_targets(config, lesson)
            metrics = self.metadata.get("episode_metrics", {})
            self.monitor = TrainingMonitor(self.taught, self.config, list(metrics))
            self.model = make_model(self.config, self.monitor, self.monitor, self._learning_rate)
            self.model.set_logger(Logger(None, []))
            check_order(self.model.policy, self.batch.setup())
            fit_to_layout(self.model, self.batch.layout)
            torch.set_num_threads(self.adapter.share_threads(self.model))
            self._keep_onboard()
            lend_policy(self.taught, self.model)
            self.self_play = self._self_play()
        except BaseException:
            self.envs.close()
            raise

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
            inputs = unsensed_inputs(self.batch.view, self.envs.observation_space, self.metadata["sensed"])
            hide_from_actor(self.model.policy, inputs)

    @property
    def steps(self) -> int:
        return self.monitor.steps

    @property
    def step_count(self) -> StepCount:
        return StepCount(steps=self.steps, updates=self.updates)

    def dry_run(self) -> None:
        """Resets the envs and makes one mask, so that a lesson which does not fit them is refused early."""
        self.monitor.seed(TRAINING_SEEDS)
        self.monitor.reset()
        self.taught.supervise(True)
        self.batch.masks(self.batch.all)

    def seed(self, first_env: int = 0) -> None:
        """Seeds all draws, and the envs' next reset, by the run's seed and steps and the number of the first env."""
        draws, envs = np.random.SeedSequence([self.config.seed, self.steps]).generate_state(2).tolist()
        set_random_seed((draws + first_env) % 2**32)
        self._env_seed = TRAINING_SEEDS + envs % 2**30 + first_env

    def restart(self) -> None:
        """After `seed`: drops the episodes that are under way, and begins new ones."""
        self.monitor.seed(self._env_seed)
        if self.self_play:  # the opponents may have the first move
            self.self_play.prepare(self.steps, self.total)
        self.adapter.restart(self.model)
        self.taught.supervise(True)
        self.taught.settled = []
        self.batch.take_tally()

    def follow_schedules(self) -> None:
        """Sets what moves from a first value to a final one over the run, and the spread's floor, for the next rollout."""
        learning, reward, model = self.config.learning, self.config.reward, self.model
        model.gamma = self._between(learning.gamma, learning.final_gamma)
        self.adapter.follow_schedules(model, self._between, self.steps / max(self.total, 1))
        if self.self_play:
            self.self_play.prepare(self.steps, self.total)
        self.monitor.rent = self.coaching.get("rent", 0.0)
        self.monitor.strictness = self.coaching.get("strictness", self.monitor.strictness)
        self.monitor.is_excused = self.steps < self.coaching.get("excused_until", 0)
        is_curious = self.coaching.get("novelty") and self.batch.view.is_flat and self.config.normalize
        self.monitor.curiosity = self._novelty if is_curious else None
        self.monitor.effort_cost = self._between(reward.effort_cost, reward.final_effort_cost)
        if reward.fall_cost is not None:
            self.monitor.fall_cost = self._between(reward.fall_cost, reward.final_fall_cost)
        if (
            self.config.policy.min_spread
            and isinstance(model.policy, TaughtHead)
            and "pace" not in self.coaching
        ):
            model.policy.log_spread.data.clamp_(min=math.log(self.config.policy.min_spread))

    def _novelty(self, obs: Any) -> Any:
        """By how far the observation's values are from their means."""
        unusual = np.square(self.model.get_vec_normalize_env().normalize_obs(obs))
        return self.coaching["novelty"] * np.minimum(unusual, MOST_UNUSUAL).mean(1)

    def _learning_rate(self, _: float) -> float:
        """Linear in physics steps, which SB3 does not count."""
        learning = self.config.learning
        warmth = min(self.steps / learning.warmup_steps, 1) if learning.warmup_steps else 1
        return warmth * self._between(learning.learning_rate, learning.final_learning_rate)

    def _between(self, first: float, final: float | None) -> float:
        began = self.coaching.get("began", 0)  # the coach may begin the schedules anew
        done = min((self.steps - began) / max(self.total - began, 1), 1)
        return first if final is None else first + (final - first) * done

    def collect(self, after_step: AfterStep) -> None:
        """One rollout of these envs, into the model's buffer."""
        callback = _EachStep(after_step, self.adapter.rollout_length(self.model))
        callback.init_callback(self.model)
        self.adapter.collect(self.model, callback)
        store_settled(self.taught, self.model)

    def snapshot(self, seconds: float = 0.0, with_optimizer: bool = False) -> Snapshot:
        """A copy of the state. With the optimiser's, and the pool of past selves, it is a checkpoint."""
        replay = getattr(self.model, "replay_buffer", None)
        metadata = Metadata(
            **self.step_count.model_dump(),
            stage=self.stage,
            seconds=seconds,
            totals=dict(self.monitor.totals),
            coaching=dict(self.coaching),
            links=self.batch.layout.links,
            replay_rows=0 if replay is None else replay.rows,
        )
        snapshot = take_snapshot(
            self.config, self.model, metadata, written(self.batch.lesson), with_optimizer
        )
        return replace(snapshot, pool=self.self_play.pool) if self.self_play and with_optimizer else snapshot

    def restore(self, snapshot: Snapshot, source: str) -> None:
        """Takes up a checkpoint. Errors name `source`."""
        restore(self.config, self.model, snapshot, source)
        self._keep_onboard()
        self.follow(snapshot, source)

    def follow(self, snapshot: Snapshot, source: str) -> None:
        """Takes up all of a snapshot but the model."""
        self.monitor.steps, self.updates = snapshot.metadata.steps, snapshot.metadata.updates
        if self.self_play:
            self.self_play.take_up(snapshot.pool, source)
        self.monitor.totals |= snapshot.metadata.totals
        self.coaching = dict(snapshot.metadata.coaching)

    def set_tasks(self, stage: int) -> None:
        """Gives the envs the tasks of this stage, if the config has any."""
        tasks = self.config.tasks_at(stage)
        if tasks != ():
            self.envs.env_method("set_tasks", tasks)

    def close(self) -> None:
        self.envs.close()


class _EachStep(BaseCallback):
    def __init__(self, after_step: AfterStep, length: int) -> None:
        super().__init__()
        self._after_step, self._length = after_step, length

    def _on_step(self) -> bool:
        self._after_step(self.n_calls == self._length)
        return True
