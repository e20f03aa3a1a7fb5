"""Transitions, counters, roles and mirroring."""

import gymnasium as gym
import numpy as np
import pytest
from lesson_kit import allowed, bins, started
from transitions import Machine

import maskteach
from maskteach.lesson.loading import SHIPPED, lesson_from_text

PHASES = """
signals:
  x: obs[0]
actions: [gait]
selector: gait
start: b
phases:
  a: {next: {b: {must: steps >= 3}}}
  b:
    next:
      c: {may: x > 0, must: x > 5, bonus: 2 * x}
      a: {must: x > 4 or x < -4}
      fell: {must: x == -1, end: true, bonus: -7}
  c: {final: true}
"""


def phases_after(teacher, *steps):
    return [(teacher.step([choice], [x], {}), teacher.phase)[1] for choice, x in steps]


def test_may_opens_the_selector_and_fires_only_when_picked():
    teacher = started(PHASES, [3], [0])
    assert (teacher.phase, allowed(teacher)) == ("b", [[1]])
    assert phases_after(teacher, (1, 1), (1, 1)) == ["b", "b"]
    assert allowed(teacher) == [[1, 2]]
    assert phases_after(teacher, (2, 0)) == ["c"]  # judged when the mask was made, not after the step
    assert allowed(teacher) == [[2]]


def test_picking_a_phase_that_is_not_open_does_nothing():
    assert phases_after(started(PHASES, [3], [0]), (2, 1)) == ["b"]


@pytest.mark.parametrize(("choice", "x", "phase"), [(1, 6, "c"), (1, 5, "a"), (2, -5, "a")])
def test_the_first_must_wins_even_over_a_picked_may(choice, x, phase):
    assert phases_after(started(PHASES, [3], [1]), (choice, x)) == [phase]


def test_steps_counts_the_phases_decisions_and_one_transition_fires_per_step():
    teacher = started(PHASES, [3], [0])
    assert phases_after(teacher, (1, 5), (0, 9), (0, 9), (0, 9), (1, 9)) == ["a", "a", "a", "b", "c"]


def test_counters_start_again_with_the_phase_and_the_episode():
    lesson = """
actions: [own, total]
phases: {a: {next: {a: {must: steps == 2}}}}
rules: {commands: {own: [steps / 10, steps / 10], total: [episode_steps / 10, episode_steps / 10]}}
"""
    teacher, seen = started(lesson, [21, 21]), []
    for _ in range(4):
        seen.append(allowed(teacher))
        teacher.step([0, 0], [0], {})
    assert seen == [[[11], [11]], [[12], [12]], [[11], [13]], [[12], [14]]]
    teacher.reset([0], {})
    assert allowed(teacher) == [[11], [11]]


@pytest.mark.parametrize(
    ("x", "training", "result", "phase"),
    [
        (6, True, (12, False), "c"),
        (-1, True, (-7, True), "b"),
        (6, False, (0, False), "c"),
        (-1, False, (0, False), "b"),
    ],
)
def test_bonus_and_end_act_in_training_only(x, training, result, phase):
    teacher = started(PHASES, [3], [0], training=training)
    assert (teacher.step([1], [x], {}), teacher.phase) == (result, phase)


def test_a_taught_env_pays_the_bonus_and_ends_the_episode():
    text = "actions: [push]\nphases: {a: {next: {done: {must: steps == 2, end: true, bonus: 5}}}}"
    env = maskteach.teach(gym.make("CartPole-v1"), lesson_from_text(text))
    env.reset(seed=0)
    assert [env.step(0)[1:3] for _ in range(2)] == [(1, False), (6, True)]


def test_phases_can_share_a_choice():
    lesson = """
actions: [gait]
selector: gait
phases:
  first: {choice: 1, next: {other: {may: true}}}
  other: {choice: 0, next: {again: {may: true}}}
  again: {choice: 1}
"""
    teacher = started(lesson, [2])
    assert phases_after(teacher, (1, 0), (0, 0), (0, 0), (1, 0)) == ["first", "other", "other", "again"]


def test_the_machine_makes_the_transitions(monkeypatch):
    add = Machine.add_transition

    def astray(machine, trigger, source, dest, **more):
        add(machine, trigger, source, "a" if (source, dest) == ("b", "c") else dest, **more)

    assert phases_after(started(PHASES, [3], [0]), (1, 6)) == ["c"]
    monkeypatch.setattr(Machine, "add_transition", astray)  # the teacher goes wherever the Machine does
    assert phases_after(started(PHASES, [3], [0]), (1, 6)) == ["a"]


def test_each_teacher_has_its_own_state_which_a_reset_clears():
    first = started(PHASES, [3], [0])
    second = maskteach.Teacher(first.lesson, gym.spaces.MultiDiscrete([3]))
    second.reset([0], {})
    first.step([1], [6], {})
    assert (first.phase, second.phase) == ("c", "b")
    first.reset([0], {})
    assert first.phase == "b"


