"""Lessons whose words could be dropped or misread without a sound."""

import warnings

import gymnasium as gym
import numpy as np
import pytest
from lesson_kit import allowed, started

from maskteach import LessonError, MaskError, load_lesson, teach


@pytest.mark.parametrize(
    "rest",
    [
        "rules: [{when: 'obs[0]', allow: {a: 0}}]",
        "rules: [{when: 'obs[1] - obs[1] > 0', allow: {a: 0}}]",
        "rules: [{when: 'not obs[0]', allow: {a: 0}}]",
        "rules: [{only: {a: 'obs[0]'}}]",
        "phases: {p: {next: {p: {must: 'obs[0]'}}}}",
        "end: obs[0]",
    ],
)
def test_a_nan_in_any_condition_is_an_error(rest):
    with pytest.raises(LessonError, match=r"(?i)nan"):
        started(f"actions: [a]\n{rest}", [2], [np.nan, np.inf]).step([0], [np.nan, np.inf], {})


@pytest.mark.parametrize("only", ["up", "1"])
def test_a_bare_only_is_that_choice(only):
    assert allowed(started(f"actions: [{{a: [stay, up, down]}}]\nrules: [{{only: {{a: {only}}}}}]", [3])) == [
        [1]
    ]


def test_an_empty_forbid_is_pointed_out():
    with pytest.warns(UserWarning, match="it forbids nothing"):
        load_lesson({"actions": ["a"], "rules": [{"forbid": {"a": None}}]})


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("ends", [["far", "far + 1"], ["-far - 1", "-far"]])
def test_a_range_beyond_the_commands_allows_nothing(continuous, ends):
    lesson = {"format": 2, "params": {"far": 1.2}, "actions": ["a"], "rules": [{"commands": {"a": ends}}]}
    env = teach(gym.make("Pendulum-v1"), lesson, continuous=continuous)
    with pytest.raises(MaskError, match=r"commands\.a"):
        env.reset()
        env.action_masks()


def test_a_signal_that_reads_steps_is_never_a_step_behind():
    teacher, masks = started("signals: {n: steps}\nactions: [a]\nrules: [{only: {a: choice == n}}]", [5]), []
    for _ in range(3):
        masks += allowed(teacher)
        teacher.step(masks[-1], [0], {})
    assert masks == [[1], [2], [3]]


def test_a_since_that_is_first_read_late_knows_the_whole_episode():
    teacher = started("actions: [a]\nrules: [{when: steps > 1100, only: {a: since(a) > 5000}}]", [3])
    for step in range(1100):
        teacher.step([0 if step else 1], [0], {})
    assert allowed(teacher) == [[2]]


def test_skip_drops_only_the_dependent_rule_that_would_leave_nothing():
    rules = "[{given: {a: 0}, allow: {b: 1}}, {given: {a: 0}, allow: {b: 2}}]"
    teacher = started(f"actions: [a, b]\non_empty: skip\nrules: {rules}", [1, 3])
    assert [teacher.allows([0, choice]) for choice in range(3)] == [False, True, False]


def test_a_selector_among_an_envs_continuous_values_says_the_phase():
    phases = {"one": {"choice": 0, "next": {"two": {"must": "true"}}}, "two": {"choice": 20, "final": True}}
    lesson, sent = {"format": 2, "actions": ["main", "mode"], "selector": "mode", "phases": phases}, []
    bare = gym.make("LunarLanderContinuous-v3")
    env = teach(
        gym.wrappers.TransformAction(bare, lambda each: sent.append(each[1]) or each, None),
        lesson,
        continuous=True,
    )
    env.reset(seed=0)
    for _ in range(2):
        env.step(env.action_space.sample())
    assert sent == [-1, 1]
    phases["one"]["next"] = {"two": {"may": "true"}}
    with pytest.raises(LessonError, match="cannot choose a phase"):
        teach(bare, lesson, continuous=True)


@pytest.mark.parametrize("continuous", [False, True])
def test_no_rounding_to_whole_numbers_breaks_a_rule(continuous):
    space, sent = gym.spaces.Box(0, 7, (1,), np.int64), []
    env = gym.wrappers.TransformAction(
        gym.make("Pendulum-v1"), lambda each: sent.append(each[0]) or [0.0], space
    )
    with warnings.catch_warnings(action="ignore"):
        env = teach(
            env,
            {"format": 2, "actions": ["a"], "rules": [{"commands": {"a": [-0.4, 0.4]}}]},
            continuous=continuous,
        )
        env.reset(seed=0)
        for action in ([-1.0], [1.0]) if continuous else np.flatnonzero(env.action_masks())[:, None]:
            env.step(np.array(action))
    assert set(sent) == {3, 4}
