"""Finding a body's joints by moving them: which observations are each action's angle and speed.

A MuJoCo model says so itself. On other simulators, a speed is an observation whose integral is another, the angle. Each command is matched with the speed that it changes most.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations, count

import numpy as np
from gymnasium import spaces
from scipy.optimize import linear_sum_assignment

from maskteach.bodies.simulation import find_simulation
from maskteach.bodies.wiring import find_wiring
from maskteach.masks.actions import ActionCodec
from maskteach.masks.forms import BOUNDS
from maskteach.masks.layout import Array
from maskteach.masks.own import OwnMask
from maskteach.masks.survey import Env
from maskteach.teaching import PULL, Options, Purpose, Teachers

DECISIONS = 1500  # of random commands, enough to tell their effects from noise
HOLD = 60  # decisions for a pushed joint to come to rest
MOST_VALUES = 400  # a larger observation has too many pairs to try
LEAST_FIT = 0.7  # the correlation of an angle's change with its speed
LEAST_EVIDENCE = 6.0  # the t value of a command's effect on that speed
STIFFEST = 4.0
"""In commands per radian. A stiffer spring would jump between its bins."""


@dataclass(frozen=True)
class FoundJoint:
    name: str
    """The simulator's name for it, if there is any."""
    angle: str
    speed: str
    """Like `angle`, an expression in degrees."""
    sign: int
    limits: tuple[int, int]
    gain: float
    damping: float
    targets: tuple[float, float] | None = None
    """For a position servo, the angles that its lowest and highest command ask for. It needs no gain."""


def find_joints(env: Env) -> dict[int, FoundJoint]:
    """The joint of each action dimension that drives one. It takes angles to be in radians."""
    space = env.observation_space
    if not (isinstance(space, spaces.Box) and len(space.shape) == 1 and space.shape[0] <= MOST_VALUES):
        return {}
    body = _Body(env)
    if not body.dimensions:
        return {}
    if (known := _from_model(env)) is not None:
        return known
    before, commands, after = body.wiggle()
    readings = list(_readings(before))
    turns = np.array([read(after) - read(before) for _, read in readings]).T
    turns[:, space.shape[0] :] = (turns[:, space.shape[0] :] + math.pi) % math.tau - math.pi
    pairs = list(_pairs(turns, before, after))
    if not pairs:
        return {}
    angles, speeds, periods = map(np.array, zip(*pairs, strict=True))
    effects, evidence = _effects(before, commands, after, speeds)
    strength = np.log(np.abs(effects * periods) + 1e-12) - 100 * (evidence < LEAST_EVIDENCE)
    matched = [
        (row, at)
        for row, at in zip(*linear_sum_assignment(-strength), strict=True)
        if evidence[row, at] >= LEAST_EVIDENCE
    ]
    found = {}
    for row, at in matched:
        dimension, (text, read), period = body.dimensions[row], readings[angles[at]], abs(periods[at])
        limits = (-math.pi, math.pi) if angles[at] >= space.shape[0] else body.reach(row, read)
        # All the joints may push on this one at once.
        push = sum(abs(effects[other, at]) for other, _ in matched if evidence[other, at] >= LEAST_EVIDENCE)
        stiffness = min(0.25 / (push * period), STIFFEST)
        damping = min(1.6 * math.sqrt(stiffness * period / push), 0.6 / push)
        low, high = (round(math.degrees(end)) for end in limits)
        found[dimension] = FoundJoint(
            "",
            f"degrees({text})",
            f"degrees({'-' * bool(periods[at] < 0)}obs[{speeds[at]}])",
            1 if effects[row, at] * periods[at] > 0 else -1,
            (low, max(high, low + 1)),
            float(f"{stiffness / PULL:.2g}"),
            float(f"{damping:.2g}"),
        )
    return found


def _from_model(env: Env) -> dict[int, FoundJoint] | None:
    """The hinges whose angles are observed. None unless the env's actions are a MuJoCo model's controls."""
    if not isinstance(env.action_space, spaces.Box) or (simulation := find_simulation(env)) is None:
        return None
    if (wiring := find_wiring(env, simulation)).ends is None:
        return None
    from maskteach.bodies.anatomy import Anatomy  # these import MuJoCo, which is an extra
    from maskteach.bodies.springs import response

    model, found = simulation().model, {}
    anatomy = Anatomy(model)
    for index, (name, control) in enumerate(zip(anatomy.names, anatomy.controls, strict=True)):
        if control.is_angle and control.kind != "actuator":
            angle = wiring.positions.get(model.jnt_qposadr[control.joint])
            speed = wiring.speeds.get(model.jnt_dofadr[control.joint])
            low, high = (round(math.degrees(end)) for end in control.limits or (-math.pi, math.pi))
            how = response(model, control, wiring.ends[index], wiring.step_seconds)
            if angle:
                found[index] = FoundJoint(
                    name,
                    f"degrees({angle})",
                    f"degrees({speed})" if speed else "",
                    how.sign,
                    (low, high),
                    float(f"{how.stiffness / PULL:.2g}"),
                    float(f"{how.damping:.2g}") if speed else 0.0,
                    how.targets,
                )
    return found


