"""`curriculum`: each env moves along the tasks by its own successes."""

import gymnasium as gym
import numpy as np
import pytest

from maskteach import RunError
from maskteach.envs import TaskFamily
from maskteach.envs.stepping import Stepper
from maskteach.runs.building import make_env
from maskteach.runs.config import Config


class Bar(gym.Env):
    """An episode is one jump, which succeeds if the action is at least the bar's height."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(9)

    def reset_task(self, task):
        self.height = task["height"]

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 0.0, True, False, {"is_success": action >= self.height}


def heights(env, jumps):
    found = []
    for jump in jumps:
        found.append(env.reset()[1]["task"]["height"])
        env.step(jump)
    return found


def test_a_success_leads_on_two_failures_lead_back_and_after_the_last_any_may_come():
    env = TaskFamily(Bar(), [{"height": height} for height in range(4)], curriculum=True)
    assert heights(env, [1] * 7) == [0, 1, 2, 2, 1, 2, 2]
    assert set(heights(env, [8] * 60)[10:]) == {0, 1, 2, 3}


def test_robots_that_are_stepped_together_climb_apart_and_scoring_draws_from_all():
    tasks = [{"mass": 1}, {"mass": 1.1}, {"mass": 1.2}]
    config = Config(env="maskteach/Robot-v0", env_kwargs={"seconds": 0.04}, tasks=tasks, curriculum=True)
    envs = [make_env(config, is_training=True) for _ in range(2)]
    stepper = Stepper(envs)
    assert [env.reset(seed=0)[1]["task"] for env in envs] == tasks[:1] * 2
    for _ in range(2):
        stepper.step(np.zeros((1, 12)), np.array([1]))
    assert [env.reset()[1]["task"] for env in envs] == tasks[:2]
    assert {make_env(config).reset(seed=seed)[1]["task"]["mass"] for seed in range(12)} == {1, 1.1, 1.2}


def test_it_needs_a_list_of_tasks():
    with pytest.raises(RunError, match="list of tasks"):
        TaskFamily(Bar(), curriculum=True)
