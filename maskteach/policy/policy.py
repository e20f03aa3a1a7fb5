"""The SB3 policy that follows its teacher untrained, and learns corrections."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor, NatureCNN
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import Tensor, nn

from maskteach.errors import MaskError
from maskteach.masks.actions import ActionCodec
from maskteach.masks.layout import Layout, Link
from maskteach.policy.distribution import Head, TaughtDistribution
from maskteach.policy.fused import Evaluate, Fused, plain_layers

FEWEST_ORDERED = 7


def default_ordered(space: spaces.Space[Any]) -> list[int]:
    sizes = space.nvec.ravel() if isinstance(space, spaces.MultiDiscrete) else ()
    return [index for index, size in enumerate(sizes) if size >= FEWEST_ORDERED]


def default_extractor(space: spaces.Space[Any]) -> type:
    if isinstance(space, spaces.Dict):
        return CombinedExtractor
    return NatureCNN if is_image_space(space) else FlattenExtractor


def _normalized(network: nn.Sequential) -> nn.Sequential:
    modules: list[nn.Module] = []
    for module in network:
        modules.append(module)
        if isinstance(module, nn.Linear):
            modules.append(nn.LayerNorm(module.out_features, elementwise_affine=False))
    return nn.Sequential(*modules)


class TaughtPolicy(MaskableActorCriticPolicy):
    """A policy for MaskablePPO whose commands are centred on the mask. It never acts without one.

    It takes a CNN for an image and one extractor per key for a Dict, unless told otherwise. SB3 passes the
    first three arguments; give the rest, and those of sb3-contrib's MlpPolicy, in `policy_kwargs`.

    Args:
        observation_space: The env's.
        action_space: The env's.
        lr_schedule: The model's learning rate.
        ordered: The dimensions whose choices are commands from -1 to 1; the rest are categorical.
            By default, those of a MultiDiscrete that have 7 or more choices.
        spread: The first standard deviation of a command. It is learned per dimension.
        links: The (earlier, later) pairs of dimensions with dependent masks. ActionMaskCallback sets it.
        layer_norm: Normalise each hidden layer before its activation, which is then ReLU by default.
    """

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
        codec = ActionCodec(action_space)
        if not codec.is_plain:
            raise MaskError(f"SB3 cannot mask {action_space} as it is; wrap the env with maskteach.teach()")
        ordered = default_ordered(action_space) if ordered is None else ordered
        if not set(ordered) <= set(range(len(codec.sizes))):
            raise MaskError(
                f"ordered is {list(ordered)}, but the dimensions run from 0 to {len(codec.sizes) - 1}"
            )
        if not spread > 0:
            raise MaskError(f"spread is {spread}; give a standard deviation above 0")
        if "use_sde" in kwargs:
            raise MaskError("this algorithm ignores masks; use sb3_contrib.MaskablePPO with TaughtPolicy")
        self.ordered, self.spread, self.layer_norm = sorted(set(ordered)), spread, layer_norm
        self.layout = Layout(codec.sizes, tuple((parent, child) for parent, child in links))
        kwargs.setdefault("features_extractor_class", default_extractor(observation_space))
        kwargs.setdefault("activation_fn", nn.ReLU if layer_norm else nn.Tanh)
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        self._build_mlp_extractor()
        if self.layer_norm:
            self.mlp_extractor.policy_net = _normalized(self.mlp_extractor.policy_net)
            self.mlp_extractor.value_net = _normalized(self.mlp_extractor.value_net)
        self.head = Head(self.layout, self.ordered)
        self._fused: Fused | None = None
        self.action_net: nn.Linear = nn.Linear(self.mlp_extractor.latent_dim_pi, self.head.outputs)
        self.value_net = nn.Linear(self.mlp_extractor.latent_dim_vf, 1)
        self.log_spread = nn.Parameter(torch.full((len(self.ordered),), math.log(self.spread)))
        for module in self.modules() if self.ortho_init else ():
            gain = 0.01 if module is self.action_net else 1.0 if module is self.value_net else math.sqrt(2)
            self.init_weights(module, gain)
        self.optimizer = self.optimizer_class(
            self.parameters(),
            lr=lr_schedule(1),  # type: ignore[call-arg]
            **self.optimizer_kwargs,
        )

    def set_links(self, links: Sequence[Link]) -> None:
        """Takes up dependent masks. No weight changes."""
        self.layout = Layout(self.layout.sizes, tuple(links))
        self.head = Head(self.layout, self.ordered).to(self.device)
        self._fused = None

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
            isinstance(obs, Tensor)
            and obs.is_cpu
            and obs.dtype == torch.float32
            and obs.dim() == 2
            and not obs.requires_grad
            and isinstance(masks, np.ndarray)
            and masks.dtype == dtype
            and masks.shape == (obs.shape[0], self.layout.flat_width)
        ):
            return None
        if self._fused is None or not self._fused.is_current():
            self._fused = self._fuse()
        return self._fused

    def _fuse(self) -> Fused | None:
        if (
            self.layout.links
            or type(self) is not TaughtPolicy  # a subclass may change any part
            or type(self.features_extractor) is not FlattenExtractor
            or not isinstance(self.observation_space, spaces.Box)
            or self.log_spread.dtype != torch.float32
        ):
            return None
        actor = plain_layers(self.mlp_extractor.policy_net, self.layer_norm)
        critic = plain_layers(self.mlp_extractor.value_net, self.layer_norm)
        if actor is None or critic is None:
            return None
        return Fused(
            self.head, [*actor, self.action_net], [*critic, self.value_net], self.log_spread, self.layer_norm
        )

    def _both(self, obs: Tensor, masks: Any) -> tuple[TaughtDistribution, Tensor]:
        features = self.extract_features(obs)
        for_actor, for_critic = features if isinstance(features, tuple) else (features, features)
        distribution = self._get_action_dist_from_latent(self.mlp_extractor.forward_actor(for_actor))
        distribution.apply_masking(masks)
        return distribution, self.value_net(self.mlp_extractor.forward_critic(for_critic))

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        fused = None if torch.is_grad_enabled() else self._fused_for(obs, action_masks, bool)
        if fused and (drawn := fused.act(obs.numpy(), action_masks, deterministic)):
            shaped = drawn[0].reshape(-1, *(self.action_space.shape or ()))
            return (
                torch.from_numpy(shaped),
                torch.from_numpy(fused.values(obs.numpy())),
                torch.from_numpy(drawn[1]),
            )
        distribution, values = self._both(obs, action_masks)
        distribution.check_masks()
        actions = distribution.get_actions(deterministic)
        return actions.reshape(-1, *(self.action_space.shape or ())), values, distribution.log_prob(actions)

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        masks = action_masks.numpy() if isinstance(action_masks, Tensor) and action_masks.is_cpu else None
        if fused := self._fused_for(obs, masks, np.float32):
            inputs = obs.numpy(), actions.numpy(), masks
            results: tuple[Tensor, Tensor, Tensor] = Evaluate.apply(fused, inputs, *fused.params)  # type: ignore[no-untyped-call]
            return results
        distribution, values = self._both(obs, action_masks)
        return values, distribution.log_prob(actions), distribution.entropy()

    def _predict(self, observation: Any, deterministic: bool = False, action_masks: Any = None) -> Tensor:
        fused = self._fused_for(observation, action_masks, bool)
        if fused and (drawn := fused.act(observation.numpy(), action_masks, deterministic)):
            return torch.from_numpy(drawn[0])
        return self.get_distribution(observation, action_masks).get_actions(deterministic)

    def get_distribution(self, obs: PyTorchObs, action_masks: Any = None) -> TaughtDistribution:
        features = super(MaskableActorCriticPolicy, self).extract_features(obs, self.pi_features_extractor)
        distribution = self._get_action_dist_from_latent(self.mlp_extractor.forward_actor(features))
        distribution.apply_masking(action_masks)
        distribution.check_masks()
        return distribution
