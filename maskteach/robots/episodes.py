"""The episodes of many robots: their commands, delays, pushes, noise and falls, as arrays."""

import math
import warnings

import gymnasium as gym
import mujoco
import numpy as np

from maskteach.masks.layout import Array
from maskteach.robots.design import DECISION, FALLEN_HEIGHT, FALLEN_TILT, Design
from maskteach.robots.simulations import Simulations
from maskteach.robots.tasks import Task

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
                ("delay", int),  # in physics steps
                ("pushes", float),
                ("noise", float),
                ("commands", float, (design.model.nu,)),
            ],
        )

    def take_over(self, row: int, other: "Episodes", other_row: int) -> None:
        """Makes a row go on as one of `other` would."""
        self.simulations.take_over(row, other.simulations, other_row)
        self._table[row], other.has_lost_robot = other._table[other_row], True
        if other_row in other._generators:
            self._generators[row] = other._generators[other_row]

    def reset(self, row: int, task: Task, decisions: int, generator: np.random.Generator) -> Steps:
        """Starts an episode that draws from this generator. Gives what `step` does, for that one row."""
        design = self.design
        self.simulations.set_task(row, task)
        qpos = self.simulations.stance(row)
        # In the order of the joints, so that a seed gives the same pose however a file lists its motors.
        qpos[np.sort(design.angles)] += generator.uniform(-START_NOISE, START_NOISE, design.model.nu)
        qpos[2] += task.rough * design.height
        self.simulations.reset(row, qpos)
        delay = round(task.delay / DECISION * design.substeps)
        self._table[row], self._generators[row] = (
            (True, decisions, delay, task.pushes, task.noise, 0),
            generator,
        )
        return self._results(np.array([row]), np.zeros(0, int))

    def step(self, rows: Array, actions: Array) -> Steps:
        """One decision of some robots, as `maskteach.envs.protocols.StepsMany` describes it."""
        design, before = self.design, self._table[rows]
        if not before["has_begun"].all():
            raise gym.error.ResetNeeded("call reset() before step()")
        if actions.shape != (len(rows), design.model.nu) or not np.isfinite(actions).all():
            wrong = next((each for each in actions if not np.isfinite(each).all()), actions[0])
            raise ValueError(f"an action is {design.model.nu} numbers from -1 to 1, not {wrong}")
        for row in rows[before["pushes"] > 0].tolist():
            self._push_at_random(row)
        commands = actions.clip(-1, 1).astype(float)
        has_arrived = np.arange(design.substeps) >= before["delay"][:, None]
        held = np.where(has_arrived[:, :, None], commands[:, None], before["commands"][:, None])
        warned = self.simulations.step(rows, design.middle + design.reach * held)
        failed, kinds = warned.nonzero()
        for kind in set(kinds.tolist()):
            cause = mujoco.mju_warningText(kind, 0).replace(" at DOF 0", "")
            warnings.warn(
                f"a robot's simulation failed, which ends its episode as a fall: {cause}", stacklevel=2
            )
        self._table["commands"][rows] = commands
        self._table["decisions_left"][rows] -= 1
        return self._results(rows, failed)

    def _push_at_random(self, row: int) -> None:
        generator = self._generators[row]
        if generator.random() < DECISION / PUSH_EVERY:
            way, size = generator.uniform((0, 0), (math.tau, self._table["pushes"][row]))
            self.simulations.push(row, size * np.array([math.cos(way), math.sin(way)]))

    def _results(self, rows: Array, failed: Array) -> Steps:
        """`failed` holds indices into `rows`."""
        design, now, physics = self.design, self._table[rows], self.simulations
        obs, infos = design.read(
            physics.qpos[rows], physics.qvel[rows], physics.sensors[rows], now["commands"]
        )
        noisy = now["noise"].nonzero()[0]
        if len(noisy):
            draws = [self._generators[row].standard_normal(design.sensed) for row in rows[noisy].tolist()]
            obs[noisy, : design.sensed] += now["noise"][noisy, None] * design.noise * draws
        fell = (infos["tilt"] > FALLEN_TILT) | (infos["height"] < FALLEN_HEIGHT * design.height)
        fell[failed] = True
        infos |= {"fell": fell, "falls": fell.astype(int)}
        rewards = np.where(fell, 0, 1 + infos["speed"])
        return obs, rewards, fell.copy(), (now["decisions_left"] <= 0) & ~fell, infos