def _has_limits(env: Env, codec: ActionCodec) -> bool:
    own, (obs, info) = OwnMask(codec, env), env.reset(seed=0)
    own.guesses = 0
    return own.read(obs, info) is not None or BOUNDS in info


class _Body:
    """An env that takes commands from -1 to 1. It has no dimensions if it has a mask, which probing would break."""

    def __init__(self, env: Env) -> None:
        self.env, self._seeds, self._rng = env, count(), np.random.default_rng(0)
        batch = Teachers.of_envs([env], None, Options(), Purpose())
        self.codec, self.dimensions = batch.codec, sorted(batch.setup().ordered)
        if self.dimensions and _has_limits(env, self.codec):
            self.dimensions = []

    def _episode(self, commands: Callable[[], Array], limit: int) -> Iterator[tuple[Array, Array, Array]]:
        """Each decision's observation, its commands as they were binned, and the observation after it."""
        obs = np.array(self.env.reset(seed=next(self._seeds))[0], float)
        halves, choices = (
            (np.array(self.codec.sizes)[self.dimensions] - 1) / 2,
            np.zeros(len(self.codec.sizes), int),
        )
        for _ in range(limit):
            choices[self.dimensions] = np.round((commands() + 1) * halves)
            later, _, terminated, truncated, _ = self.env.step(self.codec.decode_one(choices))
            yield obs, choices[self.dimensions] / halves - 1, (obs := np.array(later, float))
            if terminated or truncated:
                return

    def wiggle(self) -> list[Array]:
        rows: list[tuple[Array, ...]] = []
        while len(rows) < DECISIONS:
            rows += self._episode(lambda: self._rng.uniform(-0.6, 0.6, len(self.dimensions)), 100)
        return [np.nan_to_num(part, posinf=0, neginf=0) for part in map(np.array, zip(*rows, strict=True))]

    def reach(self, row: int, read: Callable[[Array], Array]) -> tuple[float, float]:
        """Where a joint comes to rest when it is pushed each way."""
        ends = []
        for way in (-0.7, 0.7):
            held = way * np.eye(len(self.dimensions))[row]
            lasts = [list(self._episode(held.copy, HOLD))[-1][2] for _ in range(3)]
            ends.append(float(np.median(read(np.array(lasts)))))
        return min(ends), max(ends)


def _readings(obs: Array) -> Iterator[tuple[str, Callable[[Array], Array]]]:
    """What might be an angle, as an expression and as a function: each value, and then each cosine with its sine."""
    for index in range(obs.shape[1]):
        yield f"obs[{index}]", partial(np.take, indices=index, axis=1)
    moving = [index for index in range(obs.shape[1]) if 0 < np.ptp(obs[:, index]) <= 2]
    for cos, sin in combinations(moving, 2):
        if np.allclose(obs[:50, cos] ** 2 + obs[:50, sin] ** 2, 1, atol=1e-4):
            yield f"atan2(obs[{sin}], obs[{cos}])", partial(_direction, sin, cos)


def _direction(sin: int, cos: int, batch: Array) -> Array:
    angles: Array = np.arctan2(batch[:, sin], batch[:, cos])
    return angles


def _standard(columns: Array) -> Array:
    spread = columns.std(0)
    standard: Array = (columns - columns.mean(0)) / np.where(spread > 1e-9, spread, np.inf)
    return standard


def _pairs(turns: Array, before: Array, after: Array) -> Iterator[tuple[int, int, float]]:
    """Each angle's number, that of its speed, and the turn in one decision at a speed of 1."""
    mean = (before + after) / 2
    fits = np.maximum(*(np.abs(_standard(turns).T @ _standard(each)) for each in (mean, after))) / len(turns)
    np.fill_diagonal(fits, 0)
    for angle, speed in zip(*linear_sum_assignment(-(fits**8)), strict=True):
        if fits[angle, speed] > LEAST_FIT:
            yield angle, speed, float(np.polyfit(mean[:, speed], turns[:, angle], 1)[0])


def _effects(before: Array, commands: Array, after: Array, speeds: Array) -> tuple[Array, Array]:
    """What a command of 1 adds to each speed in a decision, and the t value of that."""
    causes = np.column_stack([commands, before[:, speeds], np.ones(len(before))])
    weights = np.linalg.lstsq(causes, after[:, speeds], rcond=None)[0]
    noise = (after[:, speeds] - causes @ weights).std(0) + 1e-9
    effects = weights[: commands.shape[1]]
    evidence = np.abs(effects) * commands.std(0)[:, None] * math.sqrt(len(before)) / noise
    return effects, evidence