@pytest.mark.parametrize(
    "name", ["on", "no", "state", "trigger", "exit_0", "a.b", "1.50", "h\u00fcfte", "a b"]
)
def test_any_name_works_for_a_phase(name):
    lesson = f"actions: [a]\nstart: {name}\nphases:\n  z: {{next: {{{name}: {{must: true}}}}}}\n"
    teacher = started(lesson + f"  {name}: {{next: {{z: {{must: true}}}}}}", [2])
    assert [teacher.phase, *phases_after(teacher, (0, 0), (0, 0))] == [name, "z", name]


ROLES = """
signals:
  left_x: obs[1]
  right_x: obs[2]
  lead: front_x - back_x
actions: [left_arm, right_arm]
roles: {front: right, back: left}
mirror: {swap: ["1:2", "2:3"]}
phases:
  go:
    commands: {front_arm: [lead, lead], back_arm: [-1, -1]}
    next: {go: {must: steps == 1, swap_roles: true}}
"""


class Still(gym.Env):
    observation_space = gym.spaces.Box(-1, 1, (3,), np.float64)
    action_space = gym.spaces.MultiDiscrete([21, 21])

    def reset(self, *, seed=None, options=None):
        return np.array([0.9, 0.1, 0.4]), {}

    def step(self, action):
        return self.reset()[0], 0.0, False, False, {"action": action.tolist()}


def test_roles_route_signals_and_rules():
    env = maskteach.teach(Still(), lesson_from_text(ROLES))
    env.reset()
    assert allowed(env.teacher) == [[0], [13]]
    obs = env.step([0, 13])[0]
    assert (env.teacher.roles, allowed(env.teacher)) == ({"front": "left", "back": "right"}, [[7], [0]])
    assert (obs.tolist(), env.step([7, 0])[4]["action"]) == ([0.9, 0.1, 0.4], [7, 0])


def test_mirroring_swaps_observations_masks_and_actions():
    env = maskteach.teach(Still(), lesson_from_text(ROLES), mirror=True)
    assert env.reset()[0].tolist() == [0.9, 0.1, 0.4]
    obs, *_, info = env.step([0, 13])
    assert (obs.tolist(), info["action"], allowed(env.teacher)) == ([0.9, 0.4, 0.1], [0, 13], [[0], [7]])
    obs, *_, info = env.step([0, 7])
    assert (obs.tolist(), info["action"]) == ([0.9, 0.1, 0.4], [7, 0])
    env.step([0, 13])
    assert env.reset()[0].tolist() == [0.9, 0.1, 0.4]


def test_walker_classic_allows_the_bins_of_the_older_style():
    info = {"left_contact": True, "right_contact": False, "left_foot_x": 0.0, "right_foot_x": 1.0}
    obs = np.zeros(24)
    teacher = started((SHIPPED / "format-1/walker-classic.yaml").read_text(), [3, 21, 21, 21, 21], obs, info)

    def expect(phase, count, gaits, swinging, planted_hip, planted_knee):
        for _ in range(count):
            legs = [planted_hip, planted_knee], [[choice] for choice in swinging]
            left, right = legs if teacher.roles["swinging"] == "right" else legs[::-1]
            assert (teacher.phase, allowed(teacher)) == (phase, [gaits, *left, *right])
            teacher.step([teacher.lesson.phase_choices()[phase]], obs, info)

    expect("start", 6, [0], (12, 9), bins(10, 11), bins(11, 16))
    expect("start", 2, [0], (12, 9), bins(0, 10), bins(11, 16))
    obs[[0, 2]] = -0.1, 0.1  # forward, with a negative pitch
    teacher.step([0], obs, info)
    expect("start", 1, [0, 1], (12, 9), bins(0, 10), bins(11, 16))
    teacher.step([1], obs, info)
    expect("plant_leg", 2, [1], (4, 11), bins(7, 11), [11])
    teacher.step([1], obs, info := info | {"right_contact": True})
    expect("switch_leg", 8, [2], (20, 0), bins(10, 12), bins(11, 15))
    expect("switch_leg", 1, [2], (20, 0), bins(7, 10), bins(11, 15))
    teacher.step([2], obs, info := info | {"left_foot_x": 2.0})  # the swinging leg leads
    expect("switch_leg", 1, [0, 2], (20, 0), bins(7, 10), bins(11, 15))
    teacher.step([0], obs, info)
    expect("lift_leg", 6, [0, 1], (12, 9), bins(10, 11), bins(11, 16))
    expect("lift_leg", 1, [0, 1], (12, 9), bins(0, 10), bins(11, 16))


@pytest.mark.parametrize("text", ["obs[0] > 0", "not obs[0] - 2", "(obs[0] > 0) + 0 * 1", "abs(obs[0] > 0)"])
def test_a_signal_made_of_truths_is_a_float(text):
    teacher = started(f"signals: {{x: '{text}'}}\nactions: [gait]", [3], [2])
    assert repr(teacher.value("x")) == "1.0"
