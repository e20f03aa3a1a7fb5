"""Which lesson a model was trained under, and which gave the latest masks in this process."""

import multiprocessing
import warnings
from collections.abc import Callable
from typing import Any

MARK = "trained_under"
"""An attribute of a model's action space, since SB3 saves that and hands it to the policy that it loads."""

latest: Callable[[], list[str]] = list
"""Gives the marks of the lesson whose teachers were asked last; empty if there is none."""


def remind(action_space: Any) -> None:
    """Warns if a policy is about to act on masks that its lesson did not give."""
    # A teacher in another process cannot be seen from here.
    if (
        (mark := getattr(action_space, MARK, ""))
        and mark not in latest()
        and not multiprocessing.active_children()
    ):
        warn_of(mark, "these masks do not come from it")


def warn_of(mark: str, now: str) -> None:
    warnings.warn(
        f"this model was trained under the masks of {mark}, but {now}; "
        "give that to ActionMaskCallback, or to maskteach.teach(env, lesson)",
        stacklevel=3,
    )
