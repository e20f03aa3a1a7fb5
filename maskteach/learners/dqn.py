"""SB3's DQN with masks: in exploring, in acting, and in the target."""

from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import DQN
from stable_baselines3.common.base_class import maybe_make_env
from stable_baselines3.common.buffers import DictReplayBuffer, ReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import unwrap_vec_normalize

from maskteach.errors import MaskError
from maskteach.learners.dqn_policy import MaskableDQNPolicy
from maskteach.learners.horizon import cut_episodes, draw_spans
from maskteach.learners.masked import current_masks, with_teachers
from maskteach.learners.rows import CountsRows
from maskteach.learners.stock import take_over_policy
from maskteach.masks.actions import ActionCodec
from maskteach.masks.forms import read_mask
from maskteach.masks.layout import Array, Layout
from maskteach.masks.survey import KEY
from maskteach.sb3_private import last_observation
from maskteach.teaching import FINAL_MASK
from maskteach.teaching.wrappers.vec_env import CALL

_NO_MASKS = "these steps have no masks, so their targets would count on forbidden actions"


class _WithMasks(CountsRows):
    """Keeps the mask of each next state, and gives returns over `horizon` steps."""

    coming_masks: Array | None = None
    """Those of the step that is added next, if the learner adds it."""

    def __init__(self: Any, *args: Any, width: int, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.width = width
        self.next_masks = np.zeros((self.buffer_size, self.n_envs, (width + 7) // 8), np.uint8)

    def add(
        self: Any, obs: Any, next_obs: Any, action: Array, reward: Array, done: Array, infos: Any
    ) -> None:
        masks, self.coming_masks = self.coming_masks, None
        if masks is None:  # a demonstration
            has_key = isinstance(next_obs, dict) and KEY in next_obs
            seen = np.reshape(next_obs[KEY], (self.n_envs, -1)) if has_key else [None] * self.n_envs
            rows = zip(infos, seen, np.ravel(done), strict=True)
            masks = np.array([self._mask_in(*row) for row in rows])
        self.next_masks[self.pos] = np.packbits(masks, 1)
        super().add(obs, next_obs, action, reward, done, infos)

    def _mask_in(self: Any, info: dict[str, Any], in_obs: Array | None, done: bool) -> Array:
        layout = Layout(ActionCodec(self.action_space).sizes)
        found = [mask for mask in (info.get(FINAL_MASK), info.get(KEY), in_obs) if mask is not None]
        if not found and (not done or info.get("TimeLimit.truncated")):
            raise MaskError(f'{_NO_MASKS}; give each step the mask of its next state as info["{KEY}"]')
        allowed = list(layout.everything)
        for mask in found:
            bits = read_mask(mask, layout.sizes, "a step for the replay", may_be_empty=bool(done))
            allowed = [first & second or first for first, second in zip(allowed, bits, strict=True)]
        flags: Array = layout.to_array([layout.pack(allowed)])[0]
        return flags

    def draw(self: Any, count: int, horizon: int, gamma: float, normalizer: Any) -> tuple[Any, ...]:
        """Observations, actions, returns, the discounts of what follows, and its observations and masks."""
        spans = draw_spans(self, count, horizon, gamma)
        first, last = (np.divmod(each, self.n_envs) for each in (spans.steps[:, 0], spans.last))
        returns = (self._normalize_reward(self.rewards.ravel()[spans.steps], normalizer) * spans.weights).sum(
            1
        )

        def observations(stored: Any, place: Any) -> Any:
            if isinstance(stored, dict):
                parts = self._normalize_obs({key: part[place] for key, part in stored.items()}, normalizer)
                return {key: self.to_torch(part) for key, part in parts.items()}
            return self.to_torch(self._normalize_obs(stored[place], normalizer))

        return (
            observations(self.observations, first),
            self.to_torch(self.actions[first]),
            *(self.to_torch(each[:, None].astype(np.float32)) for each in (returns, spans.discounts)),
            observations(self.next_observations, last),
            self.to_torch(np.unpackbits(self.next_masks[last], 1, self.width).view(bool)),
        )


class MaskedReplayBuffer(_WithMasks, ReplayBuffer):
    pass


class MaskedDictReplayBuffer(_WithMasks, DictReplayBuffer):
    pass


class MaskableDQN(DQN):
    """DQN that takes no forbidden action, and counts on none. It is made, trained, saved and loaded as DQN is.

    Masks come from a taught env or from ActionMaskCallback; with neither, from the env's own mask. The target
    is that of Double DQN, since the greatest of many noisy values runs high.

    Args:
        policy: "MlpPolicy", "CnnPolicy" or "MultiInputPolicy".
        env: An env with Discrete, MultiDiscrete or MultiBinary actions; `teach` gives bins to others.
        args: DQN's, as are all keyword arguments, but for `replay_buffer_class` and `optimize_memory_usage`.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = dict.fromkeys(
        DQN.policy_aliases, MaskableDQNPolicy
    )
    policy: MaskableDQNPolicy
    replay_buffer: MaskedReplayBuffer | MaskedDictReplayBuffer
    takes_masks = True

    def __init__(
        self, policy: Any, env: Any, *args: Any, _init_setup_model: bool = True, **kwargs: Any
    ) -> None:
        if policy in DQN.policy_aliases.values():
            policy = MaskableDQNPolicy
        if not (isinstance(policy, str) or issubclass(policy, MaskableDQNPolicy)):
            raise MaskError(f"{policy.__name__} ignores masks; name one of {', '.join(self.policy_aliases)}")
        # The env follows, since DQN would refuse any actions but Discrete ones.
        super().__init__(policy, None, *args, _init_setup_model=False, **kwargs)  # type: ignore[arg-type, misc]
        if env is not None:
            self.env = self._wrap_env(maybe_make_env(env, self.verbose), self.verbose)
            self._vec_normalize_env, self.n_envs = unwrap_vec_normalize(self.env), self.env.num_envs
            self.observation_space, self.action_space = self.env.observation_space, self.env.action_space
        if _init_setup_model:
            self._setup_model()

    def _setup_model(self) -> None:
        kind = (
            MaskedDictReplayBuffer if isinstance(self.observation_space, spaces.Dict) else MaskedReplayBuffer
        )
        if take_over_policy(self, MaskableDQNPolicy):
            self.replay_buffer_class, self.replay_buffer_kwargs, self.optimize_memory_usage = None, {}, False
        if self.replay_buffer_class not in (None, kind) or self.optimize_memory_usage:
            raise MaskError(
                "MaskableDQN's replay keeps masks; leave out replay_buffer_class and optimize_memory_usage"
            )
        self.replay_buffer_class = kind
        self.replay_buffer_kwargs = self.replay_buffer_kwargs | {
            "width": sum(ActionCodec(self.action_space).sizes)
        }
        horizon, self.n_steps = self.n_steps, 1  # SB3 warns that a replay of another class has no horizon
        super()._setup_model()
        self.n_steps = horizon

    def load_replay_buffer(self, path: Any, truncate_last_traj: bool = True) -> None:
        """As DQN's. One that DQN has saved is refused, unless its observations hold their masks."""
        before = self.replay_buffer
        super().load_replay_buffer(path, truncate_last_traj)
        stock: Any = self.replay_buffer
        if isinstance(stock, _WithMasks):
            return
        if not (isinstance(stock.observations, dict) and KEY in stock.observations):
            self.replay_buffer = before
            raise MaskError(
                f"{_NO_MASKS}; go on without this replay, or give its steps to replay_buffer.add(), "
                f'each with the mask of its next state as info["{KEY}"]'
            )
        assert self.replay_buffer_class is not None
        room = stock.buffer_size * stock.n_envs, stock.observation_space, stock.action_space, self.device
        own: Any = self.replay_buffer_class(*room, stock.n_envs, **self.replay_buffer_kwargs)
        for name in ("observations", "actions", "rewards", "dones", "timeouts", "pos", "full"):
            setattr(own, name, getattr(stock, name))
        own.next_observations, own.rows, self.replay_buffer = stock.next_observations, stock.size(), own
        own.next_masks = np.packbits(stock.next_observations[KEY].reshape(*own.dones.shape, -1) != 0, 2)

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        before = last_observation(self)
        total, callback = super()._setup_learn(*args, **kwargs)
        callback = with_teachers(self, callback)
        assert self.env is not None
        self.env.env_method(CALL, "give_final_masks")
        if last_observation(self) is not before:
            cut_episodes(self.replay_buffer)
        return total, callback

    def _sample_action(
        self, learning_starts: int, action_noise: Any = None, n_envs: int = 1
    ) -> tuple[Array, Array]:
        self._masks = current_masks(self)
        rate = 1.0 if self.num_timesteps < learning_starts else self.exploration_rate
        actions, _ = self.policy.predict(last_observation(self), action_masks=self._masks, exploration=rate)
        return actions, actions

    def _store_transition(
        self, replay_buffer: Any, buffer_action: Array, new_obs: Any, reward: Array, dones: Array, infos: Any
    ) -> None:
        masks = current_masks(self)
        for index in np.flatnonzero(dones):
            final = infos[index].get(FINAL_MASK)
            masks[index] = self._masks[index] if final is None else final
        replay_buffer.coming_masks = masks
        super()._store_transition(replay_buffer, buffer_action, new_obs, reward, dones, infos)

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        """As DQN's, but each target takes the best of the next step's allowed actions."""
        policy, losses = self.policy, []
        policy.set_training_mode(True)
        self._update_learning_rate(policy.optimizer)
        for _ in range(gradient_steps):
            drawn = self.replay_buffer.draw(batch_size, self.n_steps, self.gamma, self._vec_normalize_env)
            obs, actions, returns, discounts, later, masks = drawn
            with torch.no_grad():
                best = policy.best(self.q_net(later), masks)
                targets = returns + discounts * policy.value_of(self.q_net_target(later), best)
            loss = torch.nn.functional.smooth_l1_loss(policy.value_of(self.q_net(obs), actions), targets)
            policy.optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(self.q_net.parameters(), self.max_grad_norm)
            policy.optimizer.step()
            losses.append(loss.item())
        self._n_updates += gradient_steps
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/loss", np.mean(losses))

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Array, Any]:
        """As DQN's, but it does not act without `action_masks`."""
        rate = 0.0 if deterministic else self.exploration_rate
        return self.policy.predict(observation, state, episode_start, deterministic, action_masks, rate)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_masks"]
