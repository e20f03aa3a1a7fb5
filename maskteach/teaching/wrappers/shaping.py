"""Keeping a lesson's part of the reward where HER works rewards out anew."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from maskteach.errors import MaskError
from maskteach.teaching.batch import TeacherBatch
from maskteach.teaching.rewards import shaping
from maskteach.teaching.types import declared

RELABEL = "compute_reward"


def relabel(
    batch: TeacherBatch, own: Callable[..., Any], achieved_goal: Any, desired_goal: Any, info: Any
) -> Any:
    """The env's `compute_reward`, with the bonus and the cost that each step's info records."""
    if batch.options.scales_rewards or declared(batch.lesson).reward is not None:
        raise MaskError(
            "HER works rewards out anew by the env; leave out the lesson's `reward`, and reward_scale"
        )
    rewards = own(achieved_goal, desired_goal, info)
    if info is None or isinstance(info, Mapping):
        return rewards + shaping(dict(info or {}))
    if not any(info) and any(teacher.has_shaped for teacher in batch.teachers):
        warnings.warn(
            "HER's relabelled steps lose the lesson's costs and bonuses, which are in each info; "
            "pass replay_buffer_kwargs=dict(copy_info_dict=True)",
            stacklevel=2,
        )
    added = np.array([shaping(each) for each in info], np.float32)
    return rewards + added.reshape(np.shape(rewards)) if added.any() else rewards
