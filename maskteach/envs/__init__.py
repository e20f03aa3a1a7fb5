"""Wrappers for any env."""

from maskteach.envs.actions import ActionDtype, ActionRepeat, AddSelector, BinActions
from maskteach.envs.pixels import pixel_frames
from maskteach.envs.tasks import TaskFamily

__all__ = ["ActionDtype", "ActionRepeat", "AddSelector", "BinActions", "TaskFamily", "pixel_frames"]
