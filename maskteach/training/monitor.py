"""Counts physics steps and the env's own returns, and then reshapes rewards for training."""

import warnings
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from maskteach.envs.infos import any_has, column
from maskteach.envs.protocols import ABSENT
from maskteach.lesson.widening import RECENT
from maskteach.masks.layout import Array
from maskteach.runs.adapters import adapter_of
from maskteach.runs.config import Config
from maskteach.teaching import RewardSize
from maskteach.teaching.wrappers.vec_env import TaughtVecEnv


class TrainingMonitor(VecEnvWrapper):
    """Above the teachers, and beneath the normaliser. `metrics` names what to sum from each episode's last info."""

    def __init__(self, venv: TaughtVecEnv, config: Config, metrics: list[str]) -> None:
        super().__init__(venv)
        self.reward, self.fall_cost = config.reward, config.reward.fall_cost
        self._commands = list(config.policy.ordered or ())
        self.effort_cost = self.reward.effort_cost
        if (self.effort_cost or self.reward.final_effort_cost) and not self._commands:
            raise config.error(
                ("reward", "effort_cost"), "no action is a command; remove it, or set policy.ordered"
            )
        self._middles = (np.array(venv.batch.layout.sizes)[self._commands] - 1) / 2
        self._half_widths = np.maximum(self._middles, 0.5)
        self._taught, self.batch, self.choices = venv, venv.batch, venv.choices
        self._adapter = adapter_of(config)
        self.reward_parts = np.empty(0)
        """For a replay whose prices change: the reward with any bonus, a fall, the effort, and the cost of straying."""
        self.strictness = 1.0
        """Multiplies the cost of straying from advice."""
        self.is_excused = False
        """Whether straying is free for now."""
        self.rent = 0.0
        """Is taken off the reward of each of the env's steps."""
        self.curiosity: Callable[[Any], Array] | None = None
        """Gives what is added to the rewards for a batch of observations."""
        self.watcher: Callable[[Array, Array, Sequence[dict[str, Any]]], None] | None = None
        """Sees each step's rewards, dones and infos, before the rewards are reshaped."""
        self.steps = self.ended = 0
        self.totals: dict[str, Any] = dict.fromkeys(["episodes", *metrics], 0)
        """The number of episodes, and the sum over them of each metric that the env names."""
        self._size = RewardSize(self.num_envs, self.totals) if self.reward.scale == "auto" else None
        self.recent: deque[float] = deque(maxlen=RECENT)
        self._knows_falls, self._has_stepped = False, False
        self._metrics = metrics

    def reset(self) -> VecEnvObs:
        self.recent.clear()
        self.ended = 0
        if self._size:
            self._size.reset()
        return self.venv.reset()

    def check_falls(self) -> None:
        """Warns once if `fall_cost` has had nothing to go by."""
        if self.fall_cost is not None and self._has_stepped and not self._knows_falls:
            self._knows_falls = True
            warnings.warn(
                'reward.fall_cost has done nothing: no step of this env has had info["fell"]', stacklevel=2
            )

    def step_async(self, actions: Array) -> None:
        self.venv.step_async(actions)
        self.choices, self._has_stepped = self._taught.choices, True

    @property
    def scale(self) -> float:
        """What the learner's rewards are multiplied by."""
        return self._adapter.return_size / self._size.of_returns if self._size else float(self.reward.scale)

    @property
    def advice_weight(self) -> float:
        """What the cost of straying is multiplied by, before that."""
        return 0.0 if self.is_excused else self.strictness * (self._size.of_steps if self._size else 1)

    @property
    def prices(self) -> Array:
        """What each of `reward_parts` is worth now."""
        return self.scale * np.array(
            [1, -(self.fall_cost or 0), -self.effort_cost, -self.advice_weight], np.float32
        )

    def step_wait(self) -> VecEnvStepReturn:
        obs, rewards, dones, infos = self.venv.step_wait()
        bonuses, costs = self._taught.outcome.bonuses, self._taught.outcome.costs
        steps = column(infos, "physics_steps", 1)
        self.steps += int(steps.sum())
        for index in dones.nonzero()[0].tolist():
            if ABSENT in (info := infos[index]):
                continue
            self.recent.append(float(self.batch.last_returns[index]))
            self.totals["episodes"] += 1
            self.ended += 1
            for name in self._metrics:
                self.totals[name] += float(info[name])
        if self.watcher:
            self.watcher(rewards, dones, infos)
        if self._size:
            self._size.add(rewards - (bonuses - costs), dones)
        fell = np.zeros(self.num_envs)
        if self.fall_cost is not None:
            self._knows_falls = self._knows_falls or any_has(infos, frozenset(["fell"]))
            fell = column(infos, "fell", False).astype(bool)
            rewards = np.where(fell, bonuses - costs - self.fall_cost, rewards).astype(rewards.dtype)
        if len(self.recent) == RECENT:
            self.check_falls()
        if self.effort_cost or self._adapter.is_continuous:
            efforts = np.abs(self.choices[:, self._commands] - self._middles)
            if self._adapter.is_continuous:
                earned = rewards + costs + fell * (self.fall_cost or 0)
                self.reward_parts = np.stack([earned, fell, efforts @ (1 / self._half_widths), costs], 1)
            rewards -= efforts @ (self.effort_cost / self._half_widths)
        if (weight := self.advice_weight) != 1:
            rewards -= (weight - 1) * costs
        if self.rent:
            rewards -= self.rent * steps
        if self.curiosity:
            rewards += self.curiosity(obs) * steps
        return obs, rewards * self.scale, dones, infos
