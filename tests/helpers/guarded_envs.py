"""Envs that count the actions which their own masks or bounds forbid, and random stacks of wrappers for them."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers
from stable_baselines3.common.atari_wrappers import ClipRewardEnv, MaxAndSkipEnv, StickyActionEnv
from stable_baselines3.common.monitor import Monitor

from maskteach.envs import ActionRepeat, BinActions

KINDS = ("method", "info", "bounds")


class Gate(gym.Env):
    """What it allows changes at every step. Its bounds are in units of 0 to 4."""

    observation_space = spaces.Box(-9, 9, (3,), np.float32)

    def __init__(self, kind="info"):
        self.kind, self.faults, self.moves = kind, 0, 0
        self.action_space = spaces.Box(0, 4, (2,), np.float32) if kind == "bounds" else spaces.Discrete(4)
        if kind == "method":
            self.action_masks = lambda: self.open

    def get_action_meanings(self):
        return ["NOOP"]

    def _next(self):
        self.open, low = self.np_random.permutation(4) < 2, self.np_random.uniform(0, 2, 2)
        self.bounds = low, low + 1.5
        info = {"info": {"action_mask": self.open}, "bounds": {"action_bounds": self.bounds}}.get(
            self.kind, {}
        )
        return self.np_random.normal(2, 1, 3).astype(np.float32), info

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self._next()

    def step(self, action):
        if self.kind == "bounds":
            self.faults += bool(((action < self.bounds[0] - 1e-5) | (action > self.bounds[1] + 1e-5)).any())
        else:
            self.faults += not self.open[action]
        self.moves, self.time = self.moves + 1, self.time + 1
        obs, info = self._next()
        return obs, float(np.sum(action)), self.time >= 9, False, info


gym.register("Gate-v0", Gate, max_episode_steps=50)

ANY = {
    "Autoreset": wrappers.Autoreset,
    "TimeLimit": lambda env: wrappers.TimeLimit(env, 4),
    "Sticky": lambda env: wrappers.StickyAction(env, 0.5),
    "MaxAndSkip": lambda env: wrappers.MaxAndSkipObservation(env, 2),
    "Normalize": wrappers.NormalizeObservation,
    "Stack": lambda env: wrappers.FlattenObservation(wrappers.FrameStackObservation(env, 2)),
    "Delay": lambda env: wrappers.DelayObservation(env, 1),
    "TimeAware": lambda env: wrappers.TimeAwareObservation(wrappers.TimeLimit(env, 7)),
    "Monitor": Monitor,
    "ClipReward": ClipRewardEnv,
    "SB3Skip": lambda env: MaxAndSkipEnv(env, 3),
    "ActionRepeat": lambda env: ActionRepeat(env, 3),
}
FOR_BOXES = {
    "Rescale": lambda env: wrappers.RescaleAction(env, np.float32(-1), np.float32(1)),
    "Clip": wrappers.ClipAction,
    "Discretize": lambda env: wrappers.DiscretizeAction(env, 9, multidiscrete=True),
    "Bins": BinActions,
    "Halve": lambda env: wrappers.TransformAction(env, lambda action: action / 2, env.action_space),
}
FOR_CHOICES = {
    "SB3Sticky": lambda env: StickyActionEnv(env, 0.5),
    "Rotate": lambda env: wrappers.TransformAction(env, lambda action: (action + 1) % 4, env.action_space),
}


def stacked(env, rng):
    """The env in up to four wrappers, and their names."""
    names = []
    for _ in range(rng.randint(1, 4)):
        space = env.action_space
        is_box = isinstance(space, spaces.Box) and space.is_bounded()
        fitting = ANY | (FOR_BOXES if is_box else FOR_CHOICES if isinstance(space, spaces.Discrete) else {})
        names.append(rng.choice([name for name in fitting if name not in names]))
        env = fitting[names[-1]](env)
    return env, names
