"""Goals that are conditions."""

import gymnasium as gym
import numpy as np
import pytest

import maskteach
from maskteach.lesson import authoring
from maskteach.lesson.loading import lesson_from_text, lesson_text

HEAD = "format: 2\nactions: [push]\nsignals: {left: 'obs[0]', right: 'obs[1]', gap: 'obs[2]'}\n"


class Fixed(gym.Env):
    observation_space, action_space = gym.spaces.Box(-9, 9, (3,)), gym.spaces.Discrete(2)

    def __init__(self, obs):
        self.obs = np.array(obs, np.float32)

    def reset(self, *, seed=None, options=None):
        return self.obs.copy(), {"Up": 0}

    def step(self, action):
        return self.obs.copy(), 0.0, False, False, {"Up": 0}


def with_goals(goals):
    return lesson_from_text(f"{HEAD}phases:\n  only:\n    final: true\n    goals: {goals}\n")


def cost(goals, *obs):
    env = maskteach.teach(Fixed(obs), with_goals(goals))
    env.reset(seed=0)
    return env.step(0)[4].get("advice_cost", 0)


def test_either_foot_meets_an_or():
    assert [cost("left or right", *feet, 0) for feet in ((1, 0), (0, 1), (0, 0))] == pytest.approx(
        [0, 0, 0.35]
    )
    assert cost("{left and right: false}", 1, 1, 0) == pytest.approx(0.35)
    assert cost('[info["Up"] or left, right]', 0, 0, 0) == pytest.approx(0.55)


@pytest.mark.parametrize(
    "goals", ["[gap < 0.5]", "[0 < gap < 0.5]", "{gap >= 0.5: false}", "[left or not gap - 0.5 >= 0]"]
)
def test_the_cost_leads_towards_a_comparison(goals):
    met, near, far = (cost(goals, 0, 0, gap) for gap in (0.4, 0.6, 5))
    assert met == 0 and 0.05 < near < far - 0.03 < 0.35


def test_it_is_saved_as_written_and_follows_a_renamed_signal():
    lesson = with_goals('{gap - 1 < info["Up"]: true}')
    assert lesson_from_text(lesson_text(lesson)) == lesson
    assert list(authoring.renamed(lesson, ("signals", "gap"), "way").phases["only"].goals) == [
        'way - 1 < info["Up"]'
    ]


@pytest.mark.parametrize(
    ("goals", "words"),
    [
        ("[left or rihgt]", "unknown name 'rihgt'"),
        ("[gap <]", "no condition"),
        ("{gap < 1: [0, 1]}", "true or false"),
    ],
)
def test_a_wrong_one_is_refused_with_the_cause(goals, words):
    with pytest.raises(maskteach.LessonError, match=words):
        with_goals(goals)
