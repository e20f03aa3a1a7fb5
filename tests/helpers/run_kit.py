"""A tiny env that can misbehave, and runs on it that take a fraction of a second."""

import io
import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from maskteach.runs.config import load_config
from maskteach.runs.folder import RunFolder
from maskteach.training.trainer import Observer, Trainer
from maskteach.ui.cli import main

FORMAT_1 = Path(__file__).parent.parent / "data" / "format-1"
LESSON = """\
format: 2
signals:
  gauge: info["gauge"]
actions: [turn]
rules:
  - commands: {turn: [-0.5, 0.5]}
  - forbid: {turn: 4}
"""
CONFIG = """\
env: RunKitDial-v0
lesson: lesson.yaml
steps: 64
envs: 2
policy: {layers: [8]}
ppo: {n_steps: 8, batch_size: 8, n_epochs: 2, final_learning_rate: 0}
validation: {every: 32, episodes: 2}
"""


class Dial(gym.Env):
    """From its step number `at` on, the value that `spoil` names is `value`."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))
    action_space = gym.spaces.MultiDiscrete([9])

    def __init__(self, spoil="", at=0, value="nan", slippery=False):
        self.spoil, self.at, self.value, self.slippery = spoil, at, float(value), slippery
        self.count = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.random(2, np.float32), {"gauge": 0.0}

    def step(self, action):
        self.count += 1
        values = {"obs": self.np_random.random(), "reward": float(action[0]), "gauge": 0.0}
        if self.count >= self.at:
            values[self.spoil] = self.value
        obs = np.array([0.5, values["obs"]], np.float32)
        return obs, values["reward"], False, False, {"gauge": values["gauge"]}


gym.register("RunKitDial-v0", Dial, max_episode_steps=5, disable_env_checker=True)


class At(Observer):
    """Does something once, when the run has so many steps."""

    def __init__(self, steps, action):
        self.steps, self.action = steps, action

    def on_step(self, trainer):
        if self.action and trainer.steps >= self.steps:
            action, self.action = self.action, None
            action(trainer)


def write_config(folder, more="", lesson=LESSON):
    (folder / "lesson.yaml").write_text(lesson, encoding="utf-8")
    (folder / "config.yaml").write_text(CONFIG + more, encoding="utf-8")
    return folder / "config.yaml"


def train(folder, name="run", observers=(), **changes):
    with Trainer(load_config(write_config(folder)).changed(changes), folder / name) as trainer:
        trainer.run(observers)
    return folder / name


def resume(run, observers=(), **changes):
    with Trainer(RunFolder.open(run).config().changed(changes), run, resume=True) as trainer:
        trainer.run(observers)


def last(run):
    return RunFolder.open(run).snapshot("last")


def command(capsys, *arguments):
    """The exit status, standard output and standard error."""
    with pytest.raises(SystemExit) as caught:
        main([str(argument) for argument in arguments])
    return caught.value.code, *capsys.readouterr()


def rewrite(file, arrays=(), save=np.savez, **meta):
    """Changes a snapshot's file. An array of None is removed."""
    with np.load(io.BytesIO(file.read_bytes())) as old:
        text = json.dumps(json.loads(old["meta"].tobytes()) | meta)
        new = dict(old) | {"meta": np.frombuffer(text.encode(), np.uint8)} | dict(arrays)
    save(file, **{name: array for name, array in new.items() if array is not None})
