"""A run's policy, with its normaliser and a mask input, as an ONNX graph. docs/deploying.md describes it."""

import io
import warnings
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BaseModel
from stable_baselines3.common.preprocessing import is_image_space
from torch import Tensor, nn

from maskteach.export.onnx_agent import STATES
from maskteach.graph.onnx_writing import OPSET
from maskteach.learners.dqn_policy import MaskableDQNPolicy
from maskteach.learners.sac_policy import IntervalSACPolicy
from maskteach.masks.choices import choice_keys
from maskteach.policy.choice_policy import ChoicePolicy
from maskteach.policy.distribution import TaughtDistribution
from maskteach.policy.head import TaughtHead
from maskteach.runs.agent import Agent
from maskteach.runs.snapshot import CLIP, EPSILON


class _Graph(nn.Module):
    """It takes the parts of the observation, then the mask, then a recurrent policy's state."""

    def __init__(self, agent: Agent) -> None:
        super().__init__()
        self.policy: Any = agent.policy
        self.normalizer, self.sizes = agent.snapshot.normalizer, list(agent.batch.layout.sizes)
        space = agent.batch.view.space
        self.spaces = dict(space.spaces) if isinstance(space, spaces.Dict) else {"": space}

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        parts = {key: self._prepared(key, part) for key, part in zip(self.spaces, inputs, strict=False)}
        obs, (mask, *state), policy = parts.get("", parts), inputs[len(parts) :], self.policy
        if isinstance(policy, IntervalSACPolicy):
            return self._continuous(parts[""], mask)
        if isinstance(policy, MaskableDQNPolicy):
            values = policy.q_net(obs)
            return self._best(values, mask), self._best(values, mask), _is_sound(values)
        if isinstance(policy, ChoicePolicy):
            return self._among_choices(parts, mask)
        latent = BaseModel.extract_features(policy, obs, policy.pi_features_extractor)
        if state:
            sequence, state = policy.lstm_actor(latent[None], tuple(state))
            latent = sequence[0]
        outputs = policy.action_net(policy.mlp_extractor.forward_actor(latent))
        if not isinstance(policy, TaughtHead):
            gumbel = -(-torch.rand_like(outputs).clamp(min=1e-20).log()).log()
            chances = [
                part.softmax(1) for part in torch.split(torch.where(mask, outputs, -torch.inf), self.sizes, 1)
            ]
            return (
                self._best(outputs, mask),
                self._best(outputs + gumbel, mask),
                _is_sound(outputs),
                torch.cat(chances, 1),
            )
        distribution = TaughtDistribution(policy.head, outputs, policy.log_spread)
        distribution.apply_masking(mask)
        mode = distribution.mode()
        return (
            mode,
            distribution.sample(),
            _is_sound(outputs),
            torch.cat(distribution.probabilities(mode), 1),
            *state,
        )

    def _among_choices(self, parts: dict[str, Tensor], mask: Tensor) -> tuple[Tensor, ...]:
        for key in map(str, choice_keys(self.policy.observation_space)):
            parts[key] = torch.where(parts[key] * 0 == 0, parts[key], 0)
        distribution = self.policy.get_distribution(parts, mask)
        mode = distribution.mode()
        chances = torch.cat(distribution.probabilities(mode), 1)
        return mode, distribution.sample(), _is_sound(chances), chances

    def _prepared(self, key: str, part: Tensor) -> Tensor:
        if f"mean/{key}" in self.normalizer:  # in doubles, as in training
            mean, var = (torch.tensor(self.normalizer[f"{name}/{key}"]).double() for name in ("mean", "var"))
            return ((part.double() - mean) / (var + EPSILON).sqrt()).clamp(-CLIP, CLIP).float()
        known = self.policy.observation_space[key] if key else self.policy.observation_space
        is_turned = is_image_space(known) and known.shape != self.spaces[key].shape
        return part.permute(0, 3, 1, 2) if is_turned else part

    def _best(self, values: Tensor, mask: Tensor) -> Tensor:
        parts = torch.split(torch.where(mask, values, -torch.inf), self.sizes, 1)
        return torch.stack([part.argmax(1) for part in parts], 1)

    def _continuous(self, obs: Tensor, bounds: Tensor) -> tuple[Tensor, ...]:
        mean, spread = self.policy.gaussian(obs.float())
        action, sampled = mean.tanh(), (mean + spread * torch.randn_like(mean)).tanh()
        share = (action + 1) / 2
        return action, sampled, _is_sound(mean), (1 - share) * bounds[..., 0] + share * bounds[..., 1]


def _is_sound(outputs: Tensor) -> Tensor:
    return (outputs * 0).sum(1) == 0


def _example(space: spaces.Space[Any]) -> Tensor:
    kind = (
        np.float64 if space.dtype == np.float64 else np.float32 if isinstance(space, spaces.Box) else np.int64
    )
    return torch.from_numpy(np.zeros((2, *(space.shape or ())), kind))


def policy_graph(agent: Agent) -> bytes:
    graph, outputs = _Graph(agent).eval(), ["action", "sampled", "is_sound"]
    inputs = {f"observation{key and '.' + key}": _example(space) for key, space in graph.spaces.items()}
    if agent.batch.options.continuous:
        inputs["bounds"] = torch.zeros(2, len(agent.batch.driven), 2)
        outputs.append("commands")
    else:
        inputs["mask"] = torch.ones(2, agent.batch.layout.width, dtype=torch.bool)
        outputs += [] if isinstance(agent.policy, MaskableDQNPolicy) else ["probabilities"]
    if agent.remembers:
        inputs |= {name: torch.zeros(1, 2, agent.config.policy.memory) for name in STATES}
        outputs += [f"next_{name}" for name in STATES]
    batches = {name: {int(name.removeprefix("next_") in STATES): "batch"} for name in (*inputs, *outputs)}
    for table in agent.batch.view.tables:
        name = f"observation.{table.key}"
        batches[name] |= {axis: f"{table.key}_{axis}" for axis in range(1, len(table.shape))}
        batches["mask"][1], batches["probabilities"][1] = "flags", "choices"
    data: Any = io.BytesIO()
    # The tracing exporter takes a tenth of the time of torch's newer one, and no further package.
    with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
        torch.onnx.export(
            graph,
            tuple(inputs.values()),
            data,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=batches,
            opset_version=OPSET,
            dynamo=False,
        )
    return bytes(data.getvalue())
