"""DQN's networks, for any discrete action space and under masks."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from stable_baselines3.dqn.policies import DQNPolicy
from torch import Tensor

from maskteach.errors import MaskError
from maskteach.masks import provenance
from maskteach.masks.actions import ActionCodec
from maskteach.masks.layout import Array, Layout
from maskteach.policy.extractors import default_extractor
from maskteach.policy.head import check_obs


class MaskableDQNPolicy(DQNPolicy):
    """The network has an output for each choice of each dimension. An action's value is the mean of its choices'."""

    must_remind = True

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        **kwargs: Any,
    ) -> None:
        if not (codec := ActionCodec(action_space)).is_plain:
            raise MaskError(f"SB3 cannot mask {action_space} as it is; wrap the env with maskteach.teach()")
        self.layout = Layout(codec.sizes)
        kwargs.setdefault("features_extractor_class", default_extractor(observation_space))
        super().__init__(observation_space, spaces.Discrete(self.layout.width), lr_schedule, **kwargs)
        self.action_space = action_space

    def flags(self, masks: Any, count: int) -> Tensor:
        if masks is None:
            raise MaskError(
                "MaskableDQN does not act without masks: pass action_masks=env.action_masks() to predict()"
            )
        flags = torch.as_tensor(np.asarray(masks), device=self.device)
        if flags.numel() != count * self.layout.width or ((flags != 0) & (flags != 1)).any():
            raise MaskError(
                f"{count} observation(s) need {self.layout.width} flags each, True where a choice is allowed"
            )
        flags = flags.reshape(count, -1).bool()
        for dimension, part in enumerate(torch.split(flags, list(self.layout.sizes), 1)):
            if not part.any(1).all():
                raise MaskError(f"the mask of dimension {dimension} is empty: no choice is allowed")
        return flags

    def best(self, values: Tensor, flags: Tensor) -> Tensor:
        """The allowed choice with the highest value in each dimension."""
        parts = torch.split(values.masked_fill(~flags, -torch.inf), list(self.layout.sizes), 1)
        return torch.stack([part.argmax(1) for part in parts], 1)

    def value_of(self, values: Tensor, choices: Tensor) -> Tensor:
        offsets = torch.tensor(self.layout.offsets, device=values.device)
        return values.gather(1, choices.long().reshape(len(values), -1) + offsets).mean(1, keepdim=True)

    def forward(self, obs: PyTorchObs, deterministic: bool = True, action_masks: Any = None) -> Tensor:
        return self._predict(obs, deterministic, action_masks)

    def _predict(
        self, obs: PyTorchObs, deterministic: bool = True, action_masks: Any = None, exploration: float = 0.0
    ) -> Tensor:
        if self.must_remind:
            provenance.remind(self.action_space)
            self.must_remind = False
        check_obs(obs)
        if not (values := self.q_net(obs)).isfinite().all():
            raise MaskError(
                "the policy cannot choose an allowed action: its values are not finite; lower the learning rate"
            )
        if exploration:
            explores = torch.rand(len(values), 1, device=self.device) < exploration
            values = torch.where(explores, torch.rand_like(values), values)
        return self.best(values, self.flags(action_masks, len(values))).reshape(
            -1, *(self.action_space.shape or ())
        )

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
        exploration: float = 0.0,
    ) -> tuple[Array, Any]:
        """`exploration` is the chance of an allowed action at random."""
        self.set_training_mode(False)
        obs, is_batch = self.obs_to_tensor(observation)
        with torch.no_grad():
            actions = self._predict(obs, deterministic, action_masks, exploration).cpu().numpy()
        return actions if is_batch else actions.squeeze(0), state
