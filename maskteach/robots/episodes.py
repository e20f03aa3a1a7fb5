"""The episodes of many robots: their commands, delays, pushes, noise and falls, as arrays."""

import math
import warnings

import gymnasium as gym
import mujoco
import numpy as np

from maskteach.masks.layout import Array
from maskteach.robots.design import TURNS, Design
from maskteach.robots.preparing import DECISION
from maskteach.robots.simulations import Simulations
from maskteach.robots.starts import LOOSE_JOINTS, Pose, least_height, orientation
from maskteach.robots.tasks import LONGEST_DELAY, Task
from maskteach.robots.wear import cross

PUSH_EVERY = 2.0
"""In seconds, on average."""
START_NOISE = 0.05
"""The most that a joint starts off its stance, in radians."""
Steps = tuple[Array, Array, Array, Array, dict[str, Array]]


class Episodes:
    """A row for each robot. Only pushes and noise take Python's time for each, since each draws from its own seed."""

    def __init__(self, design: Design, count: int, threads: int = 1) -> None:
        self.design, self.simulations = design, Simulations(design, count, threads)
        self.has_lost_robot = False
        """Whether one has gone on in other Episodes."""
        self._generators: dict[int, np.random.Generator] = {}
        self._table = np.zeros(
            count,
            [
                ("has_begun", bool),
                ("decisions_left", int),
                ("delays", int, (len(design.driven),)),  # in physics steps
                ("pushes", float),
                ("noise", float),
                ("rough", float),
                ("stairs", float),
                ("slope", float),
                ("turns", float, (3,)),
            ],
        )
        depth = math.ceil((LONGEST_DELAY + design.delays.max()) / DECISION) + 1
        self._commands = np.zeros((count, depth, len(design.driven)))
        """Those of the latest decisions, the newest first."""

    def take_over(self, row: int, other: "Episodes", other_row: int) -> None:
        """Makes a row go on as one of `other` would."""
        self.simulations.take_over(row, other.simulations, other_row)
        self._table[row], other.has_lost_robot = other._table[other_row], True
        self._commands[row] = other._commands[other_row]
        if other_row in other._generators:
            self._generators[row] = other._generators[other_row]

    def reset(
        self, row: int, task: Task, decisions: int, generator: np.random.Generator, pose: Pose | None
    ) -> Steps:
        """Starts an episode that draws from this generator, standing or in a pose. Gives what `step` does, for that one row."""
        design = self.design
        self.simulations.set_task(row, task)
        qpos = self.simulations.stance(row)
        # In the order of the joints, so that a seed gives the same pose however a file lists its motors.
        most = LOOSE_JOINTS if pose and not pose.step else START_NOISE
        noise = generator.uniform(-most, most, len(design.angles))
        order = np.argsort(design.angles)
        qpos[design.angles[order]] += noise * (180 / math.pi / design.units[design.observed][order])
        if pose:
            qpos[design.angles] = qpos[design.angles].clip(*design.stops)
            qpos[3:7] = orientation(pose.turns)
            qpos[2] = max(pose.height or 0.0, least_height(design, qpos))
        qpos[2] += task.rough * design.height + design.course.ground(0.0, task.stairs, task.slope)
        pose = pose or Pose(np.zeros(3))
        self.simulations.reset(row, design.ties.closed(qpos), pose.velocity)
        delays = np.round((task.delay + design.delays) / DECISION * design.substeps)
        self._table[row] = (
            True,
            decisions,
            delays,
            task.pushes,
            task.noise,
            task.rough,
            task.stairs,
            task.slope,
            pose.turns,
        )
        self._commands[row], self._generators[row] = 0, generator
        return self._results(np.array([row]), self.simulations.sensors[[row], None], np.zeros(0, int))

    def step(self, rows: Array, actions: Array) -> Steps:
        """One decision of some robots, as `maskteach.envs.protocols.StepsMany` describes it."""
        design, before = self.design, self._table[rows]
        if not before["has_begun"].all():
            raise gym.error.ResetNeeded("call reset() before step()")
        if actions.shape != (len(rows), len(design.driven)) or not np.isfinite(actions).all():
            wrong = next((each for each in actions if not np.isfinite(each).all()), actions[0])
            raise ValueError(f"an action is {len(design.driven)} numbers from -1 to 1, not {wrong}")
        for row in rows[before["pushes"] > 0].tolist():
            self._push_at_random(row)
        commands = np.concatenate([actions.clip(-1, 1)[:, None], self._commands[rows, :-1]], 1)
        arrived = commands[:, :1]
        if before["delays"].any():
            late = before["delays"][:, None] - np.arange(design.substeps)[:, None]
            arrived = np.take_along_axis(commands, np.maximum(-(-late // design.substeps), 0), 1)
        targets = np.tile(design.middle, (len(rows), design.substeps, 1))
        targets[:, :, design.driven] = design.aims(arrived)
        facing = self.simulations.orientations(rows)
        sensors, warned = self.simulations.step(rows, targets)
        self._table["turns"][rows] += turned_by(facing, self.simulations.qpos[rows, 3:7])
        failed, kinds = warned.nonzero()
        for kind in set(kinds.tolist()):
            cause = mujoco.mju_warningText(kind, 0).replace(" at DOF 0", "")
            warnings.warn(
                f"a robot's simulation failed, which ends its episode as a fall: {cause}", stacklevel=2
            )
        self._commands[rows] = commands
        self._table["decisions_left"][rows] -= 1
        return self._results(rows, sensors, failed)

    def _push_at_random(self, row: int) -> None:
        generator = self._generators[row]
        if generator.random() < DECISION / PUSH_EVERY:
            way, size = generator.uniform((0, 0), (math.tau, self._table["pushes"][row]))
            self.simulations.push(row, size * np.array([math.cos(way), math.sin(way)]))

    def _results(self, rows: Array, sensors: Array, failed: Array) -> Steps:
        """`failed` holds indices into `rows`."""
        design, now, physics = self.design, self._table[rows], self.simulations
        obs, infos = design.read(
            physics.qpos[rows], physics.qvel[rows], sensors, self._commands[rows, 0], now
        )
        noisy = now["noise"].nonzero()[0]
        if len(noisy):
            draws = [self._generators[row].standard_normal(design.sensed) for row in rows[noisy].tolist()]
            obs[noisy, : design.sensed] += now["noise"][noisy, None] * design.noise * draws
        fell = design.has_fallen(infos, sensors)
        is_ended = fell & (design.fitting.ends_at != "never")
        fell[failed] = is_ended[failed] = True
        is_late, is_level = now["decisions_left"] <= 0, now["stairs"] + now["slope"] == 0
        has_crossed = design.course.is_behind(physics.qpos[rows, 0], now["stairs"], now["slope"])
        infos |= dict(zip(TURNS, now["turns"].T, strict=True))
        infos |= {
            "fell": fell,
            "falls": fell.astype(int),
            "is_success": (has_crossed | (is_late & is_level)) & ~fell,
        }
        return (
            obs,
            np.where(fell, 0, 1 + infos["speed"]),
            is_ended,
            (is_late | has_crossed) & ~is_ended,
            infos,
        )


def turned_by(before: Array, after: Array) -> Array:
    """The degrees about their own axes by which bodies have turned, from their quaternions."""
    cosine = (before * after).sum(1, keepdims=True)
    axis = before[:, :1] * after[:, 1:] - after[:, :1] * before[:, 1:] - cross(before[:, 1:], after[:, 1:])
    sine = np.linalg.norm(axis, axis=1, keepdims=True)
    angle = 2 * np.arctan2(sine, np.abs(cosine)) * np.where(cosine < 0, -1, 1)
    return np.asarray(np.degrees(np.nan_to_num(angle * axis / np.maximum(sine, 1e-12))))
