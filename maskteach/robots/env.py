"""maskteach/Robot-v0."""

import copy
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np
from gymnasium import spaces

from maskteach.bodies.body import CLOSE_UP
from maskteach.bodies.sketch import Outline, picture
from maskteach.masks.layout import Array
from maskteach.robots.design import DECISION, FALLEN_HEIGHT, FALLEN_TILT, GAUGES, STATE, Design, design_of
from maskteach.robots.sources import DEFAULT
from maskteach.robots.tasks import Task, sample_task

PUSH_EVERY = 2.0
"""In seconds, on average."""
START_NOISE = 0.05
"""The most that a joint starts off its stance, in radians."""
Step = tuple[Array, float, bool, bool, dict[str, Any]]


class Robot(gym.Env[Array, Array]):
    """A legged robot on position servos. A step lasts 20 ms, and pays 1 plus its forward speed until it falls.

    docs/robots.md describes the observation, the info and the tasks.

    Args:
        robot: An MJCF or URDF file, a shipped name, or the text of a robot that `maskteach init` has prepared.
        seconds: The length of an episode.
        render_mode: "rgb_array", or None.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 1 / DECISION}  # noqa: RUF012
    dt = DECISION

    def __init__(
        self, robot: str | os.PathLike[str] = DEFAULT, seconds: float = 10.0, render_mode: str | None = None
    ) -> None:
        if not seconds >= DECISION:
            raise ValueError(f"seconds is {seconds}; give {DECISION} or more")
        self._flat = self.design = design = design_of(os.fspath(robot))
        self.anatomy, self.render_mode, self._decisions = (
            design.anatomy,
            render_mode,
            round(seconds / DECISION),
        )
        self.action_space = spaces.Box(-1, 1, (design.model.nu,), np.float32)
        self.observation_space = spaces.Box(
            -np.inf, np.inf, (design.sensed + 4 + len(design.contacts),), np.float32
        )
        self.metadata = self.metadata | {
            "has_time_limit": True,
            "close_up": CLOSE_UP,
            "contacts": design.contacts,
            "episode_metrics": {"falls": "sum"},
            "sensed": design.sensed,
            "servos": design.servos,
            "action_names": design.servos["joints"],
            "observation_names": design.observation_names,
        }
        self._task = self._next_task = Task()
        self._model, self._data = design.model, None
        self._state = np.empty(0)

    @property
    def model(self) -> Any:
        """Its own, so that a change touches no other robot. A task replaces it, or changes it, at a reset."""
        if self._model is self.design.model:
            self._model = copy.copy(self._model)
        return self._model

    @property
    def data(self) -> Any:
        """From the first time that this is read, the robot is stepped in it, and so heeds what is written to it."""
        if self._data is None:
            self._data = self._posed(mujoco.MjData(self.model))
        return self._data

    def _posed(self, data: Any) -> Any:
        mujoco.mj_resetDataKeyframe(self._model, data, 0)
        if len(self._state):
            mujoco.mj_setState(self._model, data, self._state, STATE)
        mujoco.mj_forward(self._model, data)
        return data

    def sample_tasks(self, n: int) -> list[dict[str, float]]:
        return [sample_task(self.np_random, self._flat.pace) for _ in range(n)]

    def reset_task(self, task: Mapping[str, Any]) -> None:
        self._next_task = Task.read(task)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        if self._next_task != self._task:
            self._take_task(self._next_task)
        design, model = self.design, self._model
        qpos = model.key_qpos[0].copy()
        # In the order of the joints, so that a seed gives the same pose however a file lists its motors.
        qpos[np.sort(design.angles)] += self.np_random.uniform(-START_NOISE, START_NOISE, model.nu)
        qpos[2] += self._task.rough * design.height
        self._state = np.zeros(mujoco.mj_stateSize(model, STATE))
        self._state[1 : 1 + model.nq] = qpos
        self._commands, self._left = np.zeros(model.nu), self._decisions
        touches = self._posed(self._data or design.scratch).sensordata
        obs, _, _, _, info = _results([self], design, self._state[None], touches[None], self._commands[None])[
            0
        ]
        return obs, info

    def _take_task(self, task: Task) -> None:
        if (design := self._flat.rough if task.rough else self._flat) is not self.design:
            self.design, self._model, self._data = design, design.model, None
        task.apply(self.model, design.model, design.scratch)
        self._task = task

    def step(self, action: Array) -> Step:
        return self.step_many([self], np.asarray(action)[None])[0]

    @staticmethod
    def step_many(envs: Sequence["Robot"], actions: Array) -> list[Step]:
        """Robots on the same ground are stepped in one call of MuJoCo."""
        if not all(len(env._state) for env in envs):
            raise gym.error.ResetNeeded("call reset() before step()")
        if actions.shape[1:] != envs[0].action_space.shape or not np.isfinite(actions).all():
            raise ValueError(f"an action is {envs[0].design.model.nu} numbers from -1 to 1, not {actions[0]}")
        groups: dict[tuple[Design, int], list[int]] = {}
        for index, env in enumerate(envs):
            groups.setdefault((env.design, -1 if env._data is None else index), []).append(index)
        results: dict[int, Step] = {}
        for indices in groups.values():
            steps = _step_alike(
                [envs[index] for index in indices], actions[indices].clip(-1, 1).astype(float)
            )
            results.update(zip(indices, steps, strict=True))
        return [results[index] for index in range(len(envs))]

    def shove(self, strength: float, /) -> None:
        """Pushes the trunk along x: from -1, hard backwards, to 1."""
        self._push(np.array([strength * self.design.pace, 0]))

    def _push(self, change: Array) -> None:
        speeds = self._state[1 + self._model.nq :] if self._data is None else self._data.qvel
        speeds[:2] += change

    def _step_own_data(self, controls: Array) -> tuple[Array, Array]:
        """The same numbers as `Design.advance` gives."""
        data, state = self._data, np.empty_like(self._state)
        assert data is not None
        data.qacc_warmstart[:] = 0
        for row in controls:
            data.ctrl[:] = row
            mujoco.mj_step(self._model, data)
        mujoco.mj_getState(self._model, data, state, STATE)
        return state[None], data.sensordata[None]

    def _shown(self) -> Any:
        return self._data or self._posed(self.design.scratch)

    def render(self) -> Any:
        return picture(self.outlines())

    def outlines(self) -> Sequence[Outline]:
        data = self._shown()
        return self._flat.sketch.outlines(data, (data.sensordata > 0).tolist())

    def mannequin(self) -> Any:
        return self._flat.mannequin

    def lifted_poses(self) -> Mapping[str, Mapping[str, float]]:
        return self._flat.mannequin.lifts

    def look_from(self, view: str | None = None, /) -> str:
        self._flat.sketch.view = view or self._flat.sketch.view
        return self._flat.sketch.view

    def joint_poses(self) -> Mapping[str, tuple[float, ...]]:
        return self._flat.sketch.joint_poses(self._shown())


def _step_alike(envs: Sequence[Robot], commands: Array) -> list[Step]:
    design = envs[0].design
    held = np.repeat(commands[:, None], design.substeps, 1)
    for env, rows, command in zip(envs, held, commands, strict=True):
        if delay := env._task.delay:
            rows[: round(delay / DECISION * design.substeps)] = env._commands
        if env._task.pushes and env.np_random.random() < DECISION / PUSH_EVERY:
            way, size = env.np_random.uniform((0, 0), (math.tau, env._task.pushes))
            env._push(size * np.array([math.cos(way), math.sin(way)]))
        env._commands, env._left = command, env._left - 1
    controls = design.middle + design.reach * held
    if envs[0]._data is None:
        states, touches = design.advance(
            [env._model for env in envs], np.array([env._state for env in envs]), controls
        )
    else:
        states, touches = envs[0]._step_own_data(controls[0])
    for env, state in zip(envs, states, strict=True):
        env._state = state
    return _results(envs, design, states, touches, commands)


def _results(
    envs: Sequence[Robot], design: Design, states: Array, touches: Array, commands: Array
) -> list[Step]:
    observations, gauges = design.read(states, touches, commands)
    fell = (gauges[:, GAUGES.index("tilt")] > FALLEN_TILT) | (states[:, 3] < FALLEN_HEIGHT * design.height)
    rewards = np.where(fell, 0, 1 + gauges[:, GAUGES.index("speed")])
    keys, results = (*GAUGES, *design.contacts, "fell", "falls"), []
    columns = rewards, fell, gauges, touches > 0
    for env, obs, reward, is_down, readings, feet in zip(
        envs, observations, *(each.tolist() for each in columns), strict=True
    ):
        if noise := env._task.noise:
            obs[: design.sensed] += noise * design.noise * env.np_random.standard_normal(design.sensed)
        info = dict(zip(keys, (*readings, *feet, is_down, int(is_down)), strict=True))
        results.append((obs, reward, is_down, env._left <= 0 and not is_down, info))
    return results
