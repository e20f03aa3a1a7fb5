"""PPO's draws, values and gradients for TaughtPolicy's usual network, without autograd."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.utils import obs_as_tensor

from maskteach.masks.layout import Array
from maskteach.policy.fused import plain_layers
from maskteach.policy.head_pass import HeadPass
from maskteach.policy.mlp_pass import MlpPass
from maskteach.policy.optimizer import FlatAdam
from maskteach.policy.policy import TaughtPolicy

ROWS = 512
"""A larger batch is taken in pieces, which stay in the processor's cache."""
MOST_FLAGS = 2**19
"""Of all the masks in one piece."""


class Minibatch(NamedTuple):
    """Each array's first axis is the step."""

    features: Array
    masks: Array
    choices: Array
    log_probs: Array
    advantages: Array
    returns: Array


class PPOPasses:
    """The actor's methods and the critic's share no memory, so two threads may run them."""

    @classmethod
    def of(cls, policy: Any) -> Self | None:
        """None unless the policy is two MLPs on features that are not learned, without dependent masks."""
        if (
            type(policy) is not TaughtPolicy
            or policy.layout.links
            or not isinstance(policy.optimizer, FlatAdam)
        ):
            return None
        networks = policy.mlp_extractor.policy_net, policy.mlp_extractor.value_net
        actor, critic = (plain_layers(network, policy.layer_norm) for network in networks)
        if actor is None or critic is None or list(policy.features_extractor.parameters()):
            return None
        return cls(policy, [*actor, policy.action_net], [*critic, policy.value_net])

    def __init__(self, policy: Any, actor: list[torch.nn.Linear], critic: list[torch.nn.Linear]) -> None:
        self._policy, params = policy, policy.optimizer.params
        self.grad = torch.zeros_like(policy.optimizer.weights)
        """Of all parameters, as the optimiser takes it."""
        parts = torch.split(self.grad, [param.numel() for param in params])
        grads = {param: part.view_as(param) for param, part in zip(params, parts, strict=True)}
        self._rows = rows = max(min(ROWS, MOST_FLAGS // policy.layout.width), 1)
        self._actor = MlpPass(actor, policy.layer_norm, grads, rows)
        self._critic = MlpPass(critic, policy.layer_norm, grads, rows)
        self._head = HeadPass(policy.head, policy.log_spread.detach().numpy(), rows)
        self._by_spread = grads[policy.log_spread].numpy()
        self._by_outputs = np.zeros((rows, policy.head.outputs), np.float32)

    def _pieces(self, count: int) -> Iterator[slice]:
        return (slice(start, start + self._rows) for start in range(0, count, self._rows))

    def features(self, obs: Any) -> Array:
        """Shape (batch, features), from a batch of observations."""
        if isinstance(obs, np.ndarray) and obs.dtype == np.float32 and self._is_flat(obs):
            return obs
        features: Array = self._policy.extract_features(obs_as_tensor(obs, self._policy.device)).numpy()
        return features

    def _is_flat(self, obs: Array) -> bool:
        return isinstance(self._policy.observation_space, spaces.Box) and obs.ndim == 2

    def draw(self, features: Array, masks: Array) -> tuple[Array, Array]:
        """Choices, of shape (batch, dimensions), and their log-probabilities: not finite where none can be drawn."""
        drawn = [
            self._head.draw(self._actor.forward(features[piece]), masks[piece])
            for piece in self._pieces(len(masks))
        ]
        choices, log_probs = map(np.concatenate, zip(*drawn, strict=True))
        return choices, log_probs

    def values(self, features: Array) -> Array:
        """Shape (batch,)."""
        values = np.zeros(len(features), np.float32)
        for piece in self._pieces(len(features)):
            values[piece] = self._critic.forward(features[piece])[:, 0]
        return values

    def actor_gradient(
        self, batch: Minibatch, clip_range: float, ent_coef: float, log: dict[str, float]
    ) -> None:
        """Adds the gradient of the clipped objective and the entropy bonus to `grad`, and their figures to `log`."""
        count = len(batch.masks)
        advantages = (batch.advantages - batch.advantages.mean()) / (batch.advantages.std(ddof=1) + 1e-8)
        log_ratios, gains, entropies = np.zeros((3, count), np.float32)
        for piece in self._pieces(count):
            outputs, choices = self._actor.forward(batch.features[piece]), batch.choices[piece]
            log_probs, entropies[piece] = self._head.evaluate(outputs, batch.masks[piece], choices)
            log_ratios[piece] = log_probs - batch.log_probs[piece]
            ratios = np.exp(log_ratios[piece])
            unclipped = advantages[piece] * ratios
            clipped = advantages[piece] * ratios.clip(1 - clip_range, 1 + clip_range)
            gains[piece] = np.minimum(unclipped, clipped)
            by_log_prob, by_outputs = (
                unclipped * (unclipped <= clipped) / -count,
                self._by_outputs[: len(choices)],
            )
            self._head.backward(choices, by_log_prob, -ent_coef / count, by_outputs, self._by_spread)
            self._actor.backward(by_outputs)
        changes = np.expm1(log_ratios)
        log["policy_gradient_loss"] = -float(gains.sum()) / count
        log["entropy_loss"] = -float(entropies.sum()) / count
        log["approx_kl"] = float((changes - log_ratios).sum()) / count
        log["clip_fraction"] = np.count_nonzero(np.abs(changes) > clip_range) / count

    def critic_gradient(self, batch: Minibatch, vf_coef: float, log: dict[str, float]) -> None:
        """Adds the gradient of the values' mean square error to `grad`, and that error to `log`."""
        count, squares = len(batch.returns), 0.0
        for piece in self._pieces(count):
            errors = self._critic.forward(batch.features[piece]) - batch.returns[piece, None]
            squares += float(np.square(errors).sum())
            self._critic.backward(errors * (2 * vf_coef / count))
        log["value_loss"] = squares / count
