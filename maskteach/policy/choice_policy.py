"""The policy for a lesson with `features` or `prefer`."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import maybe_transpose, preprocess_obs
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, MlpExtractor
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import Tensor, nn

from maskteach.errors import MaskError
from maskteach.masks.choices import DECISIONS, ChoiceKey, choice_keys
from maskteach.masks.layout import Layout, Link
from maskteach.policy import choosing
from maskteach.policy.choosing import ChoiceDistribution, Pick, Scaler, Scorer
from maskteach.policy.extractors import BoardExtractor, default_extractor
from maskteach.policy.fused import is_recorded
from maskteach.policy.head import check_obs
from maskteach.policy.policy import TaughtPolicy, normalized


class _Others(BaseFeaturesExtractor):
    """Another extractor, for those parts of the observation that do not speak of each choice. There may be none."""

    def __init__(self, observation_space: spaces.Dict, kind: type | None, **kwargs: Any) -> None:
        apart = {DECISIONS, *map(str, choice_keys(observation_space))}
        space = spaces.Dict([(key, part) for key, part in observation_space.items() if key not in apart])
        inner = (kind or default_extractor(space))(space, **kwargs) if len(space) else None
        super().__init__(observation_space, inner.features_dim if inner else 1)
        self.inner, self.space = inner, space

    def forward(self, obs: dict[str, Tensor]) -> Tensor:
        if self.inner is None:
            return torch.zeros_like(obs[DECISIONS])
        found: Tensor = self.inner(preprocess_obs({key: obs[key] for key in self.space}, self.space))
        return found


class ChoicePolicy(TaughtPolicy):
    """`TaughtPolicy(...)` makes one of these for an observation that holds a lesson's features or preferences.

    An action with features has no weight for any one choice, so it may have any number of them. The others get their
    logits from the network's last layer. To both, the rank under `prefer` adds as much as the policy has come to trust it.
    """

    features_extractor: _Others

    def __init__(
        self, observation_space: spaces.Dict, action_space: Any, lr_schedule: Schedule, **kwargs: Any
    ) -> None:
        if kwargs.get("features_extractor_class") is not _Others:
            kind = {"kind": kwargs.pop("features_extractor_class", None)}
            kwargs["features_extractor_kwargs"] = kind | (kwargs.get("features_extractor_kwargs") or {})
        self._keys = choice_keys(observation_space)
        kwargs["features_extractor_class"] = _Others
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)

    def _columns(self, kind: str, at: int) -> int:
        space: Any = self.observation_space
        return space[str(ChoiceKey(kind, at))].shape[-1] if (kind, at) in self._keys else 0

    def _build(self, lr_schedule: Schedule) -> None:
        dimensions = range(len(self.layout.sizes))
        columns = {at: self._columns("features", at) + self._columns("prefer", at) for at in dimensions}
        self._scored = [at for at in dimensions if self._columns("features", at)]
        self.ordered = [at for at in self.ordered if at not in self._scored]
        self.scalers = nn.ModuleDict(
            {str(at): Scaler(columns[at]) for at in self._scored} | {"clock": Scaler(1)}
        )
        self.scorers, self.heads = nn.ModuleDict(), nn.ModuleDict()
        arch = (
            self.net_arch if isinstance(self.net_arch, dict) else dict.fromkeys(("pi", "vf"), self.net_arch)
        )
        actor = arch.get("pi", []) if self.features_extractor.inner else []
        pooled = 1 + sum(3 * columns[at] + choosing.WIDTH for at in self._scored)
        self.value_nets = nn.ModuleDict(
            {str(at): nn.Linear(columns[at], choosing.WIDTH) for at in self._scored}
        )
        """What each choice adds to the critic's summary of them all."""
        self.mlp_extractor = MlpExtractor(
            self.features_dim, {"pi": actor, "vf": []}, self.activation_fn, "cpu"
        )
        self.critic = MlpExtractor(
            self.features_dim + pooled, {"pi": [], "vf": arch.get("vf", [])}, self.activation_fn, "cpu"
        )
        if self.layer_norm:
            self.mlp_extractor.policy_net = normalized(self.mlp_extractor.policy_net)
            self.critic.value_net = normalized(self.critic.value_net)
        self.value_net = nn.Linear(self.critic.latent_dim_vf, 1)
        for module in self.modules() if self.ortho_init else ():
            self.init_weights(module, 1.0 if module is self.value_net else math.sqrt(2))
        self._make_actors(columns)
        self.log_spread = nn.Parameter(torch.full((len(self.ordered),), math.log(self.spread)))
        self.trust = nn.Parameter(torch.zeros(len(dimensions)))
        self._make_optimizer(lr_schedule(1))

    def _make_actors(self, columns: dict[int, int]) -> None:
        """Each action goes by the network's latent, and by what is known of the earlier actions' choices."""
        shared, board = self.mlp_extractor.latent_dim_pi, self.features_extractor.inner
        for at, size in enumerate(self.layout.sizes):
            if at in self._scored:
                inputs = 2 * columns[at] + self._columns("prefer", at)
                self.scorers[str(at)] = Scorer(inputs, shared + columns[at] + 1)
                shared += inputs
                continue
            last = nn.Linear(shared if not at else choosing.WIDTH, 1 if at in self.ordered else size)
            first = [nn.Linear(shared, choosing.WIDTH), self.activation_fn()] if at else []
            self.heads[str(at)] = nn.Sequential(*first, last)
            nn.init.zeros_(last.weight)
            nn.init.zeros_(last.bias)
            if isinstance(board, BoardExtractor) and not at and not len(self.mlp_extractor.policy_net):
                board.lead_into(last)
                nn.init.zeros_(board.last.weight[board.score_filter])
                nn.init.zeros_(board.last.bias[board.score_filter :][:1])

    def set_links(self, links: Sequence[Link]) -> None:
        self.layout = Layout(self.layout.sizes, tuple(links))

    def settle_order(self, ordered: Sequence[int]) -> bool:
        """The taught env has told it already."""
        return False

    def load_state_dict(self, state_dict: Any, strict: bool = True, assign: bool = False) -> Any:
        return nn.Module.load_state_dict(self, state_dict, strict, assign)

    def set_training_mode(self, mode: bool) -> None:
        """The features' statistics take in an update once it is over."""
        super().set_training_mode(mode)
        for scaler in () if mode else self.scalers.values():
            scaler.settle()  # type: ignore[operator]

    def obs_to_tensor(self, observation: Any) -> tuple[PyTorchObs, bool]:
        """Unlike SB3's, it takes any number of choices."""
        space: Any = self.observation_space
        is_batch = np.ndim(observation[DECISIONS]) == 2
        parts = {key: maybe_transpose(np.asarray(observation[key]), space[key]) for key in space}
        return {
            key: torch.as_tensor(part if is_batch else part[None], device=self.device)
            for key, part in parts.items()
        }, is_batch

    def _table(self, obs: Any, at: int, parent: Tensor | None, kinds: Sequence[str]) -> Tensor:
        """In the shape (batch, choices, columns). With no `parent`, the mean over the earlier action's choices."""
        parts = [obs[str(ChoiceKey(kind, at))].float() for kind in kinds if (kind, at) in self._keys]
        return torch.cat(
            [
                part if part.dim() == 3 else part.mean(1) if parent is None else _rows(part, parent)
                for part in parts
            ],
            2,
        )

    def _masks(self, obs: Any, flags: Tensor) -> tuple[list[Tensor], dict[int, tuple[int, Tensor]]]:
        """That of each dimension; and for a dependent one, its parent and its table."""
        sizes: list[Any] = list(self.layout.sizes)
        for at in self._scored:
            sizes[at] = obs[str(ChoiceKey("features", at))].shape[-2]
        widths = [*sizes, *(sizes[parent] * sizes[child] for parent, child in self.layout.links)]
        flags = flags.to(self.device).float().reshape(obs[DECISIONS].shape[0], -1)
        if not is_recorded() and (flags.shape[1] != sum(widths) or ((flags != 0) & (flags != 1)).any()):
            raise MaskError(
                f"each observation needs a mask of {sum(widths)} flags, which are 0 or 1; its sizes are {sizes}"
            )
        parts, start = [], 0
        for width in widths:
            parts.append(flags[:, start : start + width])
            start = start + width
        pairs = zip(self.layout.links, parts[len(sizes) :], strict=True)
        return parts[: len(sizes)], {
            child: (parent, part.reshape(-1, sizes[parent], sizes[child])) for (parent, child), part in pairs
        }

    def _play(self, obs: Any, latent: Tensor, flags: Tensor, pick: Pick) -> tuple[Tensor, list[Tensor]]:
        masks, dependent = self._masks(obs, flags)
        choices: list[Tensor] = []
        tables = []
        for at, mask in enumerate(masks):
            parent = choices[dependent[at][0]] if at in dependent else None
            mask = mask if parent is None else _rows(dependent[at][1], parent)
            liking = []
            if ("prefer", at) in self._keys:
                liking = [
                    -choosing.ranks(self._table(obs, at, parent, ["prefer"])[..., 0], mask).log()[..., None]
                ]
            if at in self._scored:
                values, scaler = self._table(obs, at, parent, ["features", "prefer"]), self.scalers[str(at)]
                if self.training:
                    scaler.note(values[mask > 0])  # type: ignore[operator]
                inputs, summary = scaler(values, mask)
                inputs = torch.cat([inputs, *(each.exp() for each in liking)], 2)
                logits = self.scorers[str(at)](inputs, torch.cat([latent, summary], 1), mask)
            else:
                logits = self.heads[str(at)](latent)
                if at in self.ordered:
                    logits = choosing.gaussian_logits(mask, logits, self.log_spread[self.ordered.index(at)])
            for each in liking:
                logits = logits + (choosing.FIRST_TRUST + choosing.TRUST_GAIN * self.trust[at]) * each[..., 0]
            tables.append(choosing.masked_log_softmax(logits, mask))
            if not (self.training or is_recorded()):
                _check(obs, at, mask, logits)
            choices.append(pick(at, tables[-1]))
            latent = (
                torch.cat([latent, _rows(inputs, choices[-1])], 1)
                if at in self._scored and at + 1 < len(masks)
                else latent
            )
        return torch.stack(choices, 1), tables

    def _distribution(self, obs: Any, features: Tensor, masks: Any) -> ChoiceDistribution:
        if self.must_remind and not is_recorded():
            self._remind()
        play = partial(self._play, obs, self.mlp_extractor.forward_actor(features))
        distribution = ChoiceDistribution(play, self.ordered)
        distribution.apply_masking(masks)
        return distribution

    def _values(self, obs: Any, features: Tensor) -> Tensor:
        clock: Any = self.scalers["clock"]
        if self.training:
            clock.note(obs[DECISIONS])
        parts = [features, clock.absolute(obs[DECISIONS])]
        for at in self._scored:
            scaled = self.scalers[str(at)].absolute(self._table(obs, at, None, ["features", "prefer"]))  # type: ignore[operator]
            parts += [
                scaled.mean(1),
                scaled.amax(1),
                scaled.amin(1),
                self.value_nets[str(at)](scaled).relu().mean(1),
            ]
        values: Tensor = self.value_net(self.critic.forward_critic(torch.cat(parts, 1)))
        return values

    def get_distribution(self, obs: PyTorchObs, action_masks: Any = None) -> Any:
        return self._distribution(obs, self.features_extractor(obs), action_masks)

    def predict_values(self, obs: PyTorchObs) -> Tensor:
        return self._values(obs, self.features_extractor(obs))

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        features = self.features_extractor(obs)
        distribution = self._distribution(obs, features, action_masks)
        actions = distribution.get_actions(deterministic)
        shaped = actions.reshape(-1, *(self.action_space.shape or ()))
        return shaped, self._values(obs, features), distribution.log_prob(actions)

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        features = self.features_extractor(obs)
        distribution = self._distribution(obs, features, action_masks)
        log_probs = distribution.log_prob(actions)
        return self._values(obs, features), log_probs, distribution.entropy()

    def _predict(self, observation: Any, deterministic: bool = False, action_masks: Any = None) -> Tensor:
        actions: Tensor = self.get_distribution(observation, action_masks).get_actions(deterministic)
        return actions


def _rows(table: Tensor, choices: Tensor) -> Tensor:
    """For each of the batch, the entry of its choice along the second axis."""
    return table[torch.arange(table.shape[0], device=table.device), choices]


def _check(obs: Any, dimension: int, mask: Tensor, logits: Tensor) -> None:
    if not mask.any(1).all():
        raise MaskError(f"the mask of dimension {dimension} is empty: no choice is allowed")
    if not logits.isfinite().all():
        check_obs(obs)
        raise MaskError(
            "the policy cannot choose an allowed action: it is no longer finite; lower the learning rate"
        )
