"""How an env is wired to its model, found by playing: where its actions go, and what its observation holds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from maskteach.masks.layout import Array
from maskteach.masks.survey import Env

STEPS = 30


@dataclass(frozen=True)
class Wiring:
    ends: Array | None
    """Each control at the lowest and at the highest action. None unless each follows its own action alone."""
    positions: dict[int, str]
    """For each entry of `qpos` that the observation gives, an expression that reads it."""
    speeds: dict[int, str]
    """The same for `qvel`."""
    step_seconds: float


def find_wiring(env: Env, simulation: Callable[[], Any]) -> Wiring:
    space, rng, rows = env.action_space, np.random.default_rng(0), []
    assert isinstance(space, spaces.Box)
    for step in range(STEPS):
        if step % 3 == 0:
            env.reset(seed=step)
        began = simulation().time
        shares = rng.uniform(0.4, 0.6, space.shape)  # gentle, so that no speed is clipped
        obs, _, terminated, truncated, _ = env.step(
            (space.low + shares * (space.high - space.low)).astype(space.dtype)
        )
        data, is_flat = simulation(), len(env.observation_space.shape or ()) == 1
        rows.append(
            [
                np.array(each, float)
                for each in (shares, data.ctrl, data.qpos, data.qvel, obs if is_flat else [])
            ]
        )
        seconds = round(data.time - began, 9) or data.model.opt.timestep
        if terminated or truncated:
            env.reset(seed=step)
    shares, controls, qpos, qvel, seen = map(np.array, zip(*rows, strict=True))
    return Wiring(_ends(shares, controls), _readers(qpos, seen), _readers(qvel, seen), seconds)


def _ends(shares: Array, controls: Array) -> Array | None:
    if shares.shape != controls.shape:
        return None
    slopes, starts = np.array([np.polyfit(*pair, 1) for pair in zip(shares.T, controls.T, strict=True)]).T
    misses = np.abs(starts + slopes * shares - controls).max(0)
    return np.stack([starts, starts + slopes], 1) if (misses < 1e-3 * np.abs(slopes)).all() else None


def _readers(values: Array, seen: Array) -> dict[int, str]:
    def entry(column: Array) -> int | None:
        # An env may clip the largest speeds.
        matches = np.flatnonzero(np.isclose(seen, column[:, None], rtol=1e-5, atol=1e-7).mean(0) > 0.6)
        return int(matches[0]) if len(matches) and np.ptp(column) > 1e-6 else None

    found = {}
    for index, column in enumerate(values.T):
        if (plain := entry(column)) is not None:
            found[index] = f"obs[{plain}]"
        elif None not in (parts := (entry(np.sin(column)), entry(np.cos(column)))):
            found[index] = f"atan2(obs[{parts[0]}], obs[{parts[1]}])"
    return found
