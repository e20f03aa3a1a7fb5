"""Which lesson a model was trained under, and which gave the latest masks in this process."""

import multiprocessing
import warnings
from collections.abc import Callable
from typing import Any

from maskteach.errors import MaskError

MARK = "trained_under"
"""An attribute of a model's action space, since SB3 saves that and hands it to the policy that it loads."""

latest: Callable[[], list[str]] = list
"""Gives the marks of the lesson whose teachers were asked last; empty if there is none."""


def remind(action_space: Any) -> None:
    """Stops a policy that is about to act on masks which no lesson gave."""
    # A teacher in another process cannot be seen from here.
    if not multiprocessing.active_children():
        check(getattr(action_space, MARK, ""), latest(), "these masks do not come from it")


def check(mark: str, marks: list[str], now: str) -> None:
    """Another lesson was asked for by name, so that gets a warning. With none, rules would be broken."""
    if not mark or mark in marks:
        return
    message = (
        f"this model was trained under the masks of {mark}, but {now}; give that to ActionMaskCallback, or to "
        "maskteach.teach(env, lesson). If this is meant, call maskteach.callbacks.forget_lesson(model)"
    )
    if not any(marks):
        raise MaskError(message)
    warnings.warn(message, stacklevel=3)
