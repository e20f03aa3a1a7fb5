"""A person's own SB3 model in the other seats of a game, seeing it through its VecEnv's wrappers."""

import inspect
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnvWrapper, VecNormalize, VecTransposeImage

from maskteach.agents.seat import Turn
from maskteach.callbacks.wrapper_copies import WATCHERS, copy_of
from maskteach.envs.batches import row, stack
from maskteach.rollout.acting import has_memory, predict
from maskteach.rollout.crowd import Crowd


class _OwnCopy:
    """One seat's copy of a VecEnvWrapper. This stands in for the VecEnv beneath it, and fills every row alike."""

    def __init__(self, wrapper: VecEnvWrapper, model: Any) -> None:
        self.num_envs = wrapper.num_envs
        self.observation_space, self.action_space = wrapper.venv.observation_space, wrapper.venv.action_space
        self._wrapper = copy_of(wrapper, {id(wrapper.venv): self, id(model): model}, "each seat of a game")

    def seen(self, obs: Any, turn: Turn) -> Any:
        self._obs, self._info = stack([obs] * self.num_envs), turn.info
        is_first = turn.is_first or not hasattr(self, "_actions")
        return deepcopy(row(self._wrapper.reset() if is_first else self._wrapper.step_wait()[0], 0))

    def passed_on(self, action: Any) -> Any:
        self._wrapper.step_async(np.array([action] * self.num_envs))
        return self._actions[0]

    def reset(self) -> Any:
        return self._obs

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        count = self.num_envs
        infos = [dict(self._info) for _ in range(count)]
        return self._obs, np.zeros(count, np.float32), np.zeros(count, bool), infos


class ModelOpponent:
    """An Opponent that draws its moves. `crowd` gives the teachers that the other seats have at that time."""

    def __init__(self, model: Any, crowd: Callable[[], Crowd]) -> None:
        self._model, self._crowd = model, crowd
        self._takes_masks = "action_masks" in inspect.signature(model.predict).parameters
        self._copies: dict[tuple[Any, VecEnvWrapper], _OwnCopy] = {}

    def __call__(self, turns: Sequence[Turn]) -> list[Any]:
        wrappers, crowd = self._wrappers(), self._crowd()
        crowd.remembers = has_memory(self._model.policy)

        def choose(obs: Any, masks: Any) -> Any:
            more = {"action_masks": masks} if self._takes_masks else {}
            actions = predict(
                self._model, obs, masks, lambda raw: self._seen(wrappers, turns, raw), False, **more
            )
            for wrapper in wrappers:
                if not isinstance(wrapper, VecNormalize | VecTransposeImage):
                    pairs = zip(turns, actions, strict=True)
                    actions = np.array(
                        [self._copy(turn, wrapper).passed_on(action) for turn, action in pairs]
                    )
            return actions

        return crowd.as_opponent(choose, turns)

    def _wrappers(self) -> list[VecEnvWrapper]:
        """From the outside in."""
        wrappers, venv = [], self._model.get_env()
        while isinstance(venv, VecEnvWrapper):
            if type(venv) not in WATCHERS:
                wrappers.append(venv)
            venv = venv.venv
        return wrappers

    def _seen(self, wrappers: Sequence[VecEnvWrapper], turns: Sequence[Turn], obs: Any) -> Any:
        for wrapper in reversed(wrappers):
            if isinstance(wrapper, VecNormalize):
                obs = wrapper.normalize_obs(obs)
            elif isinstance(wrapper, VecTransposeImage):
                obs = wrapper.transpose_observations(obs)
            else:
                obs = stack(
                    [self._copy(turn, wrapper).seen(row(obs, at), turn) for at, turn in enumerate(turns)]
                )
        return obs

    def _copy(self, turn: Turn, wrapper: VecEnvWrapper) -> _OwnCopy:
        if (turn.env, wrapper) not in self._copies:
            self._copies[turn.env, wrapper] = _OwnCopy(wrapper, self._model)
        return self._copies[turn.env, wrapper]
