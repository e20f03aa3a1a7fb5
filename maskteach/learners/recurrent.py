"""sb3-contrib's RecurrentPPO with masks.

Its collection and its update are sb3-contrib's own. They pass no masks, so the policy is told where to fetch them.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from sb3_contrib import RecurrentPPO
from sb3_contrib.common.recurrent.buffers import RecurrentDictRolloutBuffer, RecurrentRolloutBuffer
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor

from maskteach.errors import MaskError
from maskteach.learners.masked import current_masks, with_teachers
from maskteach.learners.stock import take_over_policy
from maskteach.masks.actions import ORDERED
from maskteach.masks.layout import Array, Link
from maskteach.policy.distribution import TaughtDistribution
from maskteach.policy.extractors import default_extractor
from maskteach.policy.head import TaughtHead, check_obs
from maskteach.sb3_private import with_plain_width

MOST_CALLERS = 256


class RecurrentTaughtPolicy(RecurrentActorCriticPolicy, TaughtHead):  # type: ignore[misc]
    """sb3-contrib's LSTM policy, with the distribution of a TaughtPolicy, and its `ordered`, `spread` and `links`."""

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        ordered: Sequence[int] | None = None,
        spread: float = 0.3,
        links: Sequence[Link] = (),
        **kwargs: Any,
    ) -> None:
        known = getattr(action_space, ORDERED, ()) if ordered is None else ordered
        self._take_settings(action_space, known, ordered is None, spread, links)
        kwargs.setdefault("features_extractor_class", default_extractor(observation_space))
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)
        self._renew_head()
        self._states: dict[int, tuple[Any, Any]] = {}
        """For the latest callers that passed no state: their `episode_start`, under its id, and the state."""
        self._fetch: Callable[[], Any] | None = None

    @contextmanager
    def masked_by(self, fetch: Callable[[], Any]) -> Iterator[None]:
        before, self._fetch = self._fetch, fetch  # a callback may call `predict` in the middle of a rollout
        try:
            yield
        finally:
            self._fetch = before

    def _get_action_dist_from_latent(self, latent_pi: Tensor) -> Any:
        if self.must_remind:
            self._remind()
        distribution = TaughtDistribution(self.head, self.action_net(latent_pi), self.log_spread)
        distribution.apply_masking(self._fetch and self._fetch())
        if not self.training:
            self._check({}, latent_pi, distribution)
        return distribution

    def forward(  # type: ignore[override]
        self, obs: Tensor, lstm_states: Any, episode_starts: Tensor, deterministic: bool = False
    ) -> Any:
        check_obs(obs)
        return super().forward(obs, lstm_states, episode_starts, deterministic)

    def get_distribution(self, obs: Tensor, lstm_states: Any, episode_starts: Tensor) -> Any:  # type: ignore[override]
        check_obs(obs)
        return super().get_distribution(obs, lstm_states, episode_starts)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Array, Any]:
        # sb3-contrib's `evaluate_policy` never hands the state back, but passes one array of starts throughout.
        keeps = state is None
        if keeps and episode_start is not None and self._states:
            _, kept = self._states.get(id(episode_start)) or next(reversed(self._states.values()))
            state = kept if kept[0].shape[1:2] == np.shape(episode_start) else None
        with self.masked_by(lambda: action_masks):
            actions, state = super().predict(observation, state, episode_start, deterministic)
        if keeps:
            self._states.pop(id(episode_start), None)
            self._states[id(episode_start)] = episode_start, state
            if len(self._states) > MOST_CALLERS:
                del self._states[next(iter(self._states))]
        return actions, state

    def make_features_extractor(self) -> Any:
        return with_plain_width(super().make_features_extractor())

    def _get_constructor_parameters(self) -> dict[str, Any]:
        own = {"ordered": self.ordered, "spread": self.spread, "links": self.layout.links}
        memory = {"lstm_hidden_size": self.lstm_output_dim, "n_lstm_layers": self.lstm_actor.num_layers}
        critic = {"shared_lstm": self.shared_lstm, "enable_critic_lstm": self.enable_critic_lstm}
        return super()._get_constructor_parameters() | own | memory | critic


