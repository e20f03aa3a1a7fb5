"""What SAC computes while it trains: actions to try, and its gradients, written out."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from maskteach.learners.replay import Intervals, Minibatch
from maskteach.learners.sac_policy import FIRST_SPREAD, SPREAD_MIDDLE, SPREAD_REACH, IntervalSACPolicy
from maskteach.masks.layout import Array
from maskteach.policy.ensemble_pass import EnsemblePass


class _Draw(NamedTuple):
    actions: Array
    noise: Array
    offset: Array
    """The noise, times its spread."""
    log_spread: Array
    squashed_spread: Array

    def log_prob(self, is_open: Array) -> Array:
        each = np.log(1 + 1e-6 - self.actions * self.actions) + self.log_spread
        each += 0.5 * (self.noise * self.noise + math.log(2 * math.pi))
        total: Array = -np.einsum("bd,bd->b", each, is_open)
        return total


def _draw(actor: EnsemblePass, obs: Array, noise: Array) -> _Draw:
    actor.inputs[:] = obs
    outputs, width = actor.run()[0], noise.shape[1]
    squashed = np.tanh(outputs[:, width:] + FIRST_SPREAD)
    log_spread = squashed * SPREAD_REACH + SPREAD_MIDDLE
    offset = np.exp(log_spread) * noise
    return _Draw(np.tanh(outputs[:, :width] + offset), noise, offset, log_spread, squashed)


def _judge(critics: EnsemblePass, obs: Array, commands: Array) -> Array:
    """Shape (critic, batch)."""
    critics.inputs[:, : obs.shape[1]], critics.inputs[:, obs.shape[1] :] = obs, commands
    return critics.run()[..., 0]


def _commands(allowed: Intervals, draw: _Draw) -> Array:
    commands: Array = allowed.middle + allowed.reach * draw.actions
    return commands


class SACPasses:
    def __init__(self, policy: IntervalSACPolicy, batch_size: int, envs: int) -> None:
        self._explorer, self._width = EnsemblePass(policy.actor, envs), policy.outputs
        self._actor, self._critics, self._targets = (
            EnsemblePass(each, batch_size) for each in (policy.actor, policy.critic, policy.critic_target)
        )
        self._log_temperature = policy.log_temperature

    def explore(self, obs: Array) -> Array:
        return _draw(self._explorer, obs, torch.randn(len(obs), self._width).numpy()).actions

    def critic_gradient(self, batch: Minibatch, pessimism: float) -> tuple[Tensor, Array]:
        """Of half the mean squared error, summed over the critics; and those errors."""
        draw = _draw(self._actor, batch.later_obs, batch.noise[0])
        first, second = _judge(self._targets, batch.later_obs, _commands(batch.later_allowed, draw))
        value = 0.5 * (first + second - pessimism * np.abs(first - second))
        value -= math.exp(self._log_temperature.item()) * draw.log_prob(batch.later_allowed.is_open)
        errors = _judge(self._critics, batch.obs, batch.commands) - (batch.returns + batch.discounts * value)
        self._critics.by_outputs[..., 0] = errors / len(value)
        return self._critics.by_parameters(), errors

    def actor_gradient(self, batch: Minibatch, entropy: float) -> Tensor:
        """Of the temperature times the log-probability, less the critics' mean; and then that of the temperature.

        `entropy` is the aim for each dimension that has any width.
        """
        (_, reach, is_open), (count, inputs) = batch.allowed, batch.obs.shape
        draw = _draw(self._actor, batch.obs, batch.noise[1])
        _judge(self._critics, batch.obs, _commands(batch.allowed, draw))
        self._critics.by_outputs.fill(-0.5 / count)
        entropy_weight = is_open * (math.exp(self._log_temperature.item()) / count)
        by_mean = self._critics.by_inputs(inputs) * reach * (1 - draw.actions * draw.actions)
        by_mean += 2 * entropy_weight * draw.actions
        by_spread = (by_mean * draw.offset - entropy_weight) * (1 - draw.squashed_spread**2) * SPREAD_REACH
        np.concatenate([by_mean, by_spread], 1, out=self._actor.by_outputs[0])
        by_temperature = -(draw.log_prob(is_open).sum() + entropy * is_open.sum()) / count
        return torch.cat([self._actor.by_parameters(), torch.from_numpy(np.array([by_temperature], "f4"))])
