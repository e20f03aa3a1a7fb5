"""SAC's networks, for actions that are mapped into an interval."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from maskteach.policy.ensemble import Ensemble
from maskteach.policy.optimizer import FlatAdam

LOG_SPREADS = -4.0, 1.0
SPREAD_MIDDLE = sum(LOG_SPREADS) / 2
SPREAD_REACH = (LOG_SPREADS[1] - LOG_SPREADS[0]) / 2
FIRST_SPREAD = math.atanh((math.log(0.6) - SPREAD_MIDDLE) / SPREAD_REACH)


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
        mean, spread = self.gaussian(observation.float())
        return (mean if deterministic else mean + spread * torch.randn_like(mean)).tanh().detach()

    def gaussian(self, obs: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the spread of the actions before tanh."""
        mean, rest = self.actor(obs)[0].split(self.outputs, 1)
        return mean, ((rest + FIRST_SPREAD).tanh() * SPREAD_REACH + SPREAD_MIDDLE).exp()

    def follow_critics(self, tau: float) -> None:
        self._target.lerp_(self.critic_optimizer.weights, tau)
