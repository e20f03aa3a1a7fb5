"""Wrappers for any env."""

from maskteach.bodies.body import Body
from maskteach.envs.actions import ActionDtype, ActionRepeat, AddSelector, BinActions
from maskteach.envs.masks import MaskFrom
from maskteach.envs.observations import flat_observations, pixel_frames
from maskteach.envs.tasks import TaskFamily

__all__ = [
    "ActionDtype",
    "ActionRepeat",
    "AddSelector",
    "BinActions",
    "Body",
    "MaskFrom",
    "TaskFamily",
    "flat_observations",
    "pixel_frames",
]
