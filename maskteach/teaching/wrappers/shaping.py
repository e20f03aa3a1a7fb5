"""Keeping a lesson's part of the reward where HER works rewards out anew."""

import traceback
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from maskteach.errors import MaskError
from maskteach.teaching.rewards import shaping
from maskteach.teaching.teachers import Teachers
from maskteach.teaching.types import declared

RELABEL = "compute_reward"


def keep_infos(replay: Any) -> None:
    """Has a HerReplayBuffer keep each step's info, which records the costs. By default it drops them."""
    if hasattr(replay, "copy_info_dict"):
        replay.copy_info_dict = True


def keep_costs(obs: Any) -> None:
    """Call at a step whose reward the lesson has changed, before the learner stores it."""
    if isinstance(obs, dict) and "desired_goal" in obs:
        keep_infos(_calling_replay())


def _calling_replay() -> Any:
    """The replay that is being filled or drawn from, if any. SB3 tells an env nothing of it, so only the stack shows it."""
    for frame, _ in traceback.walk_stack(None):
        if frame.f_code.co_name in ("collect_rollouts", "sample"):
            caller = frame.f_locals.get("self")
            return getattr(caller, "replay_buffer", caller)
    return None


def relabel(
    batch: Teachers, own: Callable[..., Any], achieved_goal: Any, desired_goal: Any, info: Any
) -> Any:
    """The env's `compute_reward`, with the bonus and the cost that each step's info records."""
    if batch.options.scales_rewards or declared(batch.lesson).states_reward:
        raise MaskError(
            "HER works rewards out anew by the env; leave out the lesson's `reward`, and reward_scale"
        )
    rewards = own(achieved_goal, desired_goal, info)
    if info is None or isinstance(info, Mapping):
        return rewards + shaping(dict(info or {}))
    has_lost = not any(info) and batch.shapes_rewards
    if has_lost and not getattr(_calling_replay(), "copy_info_dict", False):
        raise MaskError(
            "HER's relabelled steps would lose the lesson's costs and bonuses, which are in each info; "
            "pass ActionMaskCallback() to learn(), or replay_buffer_kwargs=dict(copy_info_dict=True)"
        )
    added = np.array([shaping(each) for each in info], np.float32)
    return rewards + added.reshape(np.shape(rewards)) if added.any() else rewards
