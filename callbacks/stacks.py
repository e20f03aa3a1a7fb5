"""Holding an evaluation's env against the envs of training: what can be made alike is, and the rest is named."""

import warnings
from collections import Counter

import gymnasium as gym
from stable_baselines3.common.vec_env import VecEnv

from maskteach.envs.statistics import pooled, read_statistics, write_statistics
from maskteach.envs.vec_stack import in_env
from maskteach.errors import MaskError
from maskteach.masks.limits import OF_BOUNDS
from maskteach.masks.survey import BYSTANDERS, Env, has_method, layers
from maskteach.teaching import Teachers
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


def wrapper_names(env: Env) -> list[tuple[str, bool]]:
    """Of the wrappers that may have a say in observations, masks or actions; each with whether it surely has."""
    return [
        (
            type(layer).__name__,
            has_method(layer) or isinstance(layer, gym.ObservationWrapper | gym.ActionWrapper),
        )
        for layer in list(layers(env))[:-1]
        if type(layer).__name__ not in _UNSEEN
        and not isinstance(layer, gym.RewardWrapper)
        and (has_method(layer) or type(layer).step is not gym.Wrapper.step)
    ]


def limit_sources(batch: Teachers) -> set[str]:
    return {*batch.mask_sources(), *([OF_BOUNDS] if batch.units else [])}


def compare_wrappers(training: VecEnv, evaluated: list[tuple[str, bool]], who: str) -> None:
    """`evaluated` is what `wrapper_names` gives for the evaluation's env."""
    ours, theirs = Counter(in_env(training, 0, wrapper_names) or ()), Counter(evaluated)
    lacking, added = ours - theirs, theirs - ours
    differences = [f"lacks {name}" for name, _ in lacking] + [f"adds {name}" for name, _ in added]
    message = (
        f"beside the envs of training, that of {who} {' and '.join(differences)}, so the policy may see "
        "other things there; make both with one function"
    )
    if any(has_a_say for _, has_a_say in lacking + added):
        raise MaskError(message)
    if differences:  # such a wrapper may only keep records or shape rewards
        warnings.warn(message, stacklevel=2)


def compare_limits(training: VecEnv, evaluated: set[str], who: str) -> None:
    """`evaluated` is what `limit_sources` gives for the evaluation's env, once that has been reset."""
    ours: set[str] = training.env_method(CALL, limit_sources, indices=0)[0]
    if ours != evaluated:
        message = (
            f"the envs of training are masked by {', '.join(sorted(ours)) or 'nothing of their own'}, but that of "
            f"{who} by {', '.join(sorted(evaluated)) or 'nothing of its own'}; give it the same masks and bounds"
        )
        if len(evaluated) < len(ours) or OF_BOUNDS in ours - evaluated:
            raise MaskError(message)
        warnings.warn(message, stacklevel=2)  # the same mask may come by another way


def share_statistics(training: VecEnv, env: Env) -> None:
    """Gives an env's wrappers, frozen, the statistics that those of training have gathered."""
    if read_statistics(env):
        each = [in_env(training, index, read_statistics) or {} for index in range(training.num_envs)]
        write_statistics(pooled(each), env)
