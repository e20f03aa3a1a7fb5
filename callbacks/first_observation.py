"""The raw observation that a model's envs began with, from beneath its VecEnv wrappers."""

from copy import deepcopy
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecCheckNan,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
    VecTransposeImage,
)

from maskteach.envs.vec_stack import innermost, vec_layers
from maskteach.sb3_private import last_observation


def raw_observation(model: BaseAlgorithm) -> Any:
    """What the envs gave when `learn()` reset them, if that can be known. Another reset would lose their options."""
    assert model.env is not None
    obs: Any = last_observation(model)
    if isinstance(base := innermost(model.env), DummyVecEnv):
        parts: dict[Any, Any] = dict(base.buf_obs)
        return deepcopy(parts.get(None, parts))
    for venv in list(vec_layers(model.env))[:-1]:
        if isinstance(venv, VecNormalize):
            obs = venv.get_original_obs()
        elif isinstance(venv, VecFrameStack):
            obs = _newest_frame(venv.stacked_obs, obs, venv.venv.observation_space)
        elif isinstance(venv, VecTransposeImage):
            obs = _channels_last(obs, venv.venv.observation_space, venv.observation_space)
        elif not isinstance(venv, VecMonitor | VecCheckNan):
            return None
    return obs


def _newest_frame(stacker: Any, obs: Any, space: Any) -> Any:
    if isinstance(obs, dict):
        return {
            key: _newest_frame(stacker.sub_stacked_observations[key], obs[key], space[key]) for key in obs
        }
    return obs[:, -space.shape[0] :] if stacker.channels_first else obs[..., -space.shape[-1] :]


def _channels_last(obs: Any, inner: Any, outer: Any) -> Any:
    if isinstance(obs, dict):
        return {key: _channels_last(obs[key], inner[key], outer[key]) for key in obs}
    return obs if inner == outer else obs.transpose(0, 2, 3, 1)
