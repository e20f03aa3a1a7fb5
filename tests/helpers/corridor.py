"""A tiny env with tasks whose scores are known in advance, and helpers to run commands on it."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from maskteach.lesson.loading import lesson_from_text
from maskteach.runs.agent import Agent
from maskteach.runs.config import Config, load_config
from maskteach.training.trainer import Trainer
from maskteach.ui.cli import main

WALKER_LESSON = Path(__file__).parents[1] / "data" / "plain-walker.yaml"
RESETS = []
"""The task and seed of every reset in this process."""

LESSON = """
name: onward
signals: {ahead: "obs[1] - obs[0]"}
actions: [{move: [left, stay, right]}]
phases:
  setting_out: {next: {walking: {must: steps >= 1}}}
  walking: {}
rules:
  - {when: ahead > 0, allow: {move: right}}
  - {when: ahead < 0, allow: {move: left}}
"""
CONFIG = """
env: Corridor-v0
lesson: lesson.yaml
steps: 32
envs: 2
policy: {layers: [8]}
ppo: {n_steps: 16, batch_size: 32, n_epochs: 1}
validation: {every: 32, episodes: 2}
"""


class Corridor(gym.Env):
    """Each step towards `goal` pays 1. A `wall` ("always", or "odd" for odd seeds) is a fall at the first."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10, "episode_metrics": {"falls": "sum"}}  # noqa: RUF012
    action_space = spaces.Discrete(3)
    observation_space = spaces.Box(-50, 50, (2,))

    def __init__(self, render_mode=None, judges=True):
        self.render_mode, self.judges = render_mode, judges
        self.next_task = {}
        self.obs = np.zeros(2, np.float32)

    def sample_tasks(self, n):
        return [{"goal": int(goal)} for goal in self.np_random.choice([-4, -3, -2, 2, 3, 4], n)]

    def reset_task(self, task):
        if unknown := task.keys() - {"goal", "wall", "fault"}:
            raise ValueError(f"unknown key {unknown.pop()}")
        self.next_task = task

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.task = task = self.next_task
        RESETS.append((task, seed))
        if task.get("fault") == "reset":
            raise RuntimeError("no door")
        self.is_walled = task.get("wall") == "always" or (task.get("wall") == "odd" and seed % 2 == 1)
        self.obs[:], self.steps = (0, task.get("goal", 3)), 0
        return self.obs.copy(), self._info(False)

    def step(self, action):
        before = abs(self.obs[1] - self.obs[0])
        self.obs[0] += action - 1
        self.steps += 1
        obs, reward = self.obs.copy(), float(before - abs(self.obs[1] - self.obs[0]))
        if self.is_walled:
            return obs, -5.0, True, False, self._info(True)
        info = self._info(False)
        match self.task.get("fault") if self.steps == 2 else None:
            case "step":
                raise RuntimeError("the floor gave way")
            case "obs":
                obs[0] = np.nan
            case "shape":
                obs = obs[:1]
            case "reward":
                reward = np.inf
            case "mask":
                info["action_mask"] = [False] * 3
        return obs, reward, bool(self.obs[0] == self.obs[1]), self.steps >= 12, info

    def _info(self, fell):
        verdict = {"is_success": bool(self.obs[0] == self.obs[1]) and not fell} if self.judges else {}
        return verdict | {"falls": int(fell), "obstacle": "wall" if fell else ""}

    def render(self):
        frame = np.full((80, 160, 3), 255, np.uint8)
        frame[70:, 80 + 5 * int(self.obs[0]) :] = 0
        return frame


gym.register("Corridor-v0", Corridor, disable_env_checker=True)


def untrained(lesson=LESSON, **settings):
    config = Config(**{"env": "Corridor-v0"} | settings)
    return Agent.untrained(config, lesson and lesson_from_text(lesson))


def walker_agent(**settings):
    return untrained(WALKER_LESSON.read_text(), env="maskteach/Walker-v0", **settings)


def write_config(folder, more=""):
    (folder / "lesson.yaml").write_text(LESSON)
    (folder / "config.yaml").write_text(CONFIG + more)
    return folder / "config.yaml"


def make_run(folder, more=""):
    with Trainer(load_config(write_config(folder, more)), folder / "run") as trainer:
        trainer.run()
    return folder / "run"


def write_suite(folder, name, settings="{}", more="seeds: [10, 11]"):
    path = folder / f"{name}.yaml"
    path.write_text(f"format: 1\nname: {name}\nsettings: {settings}\n{more}\n")
    return path


def command(capsys, *arguments, status=0):
    """Runs `maskteach` here, checks its exit status, and gives what it printed."""
    capsys.readouterr()
    with pytest.raises(SystemExit) as exit:
        main([str(argument) for argument in arguments])
    printed = capsys.readouterr()
    assert (exit.value.code or 0) == status, printed.err
    return printed


def result(capsys, *arguments, status=0):
    return json.loads(command(capsys, *arguments, "--json", status=status).out)
