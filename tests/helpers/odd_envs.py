"""Envs as people really write them."""

import multiprocessing
import os
import subprocess
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from teaching_envs import Clock, not_the_step


class Simulated(Clock):
    """Runs a simulator, and notes in `folder` its process, and that it was closed."""

    def __init__(self, folder, kind, dies=False):
        super().__init__()
        self.dies = dies
        if kind == "program":
            self.child = subprocess.Popen(["sleep", "100"])
        else:
            self.child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(100,))
            self.child.start()
        self.note = Path(folder, f"{self.child.pid}.pid")
        self.note.touch()

    def step(self, action):
        if self.dies:
            os._exit(7)
        return super().step(action)

    def close(self):
        self.child.terminate()
        self.child.wait() if isinstance(self.child, subprocess.Popen) else self.child.join()
        self.note.write_text("closed")


class Faulty(Clock):
    def __init__(self, fault, render_mode=None):
        super().__init__(render_mode=render_mode)
        self.fault = fault
        self.metadata = self.metadata | {"render_fps": None}
        if fault == "kwargs":
            raise KeyError("no such map")
        if fault == "shape":
            self.observation_space = spaces.Box(0, 200, (2,))

    def step(self, action):
        obs, reward, *rest = super().step(action)
        if self.fault == "pipe":
            raise BrokenPipeError(32, "Broken pipe")
        if self.fault == "old step":
            return obs, reward, False, {}
        return (
            obs * (np.nan if self.fault == "nan obs" else 1),
            np.nan if self.fault == "nan" else reward,
            *rest,
        )

    def render(self):
        if self.fault == "abort":
            os.abort()
        return super().render()


class OldReset(Clock):
    def reset(self):
        return np.zeros(1, np.float32)


class Yard(Clock):
    """Nested, with a tuple, a text and its mask inside. It refuses an illegal action."""

    def __init__(self):
        super().__init__()
        inner = spaces.Dict(clock=self.observation_space, action_mask=spaces.MultiBinary(4))
        pair = spaces.Tuple([spaces.Discrete(3, start=1), spaces.Box(0, 1, (2,))])
        self.observation_space = spaces.Dict(me=inner, pair=pair, note=spaces.Text(5))

    def _seen(self):
        obs, info = super()._seen()
        me = {"clock": obs, "action_mask": np.array(not_the_step(self.time), np.int8)}
        return {"me": me, "pair": (3, np.zeros(2, np.float32)), "note": "hello"}, info

    def step(self, action):
        assert not_the_step(self.time)[action]
        return super().step(action)


def monitored():
    from stable_baselines3.common.monitor import Monitor

    return Monitor(Clock(mask=lambda time: [False, True, False, False]))


def mask_fn(env):
    return [False, env.time < 4, env.time >= 4, False]


class Idle:
    def action_mask(self, obs, info):
        return [True] * 4

    def on_step(self, action, obs, info):
        pass


for kind in (Simulated, Faulty, OldReset, Yard, monitored):
    gym.register(f"Odd{kind.__name__.title()}-v0", kind)
