"""What both walkers show the outside: their arguments, actions, time limits and metadata."""

from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from walker_env.drawing import JOINTS, stick_figure
from walker_env.engine import original

Observation: TypeAlias = NDArray[np.float32]
Info: TypeAlias = dict[str, Any]
Step: TypeAlias = tuple[Observation, float, bool, bool, Info]
Steps: TypeAlias = tuple[Observation, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], list[Info]]

RENDER_MODES = ("human", "rgb_array")
TIME_LIMIT = 1600  # physics steps, as in BipedalWalker-v3
OBSTACLE_TIME_LIMIT = 2000  # as in Hardcore

GAITS = 3  # the selector's choices
BINS = 21  # odd, so that one command is 0
COMMANDS = ((np.arange(BINS) - 10) / 10).astype(np.float32)  # the motor command of each bin

_GAIT_VALUES = frozenset(range(GAITS))
_BIN_VALUES = frozenset(range(BINS))


def action_space() -> spaces.MultiDiscrete:
    """The gait selector, then one bin for each joint."""
    return spaces.MultiDiscrete([GAITS] + [BINS] * len(JOINTS))


def underlying_actions() -> list[NDArray[np.float32] | None]:
    """For each action dimension, the motor command of each bin; None for the selector."""
    return [None, *(COMMANDS.copy() for _ in JOINTS)]


def joint_bins(action: Any) -> list[int]:
    """The four joints' bins of an action, or a ValueError that says what is wrong with it."""
    values: list[int] = action.tolist() if isinstance(action, np.ndarray) else action
    try:
        gait, *bins = values
        if len(bins) == 4 and gait in _GAIT_VALUES and _BIN_VALUES.issuperset(bins):
            return bins
    except (TypeError, ValueError):
        pass
    raise ValueError(
        f"action: expected 5 whole numbers, a gait from 0 to {GAITS - 1} and then bins from 0 to {BINS - 1} "
        f"for {', '.join(JOINTS)}; got {values!r}. A motor command c is bin round(10 * c) + 10"
    )


def check_arguments(frame_skip: object, hardcore: object, render_mode: object) -> None:
    """Raise a ValueError that names the first bad argument of a walker."""
    if isinstance(frame_skip, bool) or not isinstance(frame_skip, Integral) or int(frame_skip) < 1:
        raise ValueError(
            f"frame_skip: expected a whole number of physics steps, 1 or more; got {frame_skip!r}"
        )
    if hardcore not in (True, False):
        raise ValueError(f"hardcore: expected True or False; got {hardcore!r}")
    if render_mode is not None and render_mode not in RENDER_MODES:
        raise ValueError(f"render_mode: expected 'human', 'rgb_array' or None; got {render_mode!r}")


def describe(frame_skip: int = 2) -> dict[str, Any]:
    """A walker's `metadata`."""
    return {
        "render_modes": list(RENDER_MODES),
        "render_fps": original.FPS / frame_skip,
        "has_time_limit": True,
        "episode_metrics": {"falls": "sum", "lead_swaps": "mean"},
        "early_fall_cost": 6.0,
        "contacts": ["left_contact", "right_contact"],
        "figure": stick_figure(),
        "stock_env": "maskteach/StockWalker-v0",
    }
