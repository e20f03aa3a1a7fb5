"""`maskteach/Walker-v0`: Gymnasium's BipedalWalker with binned actions, tasks and a fast step."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import EzPickle
from numpy.typing import ArrayLike, NDArray

from walker_env import drawing, interface, landscape
from walker_env.engine import b2, original
from walker_env.gauges import Gauges
from walker_env.interface import Info, Observation, Step, Steps, joint_bins
from walker_env.lidar import RAYS, SMALLEST_BATCH, Lidar, cast_many
from walker_env.physics import Physics
from walker_env.scene import Outline, Point, Scene, outlines
from walker_env.tasks import draw_shoves, draw_tasks, read_task

_HARDEST_SHOVE = 5.0  # m/s
_CLOUD_DRAWS = 110  # random numbers that Gymnasium spends on clouds


class Walker(original.BipedalWalker):
    """Gymnasium's walker, bit for bit, under MultiDiscrete([3, 21, 21, 21, 21]) actions.

    An action is a gait selector, which the physics ignores, then the bins of the left hip, left knee,
    right hip and right knee. Bin b is the motor command (b - 10) / 10.

    Args:
        render_mode: "rgb_array", "human" or None.
        hardcore: Whether the course has stumps, stairs and pits.
        frame_skip: Physics steps for which each action is held.

    Example:
        >>> env = Walker()
        >>> obs, info = env.reset(seed=0)
        >>> obs, reward, terminated, truncated, info = env.step([0, 10, 10, 10, 10])
        >>> info["physics_steps"], info["fell"]
        (2, False)
    """

    metadata = interface.describe()

    def __init__(self, render_mode: str | None = None, hardcore: bool = False, frame_skip: int = 2) -> None:
        interface.check_arguments(frame_skip, hardcore, render_mode)
        super().__init__(render_mode, hardcore)
        EzPickle.__init__(self, render_mode, hardcore, frame_skip)
        self.frame_skip = int(frame_skip)
        self.metadata = interface.describe(self.frame_skip)
        self.action_space = interface.action_space()
        self._task = self._next_task = read_task(None, hardcore)
        self._task_rng: np.random.Generator | None = None
        self._physics: Physics | None = None
        self._building = False
        self._scene: Scene | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        """Start an episode of the current task, in a new world."""
        gym.Env.reset(self, seed=seed)
        if seed is not None:
            self._task_rng = None
        self._task = task = self._next_task
        self._physics = None
        self._building = True
        try:
            super().reset()
        finally:
            self._building = False
        if task.start:
            self._move_on(task.start)
        self._time_limit = interface.OBSTACLE_TIME_LIMIT if task.obstacles else interface.TIME_LIMIT
        shoves = draw_shoves(self.np_random, task.push, self._time_limit)
        self._physics = physics = Physics(self, task.motor_strength, shoves)
        self._lidar = Lidar(self.world, self._terrain)
        self._gauges = Gauges(self, self._terrain)
        if self.render_mode == "human":
            self.render()
        left, right, _ = physics.contacts.counts
        return self._observe(physics), self._gauges.read(left > 0, right > 0, 0, False, False, False)

    def step(self, action: ArrayLike) -> Step:
        """Hold the action, shape (5,), for `frame_skip` physics steps, or until the episode ends.

        The observation has the shape (24,).
        """
        if self._building:  # Gymnasium's reset ends with a step of its own, which `Physics` makes instead
            return np.empty(0, np.float32), 0.0, False, False, {}
        physics = self._running()
        outcome = self._advance(physics, joint_bins(action))
        return self._observe(physics), *outcome

    @staticmethod
    def batch_stepper(envs: Sequence["Walker"], threads: int = 1) -> Callable[[ArrayLike, ArrayLike], Steps]:
        """A function `step(rows, actions)` that steps some of these envs, and casts all their lidars at once.

        It takes n indices and [n, 5] actions. It gives exactly what each `env.step` would: observations [n, 24],
        rewards [n], terminated [n], truncated [n], and a list of infos. No env is reset, and none moves unless
        every action is valid. Box2D uses one thread.
        """
        return lambda rows, actions: Walker._step_all(
            [envs[row] for row in np.asarray(rows).tolist()], actions
        )

    @staticmethod
    def step_many(envs: Sequence["Walker"], actions: ArrayLike) -> list[tuple[Any, ...]]:
        """One such step of all these envs, as a list of what each `env.step` would give."""
        observations, *columns, infos = Walker._step_all(envs, actions)
        return list(zip(observations, *(np.asarray(each).tolist() for each in columns), infos, strict=True))

    @staticmethod
    def _step_all(envs: Sequence["Walker"], actions: ArrayLike) -> Steps:
        if not all(isinstance(env, Walker) for env in envs):
            raise TypeError("stepping walkers together would skip their wrappers: pass `env.unwrapped`")
        all_bins = [joint_bins(action) for action in np.atleast_1d(actions).tolist()]
        if len(all_bins) != len(envs):
            raise ValueError(f"expected one action for each of {len(envs)} envs; got {len(all_bins)}")
        worlds = [env._running() for env in envs]
        rewards, terminated, truncated, infos = zip(
            *map(Walker._advance, envs, worlds, all_bins), strict=True
        )
        if len(envs) < SMALLEST_BATCH:
            observations = np.array(list(map(Walker._observe, envs, worlds)))
        else:
            observations = np.empty((len(envs), 24), np.float32)
            observations[:, :14] = [physics.body_state() for physics in worlds]
            origins = [physics.position() for physics in worlds]
            observations[:, 14:] = cast_many([env._lidar for env in envs], origins)
        return observations, np.array(rewards), np.array(terminated), np.array(truncated), list(infos)

    def sample_tasks(self, n: int) -> list[dict[str, Any]]:
        """`n` random tasks. They follow from the last seed given to `reset`, and leave its terrain alone."""
        if self._task_rng is None:
            [self._task_rng] = self.np_random.spawn(1)
        return draw_tasks(self._task_rng, n, self.hardcore)

    def reset_task(self, task: Mapping[str, Any] | None) -> None:
        """Set the task of every following `reset`. None or {} is Gymnasium's walker."""
        self._next_task = read_task(task, self.hardcore)

    def underlying_actions(self) -> list[NDArray[np.float32] | None]:
        """For each action dimension, the motor command of each bin; None for the selector."""
        return interface.underlying_actions()

    def joint_poses(self) -> dict[str, tuple[float, float, float]]:
        """For each joint: its pivot in the frame's pixels (y down) and its limb's direction at angle 0."""
        self._running()
        return drawing.joint_poses(self, self._task.slope)

    def lifted_poses(self) -> dict[str, dict[str, float]]:
        """For each contact, the angles in degrees that lift that foot."""
        return {f"{side}_contact": {f"{side}_hip": 40.0, f"{side}_knee": -80.0} for side in ("left", "right")}

    def outlines(self) -> list[Outline]:
        """The scene as polygons in the frame's pixels, from back to front, each with its fill and its edge."""
        self._running()
        return outlines(self, self._terrain, self._task.slope)

    def shove(self, strength: float) -> None:
        """Push the hull at the next step, as a task with a `push` of 5 does at its hardest for 1 or -1."""
        self._running().shove(_HARDEST_SHOVE * strength)

    def render(self) -> NDArray[np.uint8] | None:
        """A [400, 600, 3] frame in "rgb_array" mode. In "human" mode it goes to a window."""
        if self._building:
            return None
        if self.render_mode is None:
            gym.logger.warn("render() draws nothing unless the env is made with render_mode='rgb_array'")
            return None
        beam = self._beam(self._running())
        self._scene = self._scene or Scene()
        self._scene.paint(self, self._terrain, self._task.slope, beam)
        if self.render_mode == "rgb_array":
            return self._scene.frame()
        self._scene.show(self.metadata["render_fps"])
        return None

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._scene is not None:
            self._scene.close()

    def _move_on(self, metres: float) -> None:
        """Puts the walker further along, just above the highest ground beneath it."""
        bodies: list[Any] = [self.hull, *self.legs]
        x = bodies[0].position.x + metres
        lift = max(self._terrain.ground(x + off) for off in (-0.5, 0, 0.5)) - original.TERRAIN_HEIGHT
        for body in bodies:
            body.position = body.position.x + metres, body.position.y + lift

    def _running(self) -> Physics:
        if self._physics is None:
            raise ResetNeeded("the walker has no episode yet: call reset() first")
        return self._physics

    def _advance(self, physics: Physics, bins: list[int]) -> tuple[float, bool, bool, Info]:
        before, steps = physics.steps, self.frame_skip
        if before + steps > self._time_limit:
            steps = max(1, self._time_limit - before)
        reward = physics.advance(bins, steps)
        fell, finished, truncated = physics.fell, physics.finished, physics.steps >= self._time_limit
        left, right, _ = physics.contacts.counts
        info = self._gauges.read(left > 0, right > 0, physics.steps - before, fell, finished, truncated)
        if self.render_mode == "human":
            self.render()
        return reward, fell or finished, truncated, info

    def _observe(self, physics: Physics) -> Observation:
        return np.array(physics.body_state() + self._lidar.cast(*physics.position()), np.float32)

    def _beam(self, physics: Physics) -> tuple[Point, Point] | None:
        """The ends of the ray on show. As in Gymnasium, it sweeps out and back every two seconds."""
        tick = physics.steps % (2 * original.FPS)
        if tick >= 2 * len(RAYS):
            return None
        ray = min(tick, 2 * len(RAYS) - 1 - tick)
        (x, y), (dx, dy) = physics.position(), RAYS[ray]
        fraction = self._lidar.cast(x, y)[ray]
        return (x, y), (x + fraction * dx, y + fraction * dy)

    # Gymnasium's reset calls these three before it makes the hull and the legs.

    def _destroy(self) -> None:
        # An emptied world hands out its ids in another order, and then a seed does not repeat exactly.
        self.world = b2.b2World()

    def _generate_terrain(self, hardcore: bool) -> None:
        self._terrain = landscape.lay_out(self.np_random, self._task)
        self.terrain = landscape.build(self.world, self._terrain, self._task.friction)

    def _generate_clouds(self) -> None:
        if self.render_mode is None:
            self.cloud_poly = []
            self.np_random.random(_CLOUD_DRAWS)
        else:
            super()._generate_clouds()  # type: ignore[no-untyped-call]
