"""Marking a model with its lesson, so that using it without that lesson does not pass in silence."""

from copy import copy
from typing import Any

from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableDictRolloutBuffer, MaskableRolloutBuffer
from stable_baselines3.common.base_class import BaseAlgorithm

from maskteach.masks import provenance
from maskteach.policy.buffers import REMINDING
from maskteach.teaching import Teaching, mark_of, marks_of


def check_mark(model: BaseAlgorithm, lesson: Teaching) -> None:
    now = f"now has {mark_of(lesson) or 'no lesson'} (call set_lesson() if that is meant)"
    provenance.check(getattr(model.action_space, provenance.MARK, ""), marks_of(lesson), now)


def forget_lesson(model: BaseAlgorithm) -> None:
    """Lets a model that was trained with `ActionMaskCallback` act and train without its lesson, and so break its rules.

    Args:
        model: The model, which no longer asks where its masks come from.
    """
    mark(model, None)


def mark(model: BaseAlgorithm, lesson: Teaching) -> None:
    """From now on, and in what `save` writes. The model's own teachers are there, so it needs no reminder."""
    model.action_space = model.policy.action_space = space = copy(model.action_space)
    setattr(space, provenance.MARK, mark_of(lesson))
    if hasattr(model.policy, "must_remind"):
        vars(model.policy)["must_remind"] = False
    elif reminder := vars(model.policy).pop("_reminder", None):
        reminder.handle.remove()
    if isinstance(model, MaskablePPO) and not hasattr(model.policy, "must_remind"):
        vars(model.rollout_buffer)["must_remind"] = False
        if lesson is not None and model.rollout_buffer_class in (
            MaskableRolloutBuffer,
            MaskableDictRolloutBuffer,
        ):
            model.rollout_buffer_class = REMINDING


def remind_later(model: BaseAlgorithm) -> None:
    """Its teachers have left. The next time that it acts, it looks whether others have given its masks."""
    provenance.latest = list
    if hasattr(model.policy, "must_remind"):
        vars(model.policy)["must_remind"] = True
    elif getattr(model.action_space, provenance.MARK, "") and hasattr(model.policy, "action_net"):
        vars(model.policy)["_reminder"] = _Reminder(model.policy)


class _Reminder:
    def __init__(self, policy: Any) -> None:
        self.space = policy.action_space
        self.handle = policy.action_net.register_forward_pre_hook(self)

    def __call__(self, *_: Any) -> None:
        provenance.remind(self.space)
        self.handle.remove()