class _WithMasks:
    """`latest` is the mask of the step that is added next; `drawn` are those of the minibatch that was drawn last."""

    latest: Array
    drawn: Tensor

    def add(self: Any, *args: Any, **kwargs: Any) -> None:
        if self.pos == 0:
            self.action_masks = np.ones((self.buffer_size, *self.latest.shape), bool)
        self.action_masks[self.pos] = self.latest
        super().add(*args, **kwargs)  # type: ignore[misc]

    def _get_samples(self: Any, batch_inds: Array, *args: Any, **kwargs: Any) -> Any:
        samples = super()._get_samples(batch_inds, *args, **kwargs)  # type: ignore[misc]
        envs, steps = np.divmod(batch_inds, self.buffer_size)
        self.drawn = ~self.pad(~self.action_masks[steps, envs]).flatten(0, 1)  # padding allows everything
        return samples


class MaskedRolloutBuffer(_WithMasks, RecurrentRolloutBuffer):
    pass


class MaskedDictRolloutBuffer(_WithMasks, RecurrentDictRolloutBuffer):
    pass


class MaskableRecurrentPPO(RecurrentPPO):
    """RecurrentPPO that takes no forbidden action. It is made, trained, saved and loaded as that is.

    Masks come from a taught env or from ActionMaskCallback; with neither, from the env's own mask.

    Args:
        policy: "MlpLstmPolicy", "CnnLstmPolicy" or "MultiInputLstmPolicy". Besides sb3-contrib's
            `policy_kwargs`, each takes the `ordered` and `spread` of TaughtPolicy.
        env: An env with discrete actions; `teach` gives bins to others.
        args: RecurrentPPO's, as are all keyword arguments.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = dict.fromkeys(
        RecurrentPPO.policy_aliases, RecurrentTaughtPolicy
    )
    policy: RecurrentTaughtPolicy
    rollout_buffer: MaskedRolloutBuffer | MaskedDictRolloutBuffer
    takes_masks = True

    def __init__(self, policy: Any, env: Any, *args: Any, **kwargs: Any) -> None:
        if policy in RecurrentPPO.policy_aliases.values():
            policy = RecurrentTaughtPolicy
        if not (isinstance(policy, str) or issubclass(policy, RecurrentTaughtPolicy)):
            raise MaskError(f"{policy.__name__} ignores masks; name one of {', '.join(self.policy_aliases)}")
        super().__init__(policy, env, *args, **kwargs)

    def _setup_model(self) -> None:
        if take_over_policy(self, RecurrentTaughtPolicy, ordered=[]) and isinstance(
            self.action_space, spaces.MultiBinary
        ):
            raise MaskError("RecurrentPPO has one output for each bit, and masks need two; train a new model")
        super()._setup_model()
        kind = (
            MaskedDictRolloutBuffer
            if isinstance(self.observation_space, spaces.Dict)
            else MaskedRolloutBuffer
        )
        arguments = (
            self.n_steps,
            self.observation_space,
            self.action_space,
            self.rollout_buffer.hidden_state_shape,
        )
        self.rollout_buffer = kind(*arguments, self.device, self.gae_lambda, self.gamma, self.n_envs)

    def set_parameters(self, load_path_or_dict: Any, exact_match: bool = True, device: Any = "auto") -> None:
        """As RecurrentPPO's, whose own parameters it takes too, if no dimension is ordered."""
        given = load_path_or_dict
        if not isinstance(given, dict):
            given = load_from_zip_file(given, device=device, load_data=False)[1]
        if "log_spread" not in given.get("policy", ["log_spread"]) and not self.policy.ordered:
            given = given | {"policy": given["policy"] | {"log_spread": self.policy.log_spread}}
            if saved := given.get("policy.optimizer"):  # that parameter comes first
                [group] = saved["param_groups"]
                given["policy.optimizer"] = {
                    "state": {index + 1: state for index, state in saved["state"].items()},
                    "param_groups": [group | {"params": list(range(len(group["params"]) + 1))}],
                }
        super().set_parameters(given, exact_match, device)

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        total, callback = super()._setup_learn(*args, **kwargs)
        return total, with_teachers(self, callback)

    def _ask_env(self) -> Array:
        self.rollout_buffer.latest = masks = np.asarray(current_masks(self), bool)
        return masks

    def collect_rollouts(self, *args: Any, **kwargs: Any) -> bool:
        """As RecurrentPPO's, with the env's masks at each step."""
        with self.policy.masked_by(self._ask_env):
            return super().collect_rollouts(*args, **kwargs)

    def train(self) -> None:
        """As RecurrentPPO's, with the masks that each step was taken under."""
        with self.policy.masked_by(lambda: self.rollout_buffer.drawn):
            super().train()

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Array, Any]:
        """As RecurrentPPO's, but it does not act without `action_masks`."""
        return self.policy.predict(observation, state, episode_start, deterministic, action_masks)
