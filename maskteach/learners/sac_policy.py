"""SAC's networks and one update of them, for actions that are mapped into an interval."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from maskteach.policy.ensemble import Ensemble, Tape
from maskteach.policy.optimizer import FlatAdam

LOG_SPREADS = -4.0, 1.0
_MIDDLE = sum(LOG_SPREADS) / 2
_REACH = (LOG_SPREADS[1] - LOG_SPREADS[0]) / 2
_FIRST_SPREAD = math.atanh((math.log(0.6) - _MIDDLE) / _REACH)


class Intervals(NamedTuple):
    """Each of the shape (batch, dimension)."""

    middle: Tensor
    reach: Tensor
    is_open: Tensor
    """1 where there is anything to choose."""


class Minibatch(NamedTuple):
    obs: Tensor
    commands: Tensor
    allowed: Intervals
    returns: Tensor
    """The discounted rewards of the next few steps."""
    discounts: Tensor
    """Of the value after those; 0 if the episode has ended."""
    later_obs: Tensor
    later_allowed: Intervals
    noise: Tensor
    """Shape (2, batch, dimension): for the later action, and for the actor's."""


class _Draw(NamedTuple):
    actions: Tensor
    log_prob: Tensor
    offset: Tensor
    """The noise, times its spread."""
    squashed_spread: Tensor
    tape: Tape


class IntervalSACPolicy(BasePolicy):
    """The actor gives actions from -1 to 1. The two critics judge the commands that those stand for.

    So what the critics have learned stays true when a lesson's intervals move.
    """

    def __init__(
        self,
        observation_space: spaces.Box,
        action_space: spaces.Box,
        lr_schedule: Schedule,
        layers: Sequence[int] = (128, 128),
        critic_layers: Sequence[int] = (128, 128),
        temperature: float = 0.05,
        optimizer_class: type[FlatAdam] = FlatAdam,
        weight_decay: float = 0.0,
        use_sde: bool = False,
    ) -> None:
        super().__init__(observation_space, action_space, squash_output=True)
        [self.inputs], [self.outputs] = observation_space.shape, action_space.shape
        self.actor = Ensemble(1, [self.inputs, *layers, 2 * self.outputs], last_gain=0.01)
        self.critic, self.critic_target = (
            Ensemble(2, [self.inputs + self.outputs, *critic_layers, 1]) for _ in range(2)
        )
        self.critic_target.load_state_dict(self.critic.state_dict())
        self.log_temperature = nn.Parameter(torch.tensor([math.log(temperature)]))
        rate = lr_schedule(1)
        self.optimizer: FlatAdam = optimizer_class(
            [*self.actor.parameters(), self.log_temperature], rate, 1e-8, weight_decay
        )
        self.critic_optimizer = optimizer_class(self.critic.parameters(), rate, 1e-8, weight_decay)
        self._target = torch.nn.utils.parameters_to_vector(self.critic_target.parameters()).detach()
        torch.nn.utils.vector_to_parameters(self._target, self.critic_target.parameters())

    def forward(self, obs: Tensor, deterministic: bool = False) -> Tensor:
        return self._predict(obs, deterministic)

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        noise = (torch.zeros if deterministic else torch.randn)(len(observation), self.outputs)
        return self._draw(observation.float(), noise, None).actions

    def gaussian(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the spread of the actions before tanh, by torch's own modules."""
        mean, rest = self.actor(obs)[0].split(self.outputs, 1)
        return mean, ((rest + _FIRST_SPREAD).tanh() * _REACH + _MIDDLE).exp()

    def _draw(self, obs: Tensor, noise: Tensor, is_open: Tensor | None) -> _Draw:
        outputs, tape = self.actor.run(obs)
        squashed = (outputs[0, :, self.outputs :] + _FIRST_SPREAD).tanh_()
        log_spread = squashed * _REACH + _MIDDLE
        offset = log_spread.exp().mul_(noise)
        actions = (outputs[0, :, : self.outputs] + offset).tanh_()
        if is_open is None:
            return _Draw(actions, actions, offset, squashed, tape)
        neg_log_prob = (
            (1 + 1e-6 - actions * actions).log_().add_(log_spread).addcmul_(noise, noise, value=0.5)
        )
        log_prob = neg_log_prob.add_(math.log(2 * math.pi) / 2).mul_(is_open).sum(1).neg_()
        return _Draw(actions, log_prob, offset, squashed, tape)

    def critic_gradient(self, batch: Minibatch, pessimism: float) -> tuple[Tensor, Tensor]:
        """Of half the mean squared error, summed over the critics; and those errors."""
        middle, reach, is_open = batch.later_allowed
        draw = self._draw(batch.later_obs, batch.noise[0], is_open)
        later = self.critic_target.run(
            torch.cat([batch.later_obs, torch.addcmul(middle, reach, draw.actions)], 1)
        )[0]
        first, second = later[:, :, 0]
        value = (first + second).sub_((first - second).abs_(), alpha=pessimism).mul_(0.5)
        value.sub_(draw.log_prob, alpha=math.exp(self.log_temperature.item()))
        values, tape = self.critic.run(torch.cat([batch.obs, batch.commands], 1))
        errors = values.sub_(torch.addcmul(batch.returns, batch.discounts, value)[:, None])
        return self.critic.back(tape, errors / len(value)), errors

    def actor_gradient(self, batch: Minibatch, entropy: float) -> Tensor:
        """Of the temperature times the log-probability, less the critics' mean; and then that of the temperature.

        `entropy` is the aim for each dimension that has any width.
        """
        (middle, reach, is_open), count = batch.allowed, len(batch.obs)
        draw = self._draw(batch.obs, batch.noise[1], is_open)
        values, tape = self.critic.run(torch.cat([batch.obs, torch.addcmul(middle, reach, draw.actions)], 1))
        by_command = self.critic.back(tape, values.fill_(-0.5 / count), slice(self.inputs, None))
        entropy_weight = is_open * (math.exp(self.log_temperature.item()) / count)
        by_mean = (
            by_command.mul_(reach)
            .mul_(1 - draw.actions * draw.actions)
            .addcmul_(entropy_weight, draw.actions, value=2)
        )
        by_spread = (
            (by_mean * draw.offset).sub_(entropy_weight).mul_(1 - draw.squashed_spread.square()).mul_(_REACH)
        )
        by_temperature = -(draw.log_prob.sum() + entropy * is_open.sum()) / count
        return torch.cat(
            [self.actor.back(draw.tape, torch.cat([by_mean, by_spread], 1)[None]), by_temperature[None]]
        )

    def follow_critics(self, tau: float) -> None:
        self._target.lerp_(self.critic_optimizer.weights, tau)
