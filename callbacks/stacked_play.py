"""Playing an evaluation's env behind copies of the VecEnv wrappers of training."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from maskteach.callbacks.wrapper_copies import WATCHERS, copy_of
from maskteach.envs.batches import row, stack
from maskteach.envs.seeding import generators_kept, shared_draws_from
from maskteach.envs.vec_stack import vec_layers
from maskteach.masks.layout import Array
from maskteach.masks.survey import METHOD, layers
from maskteach.rollout.acting import drawing_from, has_memory
from maskteach.rollout.play import Actor, EnvSlot, Episode, Player, RecurrentObs
from maskteach.sb3_private import env_indices


class StackedPlay:
    """An actor gets observations and masks as the model does in training, and its actions go back the same way.

    It plays one episode at a time. Each has new copies of the wrappers, so training's own are never touched.
    """

    def __init__(self, player: Player, model: BaseAlgorithm) -> None:
        assert model.env is not None
        self.player, self._model, self._base = player, model, list(vec_layers(model.env))[-1]
        player.remembers = has_memory(model.policy)

    def play(
        self,
        seeds: Sequence[int],
        act: Actor,
        watch: Callable[[EnvSlot], None] | None = None,
        limit: int | None = None,
    ) -> list[Episode]:
        """As `Player.play`."""
        self.player.choose_again = partial(self._act_aside, act)
        with generators_kept(self.player.slots[0].env), shared_draws_from(seeds[0]), drawing_from(seeds[0]):
            self.player.play([], act)  # in a game, this finds the sides and seats the partners
            return [
                self._episode(_OneEpisode(self.player, self._base, seed, watch, limit), act) for seed in seeds
            ]

    def check_wrappers(self) -> None:
        """Refuses, before any training, a wrapper that cannot be copied."""
        _wrapped_like(self._model, _OneEpisode(self.player, self._base))

    def _act_aside(self, act: Actor, obs: Any, masks: Any) -> Any:
        """For another seat of a game. The wrappers take each of its observations for an episode's first."""
        batch, shown = obs.obs if isinstance(obs, RecurrentObs) else obs, []
        for index in range(len(masks)):
            inner = _OneEpisode(self.player, self._base)
            inner.first = row(batch, [index] * inner.num_envs)
            shown.append(row(_wrapped_like(self._model, inner).reset(), 0))
        return act(obs._replace(obs=stack(shown)) if isinstance(obs, RecurrentObs) else stack(shown), masks)

    def _episode(self, inner: "_OneEpisode", act: Actor) -> Episode:
        outer, [slot] = _wrapped_like(self._model, inner), self.player.slots
        obs = outer.reset()
        while not slot.episode.ending:
            seen = row(obs, slice(1))
            if self.player.remembers:
                seen = RecurrentObs(seen, [slot.teacher])
                states = self.player.batch.policy_states[0]
                if states:  # a wrapper may have made several steps of one
                    self.player.batch.policy_states[0] = {slot.teacher.decisions: states[max(states)]}
            masks = None if self.player.batch.options.continuous else np.stack(outer.env_method(METHOD))[:1]
            actions = np.asarray(act(seen, masks))  # type: ignore[arg-type]
            obs, _, dones, _ = outer.step(actions.repeat(outer.num_envs, 0))
            if dones[0] and not slot.episode.ending:
                slot.episode.ending = "truncated"  # by a wrapper
        return slot.episode


class _OneEpisode(VecEnv):
    """A Player's episode in each row of a VecEnv like training's, since wrappers keep state for so many envs."""

    def __init__(
        self,
        player: Player,
        like: VecEnv,
        seed: int = 0,
        watch: Callable[[EnvSlot], None] | None = None,
        limit: int | None = None,
    ) -> None:
        self._player, [self._slot] = player, player.slots
        self._seed, self._watch, self._limit = seed, watch, limit
        self._has_begun, self.num_envs = False, like.num_envs
        self.first: VecEnvObs | None = None
        """If it is set, a reset gives this and starts nothing."""
        super().__init__(like.num_envs, like.observation_space, like.action_space)

    def _seen(self) -> Any:
        """A wrapper may write into it, so it is made anew."""
        seen = self._player.batch.observe([0], stack([self._slot.obs]))
        return row(seen, [0] * self.num_envs)

    def reset(self) -> VecEnvObs:
        if self.first is not None:
            return self.first
        if self._has_begun:  # a wrapper ends the episode by itself
            self._slot.episode.ending = self._slot.episode.ending or "truncated"
        else:
            self._has_begun = True
            self._player.start(self._slot, self._seed)
            self.reset_infos = [dict(self._slot.episode.info) for _ in range(self.num_envs)]
            if self._watch:
                self._watch(self._slot)
        seen: VecEnvObs = self._seen()
        return seen

    def step_async(self, actions: Array) -> None:
        self._actions = np.asarray(actions)[:1]

    def step_wait(self) -> VecEnvStepReturn:
        slot, reward = self._slot, 0.0
        if not slot.episode.ending:
            self._player.advance([slot], self._choices)
            slot.episode.cut_at(self._limit)
            reward = slot.reward
            if self._watch:
                self._watch(slot)
        seen, is_done = self._seen(), bool(slot.episode.ending)
        infos = [dict(slot.episode.info) for _ in range(self.num_envs)]
        for index, info in enumerate(infos):
            info["TimeLimit.truncated"] = slot.episode.ending in ("truncated", "cut")
            if is_done:
                info["terminal_observation"] = deepcopy(row(seen, index))
        return seen, np.full(self.num_envs, reward, np.float32), np.full(self.num_envs, is_done), infos

    def _choices(self, _: Any, limits: Any) -> Any:
        return limits.choices(self._actions) if self._player.batch.options.continuous else self._actions

    def _for_each(self, value: Any, indices: Any) -> list[Any]:
        return [value for _ in env_indices(self, indices)]

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        if method_name == METHOD:
            return self._for_each(self._player.batch.masks([0])[0], indices)
        if method_name == "reset":
            return self._for_each((row(self.reset(), 0), self.reset_infos[0]), indices)
        return self._for_each(self._slot.env.get_wrapper_attr(method_name)(*args, **kwargs), indices)

    def has_attr(self, attr_name: str) -> bool:
        return attr_name == METHOD or self._slot.env.has_wrapper_attr(attr_name)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return self._for_each(self._slot.env.get_wrapper_attr(attr_name), indices)

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        self._slot.env.set_wrapper_attr(attr_name, value)

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return self._for_each(
            any(isinstance(each, wrapper_class) for each in layers(self._slot.env)), indices
        )

    def close(self) -> None:
        """The env is the callback's."""


def _wrapped_like(model: BaseAlgorithm, inner: VecEnv) -> VecEnv:
    """`inner` in copies of the model's VecEnv wrappers. One that has a flag `training` stops learning, as VecNormalize does."""
    assert model.env is not None
    *wrappers, base = vec_layers(model.env)
    copies: dict[int, Any] = {id(base): inner, id(model): model}
    for wrapper in reversed(wrappers):
        if type(wrapper) in WATCHERS:
            copies[id(wrapper)] = inner
            continue
        inner = copy_of(wrapper, copies, "an evaluation")
    return inner
