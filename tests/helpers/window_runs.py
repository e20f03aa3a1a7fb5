"""A small walker run whose training envs keep a diary, and checks of that diary against the run's lessons."""

import json
import os
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import maskteach
from maskteach.parallel.retries import TRAINING_SEEDS
from maskteach.runs.folder import RunFolder
from maskteach.teaching import Teacher
from maskteach.ui.cli import main
from walker_env.interface import action_space

LESSON = Path(__file__).parent.parent / "data" / "plain-walker.yaml"
CONFIG = """
format: 1
env: maskteach/Walker-v0
lesson: mine.yaml
steps: 10_000_000
envs: 1
mirror: false
ppo: {n_steps: 128, batch_size: 64, n_epochs: 1}
validation: {every: 10_000_000, episodes: 1}
"""


class Diary(gym.Wrapper):
    """Writes down what the training env is given and gives, beneath every teacher."""

    file = None

    def reset(self, *, seed=None, options=None):
        if seed is not None and seed >= TRAINING_SEEDS and self.file is None and not os.path.exists("diary"):
            self.file = open("diary", "w", buffering=1)  # noqa: SIM115
        obs, info = self.env.reset(seed=seed, options=options)
        self._write(None, obs, info)
        return obs, info

    def step(self, action):
        obs, *middle, info = self.env.step(action)
        self._write(np.asarray(action).tolist(), obs, info)
        return obs, *middle, info

    def _write(self, action, obs, info):
        if self.file:
            kept = {key: int(info.get(key, 0)) for key in ("left_contact", "right_contact", "physics_steps")}
            print(json.dumps([action, obs.tolist(), kept]), file=self.file)


def small_run(folder, diary=False):
    """Writes a lesson and a config, and gives the flags that use them."""
    shutil.copy(LESSON, folder / "mine.yaml")
    (folder / "small.yaml").write_text(CONFIG + "wrappers: ['window_runs:Diary']\n" * diary)
    return ["--config", "small.yaml", "--out", "run"]


def verdicts(folder, judge):
    """For each step in the diary: its number, and whether the lesson `judge` allows its action.

    A new teacher follows the diary under the run's own lessons, and checks that each allowed its actions.
    """
    run = RunFolder.open(folder / "run")
    edits = [(entry.steps, run.lesson(entry.number)) for entry in run.record.lessons]
    teacher, other = Teacher(edits[0][1], action_space()), Teacher(judge, action_space())
    steps, found = 0, []
    for line in (folder / "diary").read_text().splitlines():
        action, obs, info = json.loads(line)
        if action is None:
            teacher.reset(obs, info), other.reset(obs, info)
            continue
        while edits and edits[0][0] <= steps:
            teacher.set_lesson(edits.pop(0)[1])
        assert teacher.allows(action), f"step {steps}: {teacher.explain(action)}"
        found.append((steps, other.allows(action)))
        teacher.step(action, obs, info), other.step(action, obs, info)
        steps += info["physics_steps"]
    return found


def command(*arguments):
    """The exit code of a `maskteach` command."""
    with pytest.raises(SystemExit) as end:
        main([str(each) for each in arguments])
    return end.value.code


def same_weights(first, second):
    one, two = (
        maskteach.load(run, which="last", allow_import=True).snapshot.weights for run in (first, second)
    )
    return all(np.array_equal(one[name], two[name]) for name in one)
