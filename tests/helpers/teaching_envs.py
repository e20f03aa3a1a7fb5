"""Small envs that keep their own record of what reached them. Nothing here imports torch."""

import os
import time

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from maskteach.lesson.loading import lesson_from_text

LENGTH = 6

# In the first half of an episode only 0 and 1; in the second only 2 and 3.
HALVES = """
name: halves
signals: {clock: "obs[0] - 100"}
actions: [move]
phases:
  early: {allow: {move: [0, 1]}, next: {late: {must: clock >= 3}}}
  late: {allow: {move: [2, 3]}, final: true}
"""


def lesson(text):
    return lesson_from_text(text)


def only(*choices):
    return lesson(f"actions: [move]\nrules: [{{allow: {{move: {list(choices)}}}}}]")


class Clock(gym.Env):
    """Shows 100 plus the step, so that a normalised observation would mislead a lesson.

    `mask(step)` is offered by way of `via`: "method", "info" or "obs". The reward is 1 for the action 1.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10, "has_time_limit": True}  # noqa: RUF012

    def __init__(self, action_space=None, mask=None, via="method", render_mode=None):
        self.action_space = spaces.Discrete(4) if action_space is None else action_space
        self.observation_space = spaces.Box(0, 200, (1,), np.float32)
        self.legal, self.via, self.render_mode = mask, mask and via, render_mode
        self.log, self.time = [], 0
        if self.via == "method":
            self.action_masks = lambda: mask(self.time)
        elif self.via == "obs":
            flags = spaces.MultiBinary(len(mask(0)))
            self.observation_space = spaces.Dict(clock=self.observation_space, action_mask=flags)

    def _seen(self):
        obs, info = np.array([100 + self.time], np.float32), {"time": self.time}
        if self.via == "obs":
            obs = {"clock": obs, "action_mask": np.array(self.legal(self.time), np.int8)}
        return obs, info | ({"action_mask": self.legal(self.time)} if self.via == "info" else {})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self._seen()

    def step(self, action):
        assert self.action_space.contains(np.asarray(action, self.action_space.dtype)[()])
        self.log.append((self.time, np.asarray(action).tolist()))
        self.time += 1
        obs, info = self._seen()
        return obs, float(np.ravel(action)[0] == 1), self.time == LENGTH, False, info

    def render(self):
        return np.full((120, 160, 3), 40 * self.time, np.uint8)


def not_the_step(time):
    """Of four choices, forbids the step's own number."""
    return [choice != time % 4 for choice in range(4)]


def pairs(logs):
    """Each (step, action) that any env has seen."""
    return {
        (time, tuple(np.ravel(action).tolist()) if isinstance(action, list) else action)
        for log in logs
        for time, action in log
    }


HALVES_PAIRS = {(time, move) for time in range(LENGTH) for move in ((0, 1) if time < 3 else (2, 3))}
OWN_PAIRS = {(time, move) for time in range(LENGTH) for move in range(4) if move != time % 4}


def small_model(env, policy="MlpPolicy", **settings):
    from sb3_contrib import MaskablePPO

    defaults = {"n_steps": 64, "batch_size": 64, "n_epochs": 1, "seed": 0, "device": "cpu"}
    return MaskablePPO(policy, env, **defaults | settings)


class Unreliable(Clock):
    """Hangs, dies or raises in its `after`-th call of reset or step."""

    def __init__(self, fault, call, after):
        super().__init__()
        self.fault, self.call, self.left = fault, call, after

    def _count(self, call):
        self.left -= call == self.call
        if self.left:
            return
        if self.fault == "hang":
            time.sleep(600)
        if self.fault == "die":
            os._exit(7)
        raise ConnectionError("the simulator went away")

    def reset(self, *, seed=None, options=None):
        self._count("reset")
        return super().reset(seed=seed, options=options)

    def step(self, action):
        self._count("step")
        return super().step(action)


class Board(gym.Env):
    """Choose a piece and a square. Piece 1 on square 3 pays best, of the moves that are legal."""

    def __init__(self):
        self.action_space = spaces.MultiDiscrete([3, 5])
        self.observation_space = spaces.Box(0, 1, (1,), np.float32)
        self.log = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.log.append(move := tuple(action.tolist()))
        return np.zeros(1, np.float32), {(1, 3): 1.0, (1, 4): 5.0}.get(move, 0.0), True, False, {}


gym.register("TeachingClock-v0", Clock)
gym.register("TeachingInfoMask-v0", lambda: Clock(mask=not_the_step, via="info"))
gym.register("TeachingMethodMask-v0", lambda: Clock(mask=not_the_step))
gym.register("TeachingObsMask-v0", lambda: Clock(mask=not_the_step, via="obs"))
gym.register("TeachingGrid-v0", lambda: Clock(spaces.MultiDiscrete([[2, 3]], start=[[-1, 5]])))
gym.register("TeachingUnreliable-v0", Unreliable)
gym.register("TeachingBoard-v0", Board)
gym.register("TeachingUneven-v0", lambda: Clock(spaces.MultiDiscrete([2] * 40 + [60, 9])))
