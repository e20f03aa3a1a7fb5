"""maskteach/Robot-v0."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np
from gymnasium import spaces

from maskteach.bodies.body import CLOSE_UP
from maskteach.bodies.sketch import Corners, Outline, Terrain, picture
from maskteach.errors import suggest
from maskteach.files.fields import fold, listed
from maskteach.masks.layout import Array
from maskteach.robots.design import TURNS, Fitting, design_of
from maskteach.robots.episodes import Episodes, Steps
from maskteach.robots.feasibility import path_faults
from maskteach.robots.preparing import DECISION
from maskteach.robots.sources import DEFAULT
from maskteach.robots.starts import drawn_pose, least_height, orientation, poses_on, read_start
from maskteach.robots.tasks import Task, sample_task
from maskteach.robots.wear_log import WearLog

ENDINGS = ("tilt", "touch", "never")
Step = tuple[Array, float, bool, bool, dict[str, Any]]


class Robot(gym.Env[Array, Array]):
    """A legged robot on servos. A step lasts 20 ms, and pays 1 plus its forward speed until it falls.

    docs/robots.md describes the observation, the info and the tasks.

    Args:
        robot: An MJCF or URDF file, a shipped name, or the text of a robot that `maskteach init` has prepared.
        seconds: The length of an episode.
        render_mode: "rgb_array", or None.
        servos: For some joints, any of `kp`, `kv`, `max_torque`, `armature` and `reach`, in place of the robot's own.
        drives: Held joints that get an action too, after those of the legs. A run takes them from its lesson.
        ends_at: What ends an episode: a "tilt" or a low trunk; for a move, a "touch" of the trunk; or "never".
        start: For some signals, the range that each episode starts in. A run takes this and `ends_at` from its lesson.
        whole_range: Whether the commands -1 and 1 reach the joints' stops.
        sees_ground: Whether the observation has the heights of the ground around the robot.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 1 / DECISION}  # noqa: RUF012
    dt = DECISION

    def __init__(
        self,
        robot: str | os.PathLike[str] = DEFAULT,
        seconds: float = 10.0,
        render_mode: str | None = None,
        servos: Mapping[str, Any] | None = None,
        drives: Sequence[str] = (),
        ends_at: str = "tilt",
        start: Mapping[str, Any] | None = None,
        whole_range: bool = False,
        sees_ground: bool = False,
    ) -> None:
        if not seconds >= DECISION:
            raise ValueError(f"seconds is {seconds}; give {DECISION} or more")
        if fold(ends_at) not in ENDINGS:
            raise ValueError(f"ends_at is {ends_at!r}; {suggest(fold(ends_at), ENDINGS)}")
        fitting = Fitting(tuple(listed(drives)), fold(ends_at), whole_range, sees_ground)
        self.design = design = design_of(os.fspath(robot), servos, fitting)
        self._start = read_start(start or {}, design)
        self.anatomy, self.render_mode, self._decisions = (
            design.anatomy,
            render_mode,
            round(seconds / DECISION),
        )
        self.action_space = spaces.Box(-1, 1, (len(design.driven),), np.float32)
        self.observation_space = spaces.Box(-np.inf, np.inf, (len(design.observation_names),), np.float32)
        self.metadata = self.metadata | {
            "has_time_limit": True,
            "close_up": CLOSE_UP,
            "contacts": design.contacts,
            "episode_metrics": {"falls": "sum"},
            "sensed": design.sensed,
            "servos": design.for_hardware,
            "action_names": design.for_hardware["joints"],
            "observation_names": design.observation_names,
            "paths": {"sizes": design.sizes, "ends_at": fitting.ends_at, "start": self._start},
        }
        self._next_task, self._row = Task(), 0

    @cached_property
    def _episodes(self) -> Episodes:
        """Those of which it is a row: its own, until `batch_stepper` puts it with others."""
        return Episodes(self.design, 1)

    @property
    def model(self) -> Any:
        """Its own, so that a change touches no other robot. A task replaces it, or changes it, at a reset."""
        return self._episodes.simulations.model(self._row)

    @property
    def data(self) -> Any:
        """Once this or `model` has been read, the robot is stepped alone in it, and so heeds what is written to it."""
        return self._episodes.simulations.data(self._row)

    def sample_tasks(self, n: int) -> list[dict[str, float]]:
        return [sample_task(self.np_random, self.design.pace) for _ in range(n)]

    def reset_task(self, task: Mapping[str, Any]) -> None:
        self._next_task = Task.read(task)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        options, rng, pose = options or {}, self.np_random, None
        ranges = read_start(options["start"], self.design) if "start" in options else self._start
        poses = poses_on(self.design, options["path"]) if "path" in options else []
        if poses or ranges:
            pose = poses[rng.integers(len(poses))] if poses else drawn_pose(ranges, rng)
        obs, *_, info = _only(self._episodes.reset(self._row, self._next_task, self._decisions, rng, pose))
        return obs, info | ({"path_step": pose.step} if pose and poses else {})

    def step(self, action: Array) -> Step:
        return _only(self._episodes.step(np.array([self._row]), np.asarray(action)[None]))

    @staticmethod
    def batch_stepper(envs: Sequence["Robot"], threads: int = 1) -> Callable[[Array, Array], Steps] | None:
        """Steps robots in one call of MuJoCo, as `maskteach.envs.protocols.StepsMany` describes it.

        Each goes on from where it is, and can still be reset and stepped alone. Robots of several files give None.
        """
        if any(env.design.key != envs[0].design.key for env in envs):
            return None
        episodes = _gathered(envs, threads)

        def step(rows: Array, actions: Array) -> Steps:
            nonlocal episodes
            if episodes.has_lost_robot:  # to another stepper
                episodes = _gathered(envs, threads)
            return episodes.step(rows, actions)

        return step

    def shove(self, strength: float, /) -> None:
        """Pushes the trunk along x: from -1, hard backwards, to 1."""
        self._episodes.simulations.push(self._row, np.array([strength * self.design.pace, 0]))

    def render(self) -> Any:
        return picture(self.outlines())

    def outlines(self) -> Sequence[Outline]:
        simulations = self._episodes.simulations
        touches = self.design.gauges.touches(simulations.sensors[self._row])
        return self.design.sketch.outlines(simulations.posed(self._row), touches.tolist(), self._terrain())

    def _terrain(self) -> Terrain | None:
        simulations, course = self._episodes.simulations, self.design.course
        task = simulations.tasks[self._row]
        if not (task.stairs or task.slope):
            return None
        beneath = simulations.qpos[self._row, 0] + course.tread * np.linspace(-1.5, 1.5, 61)
        return Terrain(
            course.outline(task.stairs, task.slope), course.ground(beneath, task.stairs, task.slope).mean()
        )

    def ghost_outlines(self, values: Mapping[str, float], /) -> Sequence[Corners]:
        """The trunk at these signals' values, with the legs in their stance."""
        simulations, design = self._episodes.simulations, self.design
        focus = design.sketch.focus(simulations.posed(self._row), self._terrain())
        now, data = simulations.qpos[self._row], design.scratch
        turns = np.array(
            [
                (dict(values) | {"rolled": values.get("rolled", values.get("tilt", 0))}).get(name, 0)
                for name in TURNS
            ]
        )
        ghost = np.r_[now[:3], orientation(turns), design.model.key_qpos[0, 7:]]
        ghost[2] = values["height"] if "height" in values else max(now[2], least_height(design, ghost))
        data.qpos = ghost
        mujoco.mj_kinematics(design.model, data)
        return design.sketch.ghost(data, focus)

    def path_faults(self, keyframes: Sequence[Any], /) -> list[tuple[str, str, str]]:
        return list(path_faults(self.design, keyframes, self._decisions * DECISION))

    def wear_log(self) -> WearLog:
        """An empty one, which sums up the infos that it is given."""
        return WearLog(self.design)

    def mannequin(self) -> Any:
        return self.design.mannequin

    def lifted_poses(self) -> Mapping[str, Mapping[str, float]]:
        return self.design.mannequin.lifts

    def look_from(self, view: str | None = None, /) -> str:
        self.design.sketch.view = view or self.design.sketch.view
        return self.design.sketch.view

    def joint_poses(self) -> Mapping[str, tuple[float, ...]]:
        return self.design.sketch.joint_poses(self._episodes.simulations.posed(self._row), self._terrain())


def _gathered(envs: Sequence[Robot], threads: int) -> Episodes:
    episodes = Episodes(envs[0].design, len(envs), threads)
    for row, env in enumerate(envs):
        if "_episodes" in vars(env):
            episodes.take_over(row, env._episodes, env._row)
        env._episodes, env._row = episodes, row
    return episodes


def _only(steps: Steps) -> Step:
    obs, rewards, terminated, truncated, infos = steps
    info = {key: values.item() if values.ndim == 1 else values[0] for key, values in infos.items()}
    return obs[0], rewards.item(), terminated.item(), truncated.item(), info
