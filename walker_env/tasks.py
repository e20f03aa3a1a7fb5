"""Tasks: variations of the ground and of the walker, written as plain dicts."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

import numpy as np

OBSTACLES = ("stump", "stairs", "pit")  # in the order in which Gymnasium numbers them

_LIMITS = {
    "roughness": (0.0, 5.0),
    "slope": (-30.0, 30.0),
    "friction": (0.0, 5.0),
    "motor_strength": (0.0, 5.0),
    "push": (0.0, 10.0),
    "obstacle_size": (0.0, 1.0),
    "start": (0.0, 80.0),
}
_SAMPLED = {
    "roughness": (0.0, 2.0),
    "slope": (-5.0, 5.0),
    "friction": (0.5, 1.5),
    "motor_strength": (0.8, 1.2),
    "push": (0.0, 1.0),
}


@dataclass(frozen=True)
class Task:
    """A checked task. The defaults are Gymnasium's walker."""

    roughness: float = 1.0  # times the height of the ground's bumps
    slope: float = 0.0  # degrees, uphill positive
    friction: float = 1.0  # times the coefficient of friction between walker and ground
    motor_strength: float = 1.0  # times the torque of every command
    push: float = 0.0  # m/s that the hardest shove adds to the hull's speed
    obstacles: tuple[str, ...] = ()
    obstacle_size: float = 1.0  # times the height of Hardcore's obstacles
    start: float = 0.0  # metres along the course, which leaves room to walk backwards


def read_task(task: object, hardcore: bool) -> Task:
    """Check a user's task. On a hardcore env, a task that does not list obstacles has them all.

    Every fault is a ValueError, wrong types too, since tasks come from config files.
    """
    if task is None:
        task = {}
    if not isinstance(task, Mapping):
        raise ValueError(f"task: expected a dict such as {{'slope': 3}}; got {task!r}")
    settings: dict[str, Any] = {"obstacles": OBSTACLES if hardcore else ()}
    for key, value in task.items():
        if key == "obstacles":
            settings[key] = _read_obstacles(value)
        elif key in _LIMITS:
            settings[key] = _read_number(key, value)
        else:
            keys = [*_LIMITS, "obstacles"]
            hint = "".join(f"; did you mean {match!r}?" for match in get_close_matches(str(key), keys, 1))
            raise ValueError(f"task: unknown key {key!r} (the keys are {', '.join(keys)}){hint}")
    return Task(**settings)


def draw_tasks(rng: np.random.Generator, n: int, hardcore: bool) -> list[dict[str, Any]]:
    """`n` random tasks of moderate difficulty. They have obstacles only on a hardcore env."""
    if isinstance(n, bool) or not isinstance(n, Integral) or n < 0:
        raise ValueError(f"sample_tasks: expected a whole number of tasks, 0 or more; got {n!r}")
    return [_draw_task(rng, hardcore) for _ in range(n)]


def draw_shoves(rng: np.random.Generator, push: float, steps: int) -> dict[int, float]:
    """Changes to the hull's forward speed in m/s, by physics step: one every 1 to 3 seconds."""
    if not push:
        return {}
    times = np.cumsum(rng.integers(50, 151, size=steps // 50))
    return dict(zip(times.tolist(), rng.uniform(-push, push, len(times)).tolist(), strict=True))


def _draw_task(rng: np.random.Generator, hardcore: bool) -> dict[str, Any]:
    task: dict[str, Any] = {key: round(rng.uniform(low, high), 2) for key, (low, high) in _SAMPLED.items()}
    if hardcore:
        chosen = rng.permutation(len(OBSTACLES))[: rng.integers(len(OBSTACLES)) + 1]
        task["obstacles"] = [OBSTACLES[i] for i in sorted(chosen)]
        task["obstacle_size"] = round(rng.uniform(0.2, 1.0), 2)
    return task


def _read_number(key: str, value: object) -> float:
    low, high = _LIMITS[key]
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise ValueError(f"task: {key}: expected a number from {low:g} to {high:g}; got {value!r}")
    return float(value)


def _read_obstacles(value: object) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or any(kind not in OBSTACLES for kind in value):
        raise ValueError(
            f"task: obstacles: expected a list drawn from {', '.join(OBSTACLES)}, "
            f"such as ['stump']; got {value!r}"
        )
    return tuple(kind for kind in OBSTACLES if kind in value)
