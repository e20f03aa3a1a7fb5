"""`maskteach/StockWalker-v0`: Gymnasium's own unmodified walker, behind the interface of `Walker`.

It is there to show that a score owes nothing to `Walker`'s faster code.
"""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from walker_env import drawing, interface
from walker_env.engine import b2
from walker_env.gauges import Gauges
from walker_env.interface import Info, Observation, Step
from walker_env.physics import FALL_REWARD
from walker_env.terrain import CELL, Block, Terrain


class Bins(gym.ActionWrapper[Observation, Any, Any]):
    """Turns a gait selector and four bins into four motor commands."""

    def __init__(self, env: gym.Env[Observation, Any]) -> None:
        super().__init__(env)
        self.action_space = interface.action_space()

    def action(self, action: Any) -> NDArray[np.float32]:
        """The motor commands, shape (4,), for an action of shape (5,)."""
        return interface.COMMANDS.take([int(i) for i in interface.joint_bins(action)])


class FrameSkip(gym.Wrapper[Observation, Any, Observation, Any]):
    """Repeats each action, and reports in `info` how often, and whether the last repeat was a fall."""

    def __init__(self, env: gym.Env[Observation, Any], frame_skip: int) -> None:
        super().__init__(env)
        self._frame_skip = frame_skip

    def step(self, action: Any) -> Step:
        """Holds the action for `frame_skip` steps, or until the episode ends, and sums their rewards."""
        rewards: list[float] = []
        for _ in range(self._frame_skip):
            obs, reward, terminated, truncated, _ = self.env.step(action)
            rewards.append(float(reward))
            if terminated or truncated:
                break
        info = {"physics_steps": len(rewards), "fell": rewards[-1] == FALL_REWARD}
        return obs, sum(rewards), terminated, truncated, info


class TrueContacts(gym.Wrapper[Observation, Any, Observation, Any]):
    """Fills `info` with the feet's true contacts and the other measurements. It only reads the world."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        """Resets the env, and reads its new terrain."""
        obs, _ = self.env.reset(seed=seed, options=options)
        self._gauges = Gauges(self.unwrapped, _read_terrain(self.unwrapped))
        return obs, self._read(0, False, False, False)

    def step(self, action: Any) -> Step:
        """Steps the env, and replaces its info with the measurements."""
        obs, reward, terminated, truncated, inner = self.env.step(action)
        info = self._read(inner["physics_steps"], inner["fell"], terminated and not inner["fell"], truncated)
        return obs, float(reward), terminated, truncated, info

    def _read(self, steps: int, fell: bool, finished: bool, truncated: bool) -> Info:
        shins = self.get_wrapper_attr("legs")[1::2]
        left, right = (any(edge.contact.touching for edge in shin.contacts) for shin in shins)
        return self._gauges.read(left, right, steps, fell, finished, truncated)


class StockWalker(gym.Env[Observation, Any], gym.utils.EzPickle):
    """Plays each episode on a newly made BipedalWalker-v3, since a used one does not repeat a seed exactly.

    It takes the arguments of `Walker`, and gives the same trajectories. It has no tasks.
    """

    metadata = interface.describe()

    def __init__(self, render_mode: str | None = None, hardcore: bool = False, frame_skip: int = 2) -> None:
        interface.check_arguments(frame_skip, hardcore, render_mode)
        gym.utils.EzPickle.__init__(self, render_mode, hardcore, frame_skip)
        self.render_mode, self.hardcore, self.frame_skip = render_mode, hardcore, int(frame_skip)
        self.metadata = interface.describe(self.frame_skip)
        self._episode: gym.Env[Observation, Any] | None = None
        sample = self._make()
        self.observation_space, self.action_space = sample.observation_space, sample.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        """Start an episode on a new env, which draws from this one's generator."""
        super().reset(seed=seed)
        self._episode = self._make()
        self._episode.np_random = self.np_random
        return self._episode.reset(options=options)

    def step(self, action: Any) -> Step:
        """Hold the action, shape (5,), for `frame_skip` physics steps, or until the episode ends."""
        obs, reward, terminated, truncated, info = self._running().step(action)
        return obs, float(reward), terminated, truncated, info

    def underlying_actions(self) -> list[NDArray[np.float32] | None]:
        """For each action dimension, the motor command of each bin; None for the selector."""
        return interface.underlying_actions()

    def joint_poses(self) -> dict[str, tuple[float, float, float]]:
        """For each joint: its pivot in the frame's pixels (y down) and its limb's direction at angle 0."""
        return drawing.joint_poses(self._running().unwrapped)

    def render(self) -> Any:
        """Gymnasium's own picture."""
        return self._running().render()

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._episode is not None:
            self._episode.close()

    def _make(self) -> gym.Env[Observation, Any]:
        name = "BipedalWalkerHardcore-v3" if self.hardcore else "BipedalWalker-v3"
        env = gym.make(name, render_mode=self.render_mode, disable_env_checker=True)
        return TrueContacts(Bins(FrameSkip(env, self.frame_skip)))

    def _running(self) -> gym.Env[Observation, Any]:
        if self._episode is None:
            raise ResetNeeded("the walker has no episode yet: call reset() first")
        return self._episode


def _read_terrain(walker: Any) -> Terrain:
    """The terrain of Gymnasium's walker, which does not record its obstacles: their shapes give them away."""
    blocks = []
    for body in reversed(walker.terrain):  # the order in which they were made: blocks, then edges
        shape = body.fixtures[0].shape
        if not isinstance(shape, b2.b2PolygonShape):
            break
        (left, bottom), (right, top) = min(shape.vertices), max(shape.vertices)
        wider_by = round(((right - left) - (top - bottom)) / CELL)
        kind = "stairs" if wider_by > 0 else "pit" if wider_by < 0 else "stump"
        blocks.append(Block(kind, [(left, top), (right, top), (right, bottom), (left, bottom)]))
    return Terrain([float(y) for y in walker.terrain_y], blocks)
