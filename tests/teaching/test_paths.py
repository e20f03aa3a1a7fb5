"""`lasts` and `toward`, on an env that is no robot."""

import math

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv

import maskteach
from maskteach.lesson.check import static_findings
from maskteach.lesson.loading import edit_lesson, lesson_from_data, lesson_from_text, lesson_text
from maskteach.lesson.task import scoring, task_only
from maskteach.rollout.play import Player, summarize
from maskteach.teaching import Options

HEAD = "format: 2\nactions: [push]\nsignals: {x: 'obs[0]', pitched: 'obs[1]'}\n"
OUT_AND_BACK = """\
phases:
  out: {lasts: 0.5, toward: {x: 5}}
  back: {lasts: 0.3, toward: {x: 2}, final: true}
"""
WAITING = """\
phases:
  out: {lasts: 0.2, toward: {x: 5}, next: {back: {must: x >= 5}}}
  back: {lasts: 0.3, toward: {x: 2}}
"""
BACK, STAY, ON, TURN = range(4)
CLEAN = [ON] * 5 + [BACK] * 3


class Slider(gym.Env):
    observation_space, action_space, dt = gym.spaces.Box(-1e4, 1e4, (2,)), gym.spaces.Discrete(4), 0.1

    def reset(self, *, seed=None, options=None):
        self.place, self.steps = np.zeros(2, np.float32), 0
        return self.place.copy(), {}

    def step(self, action):
        self.place += [(-1, 0, 1, 0)[action], 90 * (action == TURN)]
        self.steps += 1
        return self.place.copy(), 7.0, False, self.steps >= 30, {}


def taught(phases, **options):
    env = maskteach.teach(Slider(), lesson_from_text(HEAD + phases), **options)
    env.reset(seed=0)
    return env


def verdict(phases, actions):
    moves = iter([*actions, *[STAY] * 30])
    player = Player([Slider()], lesson_from_text(HEAD + phases), Options())
    scores = summarize(player.play([0], lambda *_: [next(moves)]), player.slots[0].env)
    return scores["moves_clean"], [(each["phase"], each["cause"]) for each in scores["move_failures"]]


def test_following_the_path_pays_1_and_ends_as_a_time_limit_a_second_after_it():
    env = taught(OUT_AND_BACK)
    steps = [(*env.step(action)[1:], env.teacher.phase) for action in CLEAN + [STAY] * 10]
    assert [step[0] for step in steps] == pytest.approx([1] * 18)
    assert [step[-1] for step in steps[:6]] == ["out"] * 4 + ["back"] * 2
    assert [step[1:3] for step in steps] == [(False, False)] * 17 + [(False, True)]
    assert steps[-1][3]["is_success"]


def test_the_width_follows_from_the_path_and_straying_ends_only_a_training_episode():
    env = taught(OUT_AND_BACK)
    assert env.step(STAY)[1:3] == (pytest.approx(math.exp(-1)), False)
    assert env.step(STAY)[2] and env.teacher.strayed == ["x"]
    env = taught(OUT_AND_BACK, training=False)
    assert not any(any(env.step(STAY)[2:4]) for _ in range(25))


def test_a_vec_env_bootstraps_a_finished_move_but_not_a_failed_one():
    env = maskteach.teach(DummyVecEnv([Slider, Slider]), lesson_from_text(HEAD + OUT_AND_BACK))
    env.reset()
    endings = {}
    for action in CLEAN + [STAY] * 10:
        _, _, dones, infos = env.step(np.array([action, STAY]))
        endings |= {row: infos[row]["TimeLimit.truncated"] for row in dones.nonzero()[0].tolist()}
    assert endings == {0: True, 1: False}


def test_the_policy_sees_how_far_along_it_is_and_how_far_off():
    env = taught(OUT_AND_BACK)
    assert env.step(STAY)[0].tolist() == pytest.approx([0, 0, 0.4, -2, 0])


def test_a_path_waits_for_its_condition_and_lingering_pays_less():
    env = taught(WAITING)
    waited = [env.step(STAY)[1:3] for _ in range(6)]
    assert not any(ended for _, ended in waited) and env.teacher.phase == "out"
    closing = [env.step(ON)[1] for _ in range(5)]
    assert closing == sorted(closing) and closing[-1] == pytest.approx(0.25)
    assert (env.teacher.phase, env.step(BACK)[1]) == ("back", pytest.approx(1))


def test_a_reward_holds_outside_the_path_and_inside_if_it_reads_on_path():
    phases = "phases: {wait: {lasts: 0.1}, out: {lasts: 0.5, toward: {x: 5}}}\n"
    for reward, paid in (("", [7, 1]), ("reward: 3", [3, 1]), ("reward: 3 * on_path", [3, 3])):
        env = taught(phases + reward)
        assert [env.step(STAY)[1], env.step(ON)[1]] == pytest.approx(paid)


def test_each_move_counts_its_turns_from_its_own_start():
    env = taught(
        "phases: {rest: {lasts: 0.1}, flip: {lasts: 0.4, toward: {pitched: 360}, next: {rest: {must: steps > 3}}}}"
    )
    paid = [env.step(action)[1] for action in ([STAY] + [TURN] * 4) * 2]
    assert paid[6:] == paid[1:5] and min(paid) > 0.5


@pytest.mark.parametrize(
    ("phases", "actions", "expected"),
    [
        (OUT_AND_BACK, CLEAN, (1, [])),
        (OUT_AND_BACK, [], (0, [("out", "x left the path")])),
        (OUT_AND_BACK, [ON] * 5, (0, [("back", "x left the path")])),
        (OUT_AND_BACK, [*CLEAN, *[STAY] * 5, TURN], (0, [("back", "pitched left the path")])),
        (WAITING, [ON] * 2, (0, [("out", "what it waits for never came")])),
        ("phases: {go: {toward: {x: 5}}}", [ON] * 3 + [STAY], (0, [("go", "x ended off the path")])),
        ("phases: {go: {toward: {x: 5}}}", [ON] * 2, (0, [("go", "x fell short")])),
    ],
)
def test_a_move_is_judged_and_a_failure_names_its_phase(phases, actions, expected):
    assert verdict(phases, actions) == expected


def test_the_timed_transitions_are_never_written_and_follow_an_edit():
    lesson = lesson_from_text(HEAD + OUT_AND_BACK)
    assert static_findings(lesson) == [] and lesson_text(lesson) == HEAD + OUT_AND_BACK
    edited = edit_lesson(lesson, ("phases", "out", "lasts"), 0.7)
    assert edited.phases["out"].next["back"].must == "seconds >= 0.7" and "next" not in lesson_text(edited)
    assert scoring(edited) != scoring(lesson)


def test_without_its_teaching_a_move_pays_for_being_where_it_ends():
    env = maskteach.teach(Slider(), lesson_from_data(task_only(lesson_from_text(HEAD + OUT_AND_BACK))))
    env.reset(seed=0)
    assert env.step(ON)[1] < env.step(ON)[1] == pytest.approx(1)


@pytest.mark.parametrize(
    ("phases", "words"),
    [
        ("phases: {a: {toward: {y: 1}}}", "toward.y: unknown signal 'y'"),
        ("phases: {a: {lasts: 0, toward: {x: 1}}}", "lasts"),
        ("phases: {a: {from: {x: 1}}}", "add `toward`"),
        ("phases: {a: {from: {x: 1}, toward: {x: 0}}}", "cannot start at this"),
        ("phases: {a: {towards: {x: 1}}}", "toward"),
    ],
)
def test_a_bad_path_is_refused(phases, words):
    with pytest.raises(maskteach.LessonError, match=words):
        taught(phases)
