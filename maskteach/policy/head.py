"""The output layer of a policy whose distribution is a TaughtDistribution, and what it refuses."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import MlpExtractor
from stable_baselines3.common.type_aliases import PyTorchObs
from torch import Tensor, nn

from maskteach.errors import MaskError
from maskteach.masks import provenance
from maskteach.masks.actions import ActionCodec
from maskteach.masks.finite import not_finite
from maskteach.masks.layout import Layout, Link
from maskteach.policy.distribution import Head, TaughtDistribution
from maskteach.policy.fused import is_recorded
from maskteach.policy.padded import Padding


def check_obs(obs: PyTorchObs) -> None:
    seen = (
        {key: part.detach().cpu() for key, part in obs.items()}
        if isinstance(obs, dict)
        else obs.detach().cpu()
    )
    if fault := not_finite(seen, "obs", is_batch=True):
        raise MaskError(f"{fault[1]} in row {fault[0]}, so the policy cannot choose an allowed action")


class TaughtHead(BasePolicy):
    """A base of TaughtPolicy and of the recurrent policy."""

    mlp_extractor: MlpExtractor
    action_net: nn.Linear
    ortho_init: bool
    must_remind = True

    def _take_settings(
        self,
        space: spaces.Space[Any],
        ordered: Sequence[int],
        is_guessed: bool,
        spread: float,
        links: Sequence[Link],
    ) -> None:
        codec = ActionCodec(space)
        if not codec.is_plain:
            raise MaskError(f"SB3 cannot mask {space} as it is; wrap the env with maskteach.teach()")
        if not set(ordered) <= set(range(len(codec.sizes))):
            raise MaskError(
                f"ordered is {list(ordered)}, but the dimensions run from 0 to {len(codec.sizes) - 1}"
            )
        if not spread > 0:
            raise MaskError(f"spread is {spread}; give a standard deviation above 0")
        self.ordered, self._is_guessed, self.spread = sorted(set(ordered)), is_guessed, spread
        self.layout = Layout(codec.sizes, tuple((parent, child) for parent, child in links))
        self._first_weights = math.nan

    def _make_head(self) -> None:
        self.head = Head(self.layout, self.ordered)
        self.action_net = nn.Linear(self.mlp_extractor.latent_dim_pi, self.head.outputs)
        self.log_spread = nn.Parameter(torch.full((len(self.ordered),), math.log(self.spread)))

    def _make_optimizer(self, rate: float) -> None:
        self.optimizer = self.optimizer_class(self.parameters(), lr=rate, **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _renew_head(self) -> None:
        device = self.device
        self._make_head()
        if self.ortho_init:
            self.init_weights(self.action_net, 0.01)
        self.to(device)
        self._first_weights = self._size_of_weights()
        self._make_optimizer(self.optimizer.param_groups[0]["lr"])

    def _size_of_weights(self) -> float:
        return self.action_net.weight.detach().double().square().sum().item()

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> Any:
        """As torch's. It also takes the weights of a model whose every dimension was padded to the widest."""
        self._is_guessed = False
        padding = Padding(self.head, self.named_parameters())
        if padding.is_in(state_dict):
            state_dict = padding.cut_weights(state_dict)
            padding.cut_next_state(self.optimizer)
        return super().load_state_dict(state_dict, strict, assign)

    def set_links(self, links: Sequence[Link]) -> None:
        """Takes up dependent masks. No weight changes."""
        self.layout = Layout(self.layout.sizes, tuple(links))
        self.head = Head(self.layout, self.ordered).to(self.device)

    def settle_order(self, ordered: Sequence[int]) -> bool:
        """Replaces a guess at the ordered dimensions, if nothing has been learned or loaded. Says if it did."""
        if not self._is_guessed or sorted(ordered) == self.ordered:
            return False
        if not math.isclose(self._size_of_weights(), self._first_weights, rel_tol=1e-9):
            return False
        self.ordered, self._is_guessed = sorted(ordered), False
        self._renew_head()
        return True

    def _check(self, obs: PyTorchObs, features: Tensor, distribution: TaughtDistribution) -> None:
        """Refuses to act where the mask might not hold."""
        if is_recorded():
            return
        distribution.check_masks()
        if all(each.isfinite().all() for each in (features, distribution.outputs, distribution.sharpness)):
            return
        check_obs(obs)
        name = next((name for name, param in self.named_parameters() if not param.isfinite().all()), "")
        cause = (
            f"{name} is not finite; lower the learning rate"
            if name
            else "it overflows; normalise the observations"
        )
        raise MaskError(f"the policy cannot choose an allowed action: {cause}")

    def _remind(self) -> None:
        provenance.remind(self.action_space)
        self.must_remind = False
