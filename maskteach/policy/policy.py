"""The SB3 policy that follows its teacher untrained, and learns corrections."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor, MlpExtractor
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import Tensor, nn

from maskteach.errors import MaskError
from maskteach.masks.actions import ORDERED
from maskteach.masks.choices import choice_keys
from maskteach.masks.layout import Link
from maskteach.policy.distribution import TaughtDistribution
from maskteach.policy.extractors import BoardExtractor, default_extractor
from maskteach.policy.fused import Evaluate, Fused, fingerprint, is_overridden, is_recorded, plain_layers
from maskteach.policy.head import TaughtHead

FEWEST_ORDERED = 7


def default_ordered(space: spaces.Space[Any]) -> list[int]:
    """What a taught env has shown to be ordered. For any other, the guess that saved models depend on."""
    sizes = space.nvec.ravel() if isinstance(space, spaces.MultiDiscrete) else ()
    return list(
        getattr(space, ORDERED, [index for index, size in enumerate(sizes) if size >= FEWEST_ORDERED])
    )


def normalized(network: nn.Sequential) -> nn.Sequential:
    modules: list[nn.Module] = []
    for module in network:
        modules.append(module)
        if isinstance(module, nn.Linear):
            modules.append(nn.LayerNorm(module.out_features, elementwise_affine=False))
    return nn.Sequential(*modules)


class TaughtPolicy(MaskableActorCriticPolicy, TaughtHead):
    """A policy for MaskablePPO whose commands are centred on the mask. It never acts without one.

    It takes a CNN for an image and one extractor per key for a Dict, unless told otherwise. SB3 passes the
    first three arguments; give the rest, and those of sb3-contrib's MlpPolicy, in `policy_kwargs`.

    Args:
        observation_space: The env's.
        action_space: The env's.
        lr_schedule: The model's learning rate.
        ordered: The dimensions whose choices are commands from -1 to 1; the rest are categorical.
            By default, those that the env or the lesson shows to be so, as `teach` or ActionMaskCallback
            finds. With neither, those of a MultiDiscrete that have 7 or more choices.
        spread: The first standard deviation of a command. It is learned per dimension.
        links: The (earlier, later) pairs of dimensions with dependent masks. ActionMaskCallback sets it.
        layer_norm: Normalise each hidden layer before its activation, which is then ReLU by default.
    """

    action_net: nn.Linear
    for_choices: ClassVar["type[TaughtPolicy] | None"] = None
    """The subclass that is made for a lesson with `features` or `prefer`."""

    def __new__(cls, observation_space: Any = None, *_: Any, **__: Any) -> Any:
        is_for_choices = cls is TaughtPolicy and choice_keys(observation_space)
        return super().__new__(cls.for_choices if is_for_choices and cls.for_choices else cls)

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        ordered: Sequence[int] | None = None,
        spread: float = 0.3,
        links: Sequence[Link] = (),
        layer_norm: bool = False,
        **kwargs: Any,
    ) -> None:
        if "use_sde" in kwargs:
            raise MaskError("this algorithm ignores masks; use sb3_contrib.MaskablePPO with TaughtPolicy")
        known = default_ordered(action_space) if ordered is None else ordered
        self._take_settings(action_space, known, ordered is None, spread, links)
        self.layer_norm = layer_norm
        kwargs.setdefault("features_extractor_class", default_extractor(observation_space))
        kwargs.setdefault("activation_fn", nn.ReLU if layer_norm else nn.Tanh)
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        self._build_mlp_extractor()
        if self.layer_norm:
            self.mlp_extractor.policy_net = normalized(self.mlp_extractor.policy_net)
            self.mlp_extractor.value_net = normalized(self.mlp_extractor.value_net)
        self._fused: Fused | None = None
        self._fused_from: list[Any] | None = None
        self._make_head()
        self.value_net = nn.Linear(self.mlp_extractor.latent_dim_vf, 1)
        for module in self.modules() if self.ortho_init else ():
            gain = 0.01 if module is self.action_net else 1.0 if module is self.value_net else math.sqrt(2)
            self.init_weights(module, gain)
        if isinstance(self.features_extractor, BoardExtractor) and not len(self.mlp_extractor.policy_net):
            self.features_extractor.lead_into(self.action_net)
        self._first_weights = self._size_of_weights()
        self._make_optimizer(lr_schedule(1))

    def __getstate__(self) -> dict[str, Any]:
        """A copy makes its own fast path, from its own weights."""
        return vars(self) | {"_fused": None, "_fused_from": None}

    def _get_constructor_parameters(self) -> dict[str, Any]:
        own = {
            "ordered": self.ordered,
            "spread": self.spread,
            "links": self.layout.links,
            "layer_norm": self.layer_norm,
        }
        return super()._get_constructor_parameters() | own

    def _get_action_dist_from_latent(self, latent_pi: Tensor) -> TaughtDistribution:
        return TaughtDistribution(self.head, self.action_net(latent_pi), self.log_spread)

    def _fused_for(self, obs: Any, masks: Any, dtype: type) -> Fused | None:
        """The fast path, if the network and these inputs are of the plain kind that it takes."""
        if not (
            type(obs) is Tensor
            and not is_recorded()
            and not torch.is_autocast_enabled("cpu")
            and obs.is_cpu
            and obs.dtype == torch.float32
            and obs.dim() == 2
            and not obs.requires_grad
            and isinstance(masks, np.ndarray)
            and masks.dtype == dtype
            and masks.shape == (obs.shape[0], self.layout.flat_width)
        ):
            return None
        if (now := fingerprint(self)) != self._fused_from:
            self._fused, self._fused_from = self._fuse() if now else None, now
        return self._fused

    def _fuse(self) -> Fused | None:
        kinds = (
            self,
            self.pi_features_extractor,
            self.vf_features_extractor,
            self.mlp_extractor,
            self.action_net,
            self.value_net,
        )
        if (
            self.layout.links
            or len(self.head.grids) > 1
            # A subclass may change any part.
            or [*map(type, kinds)]
            != [TaughtPolicy, FlattenExtractor, FlattenExtractor, MlpExtractor, nn.Linear, nn.Linear]
            or self.features_extractor is not self.pi_features_extractor
            or type(self.features_extractor.flatten) is not nn.Flatten
            or not isinstance(self.observation_space, spaces.Box)
            or any(layer.bias is None for layer in (self.action_net, self.value_net))
            or any(map(is_overridden, self.modules()))
        ):
            return None
        actor = plain_layers(self.mlp_extractor.policy_net, self.layer_norm)
        critic = plain_layers(self.mlp_extractor.value_net, self.layer_norm)
        if actor is None or critic is None:
            return None
        return Fused(
            self.head.grids[0],
            [*actor, self.action_net],
            [*critic, self.value_net],
            self.log_spread,
            self.layer_norm,
        )

    def _both(self, obs: Tensor, masks: Any, acts: bool) -> tuple[TaughtDistribution, Tensor]:
        features = self.extract_features(obs)
        if isinstance(features, tuple):
            latents = (
                self.mlp_extractor.forward_actor(features[0]),
                self.mlp_extractor.forward_critic(features[1]),
            )
        else:
            latents = self.mlp_extractor(features)
        distribution = self._get_action_dist_from_latent(latents[0])
        distribution.apply_masking(masks)
        if acts:
            self._check(obs, features[0] if isinstance(features, tuple) else features, distribution)
        return distribution, self.value_net(latents[1])

    def _evaluate(self, obs: Tensor, actions: Tensor, masks: Any) -> tuple[Tensor, Tensor, Tensor]:
        distribution, values = self._both(obs, masks, acts=False)
        return values, distribution.log_prob(actions), distribution.entropy()

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Actions of shape (batch, dimension), values (batch, 1) and log-probabilities (batch,), for masks (batch, flags)."""
        if self.must_remind:
            self._remind()
        fused = None if torch.is_grad_enabled() else self._fused_for(obs, action_masks, bool)
        if fused and (drawn := fused.act(obs.numpy(), action_masks, deterministic)):
            shaped = drawn[0].reshape(-1, *(self.action_space.shape or ()))
            return (
                torch.from_numpy(shaped),
                torch.from_numpy(fused.values(obs.numpy())),
                torch.from_numpy(drawn[1]),
            )
        distribution, values = self._both(obs, action_masks, acts=True)
        actions = distribution.get_actions(deterministic)
        return actions.reshape(-1, *(self.action_space.shape or ())), values, distribution.log_prob(actions)

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Values of shape (batch, 1), and the log-probabilities and entropies (batch,) of actions (batch, dimension)."""
        is_plain = type(action_masks) is Tensor and action_masks.is_cpu and not is_recorded()
        masks = action_masks.numpy() if action_masks is not None and is_plain else None
        if fused := self._fused_for(obs, masks, np.float32):
            inputs, by_modules = (
                (obs.numpy(), actions.numpy(), masks),
                partial(self._evaluate, obs, actions, masks),
            )
            results: tuple[Tensor, Tensor, Tensor] = Evaluate.apply(fused, inputs, by_modules, *fused.params)  # type: ignore[no-untyped-call]
            return results
        return self._evaluate(obs, actions, action_masks)

    def _predict(self, observation: Any, deterministic: bool = False, action_masks: Any = None) -> Tensor:
        if self.must_remind:
            self._remind()
        fused = self._fused_for(observation, action_masks, bool)
        if fused and (drawn := fused.act(observation.numpy(), action_masks, deterministic)):
            return torch.from_numpy(drawn[0])
        return self.get_distribution(observation, action_masks).get_actions(deterministic)

    def get_distribution(self, obs: PyTorchObs, action_masks: Any = None) -> TaughtDistribution:
        """The distribution over the choices that these masks, of shape (batch, flags), allow."""
        features = super(MaskableActorCriticPolicy, self).extract_features(obs, self.pi_features_extractor)
        distribution = self._get_action_dist_from_latent(self.mlp_extractor.forward_actor(features))
        distribution.apply_masking(action_masks)
        self._check(obs, features, distribution)
        return distribution
