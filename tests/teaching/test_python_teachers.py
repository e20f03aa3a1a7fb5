"""Functions and `transitions` models as teachers, their contract, and `explain`."""

import itertools

import numpy as np
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv
from teaching_envs import HALVES, HALVES_PAIRS, Clock, lesson, not_the_step, pairs, small_model
from transitions import Machine

from maskteach import LessonError, MaskError, check_teacher, teach
from maskteach.callbacks import ActionMaskCallback

EARLY, LATE = [1, 1, 0, 0], [0, 0, 1, 1]


class Halves:
    def __init__(self):
        self.machine = Machine(self, states=["early", "late"], initial="early")
        self.machine.add_transition("advance", "early", "late")

    def observe(self, action, obs, info):
        if obs[0] == 103:
            self.advance()

    def action_mask(self, obs, info):
        return EARLY if self.state == "early" else LATE


class ResettingHalves(Halves):
    def reset(self, obs, info):
        self.to_early()


def halves(obs, info):
    return EARLY if obs[0] < 103 else LATE


RULES = """
actions: [move]
rules:
  - {when: 'info["time"] < 3', allow: {move: [0, 1]}}
  - {when: 'info["time"] >= 3', forbid: {move: [0, 1]}}
"""


@pytest.mark.parametrize("teacher", [halves, Halves, Halves(), ResettingHalves(), lesson(RULES)])
def test_any_teacher_goes_where_a_lesson_goes(teacher):
    check_teacher(teacher, Clock())
    model = small_model(env := DummyVecEnv([Clock] * 2))
    model.learn(128, ActionMaskCallback(teacher))
    assert pairs(env.get_attr("log")) == HALVES_PAIRS


def test_each_env_moves_its_own_copy_of_a_model():
    original = Halves()
    moved, still = teach(Clock(), original), teach(Clock(), original)
    moved.reset(), still.reset()
    for _ in range(3):
        moved.step(0)
    assert (moved.teacher.phase, still.teacher.phase, original.state) == ("late", "early", "early")
    assert moved.teacher.batch.tally["transition", "early", "late"] == 1


def test_a_state_that_is_data_is_not_taken_for_a_phase():
    class Remembering:
        def action_mask(self, obs, info):
            self.state = obs
            return EARLY

    env = teach(Clock(), Remembering)
    env.reset(), env.step(0)
    assert env.teacher.phase == ""


class Forgetful(Halves):
    def reset(self, obs, info):
        pass

    def observe(self, action, obs, info):
        self.to_late()


class Sharing:
    shared = {}  # noqa: RUF012

    def reset(self, obs, info):
        self.shared["steps"] = 0

    def action_mask(self, obs, info):
        self.shared["steps"] += 1
        return EARLY if self.shared["steps"] < 3 else LATE


def counting(obs, info, calls=itertools.count()):  # noqa: B008
    return np.arange(4) != next(calls) % 5


@pytest.mark.parametrize(
    ("teacher", "error", "message"),
    [
        (Forgetful, MaskError, "keeps state from one episode to the next"),
        (counting, MaskError, "keeps state"),
        (Sharing, MaskError, "shares state between envs"),
        (lambda obs, info: [0, 2], MaskError, "list of indices"),
        (lambda obs, info: [info["time"] < 4] * 4, MaskError, "dimension 0 is empty"),
        (lambda obs: EARLY, LessonError, r"must take \(obs, info\)"),
        (Machine(states=["a"], initial="a"), LessonError, "is no teacher"),
        (42, LessonError, "is no teacher"),
    ],
)
def test_the_contract_check_finds(teacher, error, message):
    with pytest.raises(error, match=message):
        check_teacher(teacher, Clock())


def test_a_teacher_that_clashes_with_the_env():
    with pytest.raises(MaskError, match=r"<lambda> allows \[0\]; the env's own mask allows \[1, 2, 3\]"):
        check_teacher(lambda obs, info: [1, 0, 0, 0], Clock(mask=not_the_step))


def test_explain_names_the_rule():
    env = teach(Clock(mask=not_the_step), lesson(HALVES))
    env.reset()
    explain = env.teacher.explain
    assert explain(0) == "in phase early, move = 0 is forbidden by the env's own mask"
    assert explain(1) == "in phase early, [1] is allowed"
    assert explain(2) == "in phase early, move = 2 is forbidden by phases.early.allow.move"
    assert explain().splitlines() == [
        "phase early",
        "move: allowed 1",
        "  the env's own mask forbids 0",
        "  phases.early.allow.move forbids 2, 3",
    ]
    env = teach(Clock(), halves)
    env.reset()
    assert env.teacher.explain(3) == "dimension 0 = 3 is forbidden by the teacher halves"
