"""What the learners with masks have in common."""

from typing import Any

from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, CallbackList

from maskteach.callbacks.masking import ActionMaskCallback
from maskteach.envs.vec_stack import has_attr
from maskteach.teaching.wrappers.vec_env import CALL


def with_teachers(model: BaseAlgorithm, callback: BaseCallback) -> BaseCallback:
    """Adds a callback for the env's own mask, unless the env is taught or a callback has taught it."""
    assert model.env is not None
    if has_attr(model.env, CALL):
        return callback
    masking = ActionMaskCallback()
    masking.init_callback(model)
    both = CallbackList([callback, masking])
    both.model = model
    return both


def current_masks(model: BaseAlgorithm) -> Any:
    assert model.env is not None
    return get_action_masks(model.env)
