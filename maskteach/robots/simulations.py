"""The physics of many robots of one design, in `mujoco.batch`."""

import copy
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from maskteach.errors import RunError
from maskteach.masks.layout import Array
from maskteach.robots.design import Design
from maskteach.robots.tasks import COURSE, MODEL_FIELDS, Task

STATE = mujoco.mjtState.mjSTATE_INTEGRATION


class Simulations:
    """A robot is a row of arrays, and has no model or MjData of its own, but for two cases.

    On any ground but flat it has a model, since a batch cannot vary that. And once `model` or `data` has been
    asked for, it is stepped in those, so that it heeds what is written to them. Its numbers are the same either way.

    Attributes:
        qpos: [count, nq].
        qvel: [count, nv].
        sensors: [count, nsensordata], from the last physics step.
        tasks: The task of each robot.
    """

    def __init__(self, design: Design, count: int, threads: int = 1) -> None:
        self.design, self.tasks = design, [Task()] * count
        self._flat = Batch(design.model, count, threads)
        """Its rows hold the state of every robot, also of those that are stepped elsewhere."""
        self._flat.reset(keyframe=0, stage=mujoco.mjtStage.mjSTAGE_NONE)
        self.qpos, self.qvel, self._warm_starts = self._flat.qpos, self._flat.qvel, self._flat.qacc_warmstart
        self.sensors = np.zeros_like(self._flat.sensordata)
        self._grounds, self._has_data = np.zeros(count, int), np.zeros(count, bool)
        self._batches = {0: self._flat}
        self._models: dict[int, Any] = {}
        self._data: dict[int, Any] = {}
        self._outdated: set[int] = set()
        """The grounds whose batches lack some new models."""

    def model(self, row: int) -> Any:
        self.data(row)
        return self._models[row]

    def data(self, row: int) -> Any:
        if row not in self._data:
            if row not in self._models:
                self._models[row] = self._flat.get_model(row)
            self._data[row], self._has_data[row] = mujoco.MjData(self._models[row]), True
            mujoco.mj_setState(self._models[row], self._data[row], self._flat.state[row], STATE)
            mujoco.mj_forward(self._models[row], self._data[row])
        return self._data[row]

    def set_task(self, row: int, task: Task) -> None:
        """On another kind of ground, the robot's model and data are new ones."""
        if task == self.tasks[row]:
            return
        if task.ground != self._grounds[row]:
            self._models.pop(row, None)
            self._data.pop(row, None)
            self._grounds[row], self._has_data[row] = task.ground, False
        design = self.design.on(task.ground)
        model = self._models.get(row) or copy.copy(design.model)
        task.apply(model, design.model, design.scratch)
        if task.ground & COURSE:
            design.course.build(model, task.stairs, task.slope)
        if task.ground or row in self._models:
            self._models[row] = model
            self._outdated.add(task.ground)
        else:
            for name in MODEL_FIELDS:
                self._flat.expand(name)[row] = getattr(model, name)
            self._flat.set_const([row])
        self.tasks[row] = task

    def take_over(self, row: int, other: "Simulations", other_row: int) -> None:
        """Makes a row go on as one of `other` would."""
        self.set_task(row, other.tasks[other_row])
        self._flat.state[row], self.sensors[row] = other._flat.state[other_row], other.sensors[other_row]
        if other_row in other._data:
            self._models[row], self._data[row] = other._models[other_row], other._data[other_row]
            self._has_data[row] = True

    def stance(self, row: int) -> Array:
        """A copy of its keyframe's qpos."""
        return np.array(self._models.get(row, self.design.model).key_qpos[0])

    def reset(self, row: int, qpos: Array, trunk_velocity: Sequence[float]) -> None:
        """Puts a robot in this pose, with its joints at rest."""
        model, data = self._models.get(row, self.design.model), self._data.get(row)
        if data is None:
            data = self.design.on(self._grounds[row]).scratch
        mujoco.mj_resetDataKeyframe(model, data, 0)
        data.time, data.qpos, data.qvel = 0, qpos, 0
        data.qvel[:6] = trunk_velocity
        mujoco.mj_forward(model, data)
        self._keep(row, model, data)

    def push(self, row: int, change: Array) -> None:
        """Adds to the trunk's velocity along x and y."""
        qvel = self._data[row].qvel if row in self._data else self.qvel[row]
        qvel[:2] += change

    def orientations(self, rows: Array) -> Array:
        """The trunks' quaternions, with what has been written to a robot's own data."""
        found = self.qpos[rows, 3:7]
        for at in self._has_data[rows].nonzero()[0]:
            found[at] = self._data[rows[at]].qpos[3:7]
        return np.asarray(found)

    def step(self, rows: Array, controls: Array) -> tuple[Array, Array]:
        """Makes one decision's physics steps.

        Args:
            rows: Each at most once.
            controls: [rows, physics steps, nu].

        Returns:
            The sensors' values, [rows, physics steps, values], and how often MuJoCo warned, [rows, kinds of warning].
        """
        # Each decision starts the solver afresh, so a robot's next state follows from its pose and velocities alone.
        self._warm_starts[rows] = 0
        sensors = np.empty((*controls.shape[:2], self.sensors.shape[1]))
        warned = np.zeros((len(rows), self._flat.warning.shape[1]), int)
        has_data, grounds = self._has_data[rows], self._grounds[rows]
        for ground in set(grounds[~has_data].tolist()):
            some = ~has_data & (grounds == ground)
            sensors[some], warned[some] = self._step_on(ground, rows[some], controls[some])
        for at in has_data.nonzero()[0]:
            sensors[at], warned[at] = self._step_own_data(rows[at], controls[at])
        self.sensors[rows] = sensors[:, -1]
        return sensors, warned

    def _step_in(self, batch: Any, rows: Array, controls: Array) -> tuple[Array, Array]:
        batch.warning[rows] = 0
        order = rows.argsort()
        try:
            recorded = batch.rollout(
                controls.shape[1], controls[order], record=("sensordata",), ids=rows[order]
            )
        except SimulationError as cause:
            raise RunError(f"MuJoCo cannot step the robot: {batch.error(int(cause.ids[0]))}") from None
        return recorded["sensordata"][order.argsort()], np.asarray(batch.warning[rows, :, 1])

    def _step_on(self, ground: int, rows: Array, controls: Array) -> tuple[Array, Array]:
        if not ground:
            return self._step_in(self._flat, rows, controls)
        plain = self.design.on(ground).model
        if ground not in self._batches:
            self._batches[ground] = Batch(plain, self._flat.nsim, self._flat.nthread)
        batch = self._batches[ground]
        if ground in self._outdated:
            own = enumerate(self._grounds.tolist())
            batch.set_models([self._models[row] if each == ground else plain for row, each in own])
            self._outdated.remove(ground)
        batch.state[rows] = self._flat.state[rows]
        results = self._step_in(batch, rows, controls)
        self._flat.state[rows] = batch.state[rows]
        return results

    def _step_own_data(self, row: int, controls: Array) -> tuple[Array, Array]:
        model, data = self._models[row], self._data[row]
        data.qacc_warmstart, data.warning.number[:] = 0, 0
        sensors = np.empty((len(controls), model.nsensordata))
        for step, control in enumerate(controls):
            if not data.warning.number.any():  # as in a batch
                data.ctrl = control
                mujoco.mj_step(model, data)
            sensors[step] = data.sensordata
        self._keep(row, model, data)
        return sensors, np.array(data.warning.number)

    def _keep(self, row: int, model: Any, data: Any) -> None:
        mujoco.mj_getState(model, data, self._flat.state[row], STATE)
        self.sensors[row] = data.sensordata

    def posed(self, row: int) -> Any:
        """An MjData to draw it from, which fits the design's flat model. It holds until the next call."""
        data = self.design.scratch
        data.qpos = self._data[row].qpos if row in self._data else self.qpos[row]
        model = self.design.model if self._grounds[row] else self._models.get(row, self.design.model)
        mujoco.mj_kinematics(model, data)
        return data
