"""All that maskteach needs of Stable-Baselines3's private parts. tests/test_sb3_private.py pins each.

Methods that SB3 means a subclass to override, such as a callback's `_on_step`, are not among these.
"""

from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices
from torch import Tensor


def last_observation(model: BaseAlgorithm) -> Any:
    """What the model will act on next. After an early stop it is one step old."""
    return model._last_obs


def move_on(model: BaseAlgorithm, obs: Any, dones: Any) -> Any:
    """Takes in a step's result, as `collect_rollouts` does. It gives which envs had begun an episode before the step."""
    starts = model._last_episode_starts
    model._last_obs, model._last_episode_starts = obs, dones
    return starts


def restart_episodes(model: BaseAlgorithm) -> None:
    """Resets the model's envs in the middle of `learn()`."""
    assert model.env is not None
    model._last_obs = model.env.reset()  # type: ignore[assignment]
    model._last_episode_starts = np.ones(model.env.num_envs, dtype=bool)
    if (normalizer := model.get_vec_normalize_env()) is not None:
        model._last_original_obs = normalizer.get_original_obs()


def prepare_rollouts(model: BaseAlgorithm) -> BaseCallback:
    """Does what `learn()` does before its first rollout, and gives a callback for `collect_rollouts`."""
    return model._setup_learn(2**62)[1]


def act(policy: Any, obs: PyTorchObs, masks: Any, deterministic: bool) -> Tensor:
    """`predict` without its switch of modes and its reshaping, which cost more than a small network."""
    actions: Tensor = policy._predict(obs, deterministic, masks)
    return actions


def with_plain_width(extractor: BaseFeaturesExtractor) -> BaseFeaturesExtractor:
    """SB3 gives the width of a MultiDiscrete as a numpy integer, which torch's LSTM refuses."""
    extractor._features_dim = int(extractor.features_dim)
    return extractor


def env_indices(venv: VecEnv, indices: VecEnvIndices) -> list[int]:
    return list(venv._get_indices(indices))


def take_seeds(venv: VecEnv) -> list[int | None]:
    """The seeds that `seed()` left for the next reset, which are then forgotten."""
    seeds = list(venv._seeds)
    venv._reset_seeds()
    return seeds
