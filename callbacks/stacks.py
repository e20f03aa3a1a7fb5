"""Holding an evaluation's env against the envs of training: what can be made alike is, and the rest is named."""

import warnings
from collections import Counter
from itertools import pairwise
from typing import Any

import gymnasium as gym
from stable_baselines3.common.vec_env import (
    VecCheckNan,
    VecEnv,
    VecMonitor,
    VecNormalize,
    VecTransposeImage,
    VecVideoRecorder,
)

from maskteach.envs.statistics import pooled, read_statistics, write_statistics
from maskteach.errors import MaskError
from maskteach.masks.limits import OF_BOUNDS
from maskteach.masks.survey import BYSTANDERS, Env, has_method, layers
from maskteach.teaching.batch import TeacherBatch
from maskteach.teaching.wrappers.stack import in_env, vec_layers
from maskteach.teaching.wrappers.vec_env import CALL

_UNSEEN = BYSTANDERS | {
    "Autoreset",
    "HumanRendering",
    "NormalizeReward",
    "RecordVideo",
    "RenderCollection",
    "TaughtEnv",
}
"""A policy cannot tell whether these are there."""
_FOLLOWED = VecNormalize | VecTransposeImage | VecMonitor | VecCheckNan | VecVideoRecorder


def wrapper_names(env: Env) -> list[str]:
    """Of the wrappers that may have a say in observations, masks or actions."""
    return [
        type(layer).__name__
        for layer in list(layers(env))[:-1]
        if type(layer).__name__ not in _UNSEEN
        and not isinstance(layer, gym.RewardWrapper)
        and (has_method(layer) or type(layer).step is not gym.Wrapper.step)
    ]


def limit_sources(batch: TeacherBatch) -> set[str]:
    return {*batch.mask_sources(), *([OF_BOUNDS] if batch.teachers[0].has_bounds else [])}


def compare_wrappers(training: VecEnv, evaluated: list[str], who: str) -> None:
    """`evaluated` is what `wrapper_names` gives for the evaluation's env."""
    ours, theirs = Counter(in_env(training, 0, wrapper_names) or ()), Counter(evaluated)
    differences = [f"lacks {name}" for name in ours - theirs] + [f"adds {name}" for name in theirs - ours]
    if differences:
        warnings.warn(
            f"beside the envs of training, that of {who} {' and '.join(differences)}, so the policy may see "
            "other things there; make both with one function",
            stacklevel=2,
        )


def compare_limits(training: VecEnv, evaluated: set[str], who: str) -> None:
    """`evaluated` is what `limit_sources` gives for the evaluation's env, once that has been reset."""
    ours: set[str] = training.env_method(CALL, limit_sources, indices=0)[0]
    if ours != evaluated:
        message = (
            f"the envs of training are masked by {', '.join(sorted(ours)) or 'nothing of their own'}, but that of "
            f"{who} by {', '.join(sorted(evaluated)) or 'nothing of its own'}; give it the same masks and bounds"
        )
        if not evaluated:
            raise MaskError(message)
        warnings.warn(message, stacklevel=2)


def check_vec_wrappers(training: VecEnv, who: str) -> None:
    """Objects to those that `as_in_training` leaves out."""
    stack = list(vec_layers(training))
    for outer, inner in pairwise(stack):
        if isinstance(outer, _FOLLOWED):
            continue
        name = type(outer).__name__
        if outer.observation_space != inner.observation_space:
            raise MaskError(f"cannot evaluate through {name}; use Gymnasium's wrapper instead")
        warnings.warn(
            f"{who} plays without {name}; if that changes observations or actions, the scores are not those of "
            "the policy as it trains. Use a Gymnasium wrapper on each env instead",
            stacklevel=2,
        )


def as_in_training(training: VecEnv, obs: Any) -> Any:
    """A batch of observations, as the VecEnv wrappers of training would pass it on."""
    for layer in reversed(list(vec_layers(training))):
        if isinstance(layer, VecNormalize):
            obs = layer.normalize_obs(obs)
        elif isinstance(layer, VecTransposeImage):
            obs = layer.transpose_observations(obs)
    return obs


def share_statistics(training: VecEnv, env: Env) -> None:
    """Gives an env's wrappers, frozen, the statistics that those of training have gathered."""
    if read_statistics(env):
        each = [in_env(training, index, read_statistics) or {} for index in range(training.num_envs)]
        write_statistics(pooled(each), env)
