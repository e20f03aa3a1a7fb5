"""Damping, joints that turn the other way, mirrors that flip signs, and roles with several legs."""

from random import Random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from lesson_kit import allowed, bins, started

from maskteach import LessonError, teach
from maskteach.lesson.loading import lesson_from_text
from maskteach.rollout.probing import find_joints
from maskteach.runs.starter import starter

JOINT = """
format: 2
params: {drag: 0.2}
signals: {arm: "obs[0]", arm_speed: "degrees(obs[1])"}
actions: [arm]
joints: {arm: {limits: [-90, 90], gain: 2, damping: drag, sign: %s}}
rules: [{angles: {arm: {range: [-10, 20], firm: %s}}}]
"""


@pytest.mark.parametrize(
    ("sign", "firm", "obs", "choices"),
    [
        (1, True, [0, 0], bins(7, 17)),
        (1, True, [0, 1], bins(5, 15)),
        (-1, True, [0, 1], bins(5, 15)),
        (-1, True, [0, 0], bins(3, 13)),
        (-1, True, [40, 0], bins(16, 20)),
        (1, False, [5, 1], bins(0, 16)),
        (-1, False, [5, 1], bins(4, 20)),
        (-1, False, [0, 0], bins(0, 13)),
    ],
)
def test_damping_and_sign(sign, firm, obs, choices):
    assert allowed(started(JOINT % (sign, firm), [21], obs)) == [choices]


def test_damping_needs_a_speed():
    with pytest.raises(LessonError, match="add a signal 'arm_speed'"):
        lesson_from_text(JOINT.replace("arm_speed", "rate") % (1, False))


LEGS = """
format: 2
signals: {a_left_leg: "obs[0]", a_right_leg: "obs[1]", b_left_leg: "obs[2]", b_right_leg: "obs[3]"}
actions: [a_left_leg, a_right_leg, b_left_leg, b_right_leg, tail]
roles: {up: [a_left, b_right], down: [a_right, b_left]}
mirror: {swap: ["0:1", "1:2", "2:3", "3:4"], flip: ["0:2", 4, a_left_leg, tail]}
phases:
  step:
    commands: {up_leg: [up_leg - 0.3, 1], tail: {range: [0.2, 0.6], advice: true}}
    only: {down_leg: choice < 15 and choice != last(tail)}
    next: {step: {must: up_leg > 0.2, swap_roles: true}}
"""


class Legs(gym.Env):
    observation_space, action_space = spaces.Box(-1, 1, (5,)), spaces.Box(-1, 1, (5,))

    def _seen(self):
        bounds = {"action_bounds": ([-1, -0.5, -1, -1, -0.8], 1)}
        return self.np_random.uniform(-0.5, 1, 5).astype(np.float32), bounds

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._seen()

    def step(self, action):
        self.action, (obs, info) = action, self._seen()
        return obs, 0.0, False, False, info


def test_a_role_with_several_legs_holds_for_each_and_is_their_mean_elsewhere():
    teacher = started(LEGS, [21] * 5, [0.3, 0, 0, 0.8])
    assert allowed(teacher)[:4] == [bins(10, 20), bins(0, 14), bins(0, 14), bins(15, 20)]
    teacher.step([10] * 5, [0.3, 0, 0, 0], {})
    assert teacher.roles == {"up": "a_left, b_right", "down": "a_right, b_left"}
    teacher.step([10] * 5, [0.3, 0, 0, 0.2], {})
    assert teacher.roles["up"] == "a_right, b_left"


@pytest.mark.parametrize("continuous", [False, True])
def test_a_mirror_that_flips_changes_the_view_and_nothing_that_the_env_may_do(continuous):
    lesson = lesson_from_text(LEGS.replace(" and choice != last(tail)", "") if continuous else LEGS)
    plain, mirrored = (teach(Legs(), lesson, mirror=each, continuous=continuous) for each in (False, True))
    obs, seen = plain.reset(seed=0)[0], mirrored.reset(seed=0)[0]
    rng, swaps = Random(0), 0
    for _ in range(60):
        swaps += (swapped := mirrored.teacher.swapped)
        order, signs = (
            ([1, 0, 3, 2, 4], np.array([-1, -1, 1, 1, -1])) if swapped else (range(5), np.ones(5, int))
        )
        assert np.array_equal(seen, obs[order] * signs)
        if continuous:
            action = np.array([rng.uniform(-1, 1) for _ in range(5)])
            own = action[order] * signs
        else:
            options = [
                sorted(10 + sign * (np.array(allowed(mirrored.teacher)[at]) - 10))
                for at, sign in zip(order, signs, strict=True)
            ]
            assert options == allowed(plain.teacher)
            action = np.array([rng.choice(each) for each in allowed(mirrored.teacher)])
            own = 10 + (action[order] - 10) * signs
        (obs, cost, *_), (seen, same_cost, *_) = plain.step(own), mirrored.step(action)
        assert np.allclose(
            plain.unwrapped.action, mirrored.unwrapped.action, atol=1e-6
        ) and cost == pytest.approx(same_cost)
    assert 10 < swaps < 50


def test_init_finds_the_ants_joints_and_its_gains_hold_them():
    text = starter("Ant-v5", torques=True).files["lesson.yaml"]
    lesson = lesson_from_text(text)
    assert [action.name for action in lesson.actions][:3] == [
        "front_right_hip",
        "front_right_ankle",
        "front_left_hip",
    ]
    assert (lesson.signals["front_right_hip"], lesson.signals["front_right_hip_speed"]) == (
        "degrees(obs[11])",
        "degrees(obs[25])",
    )
    assert (lesson.signals["front_left_hip"], lesson.joints["back_left_ankle"].limits) == (
        "degrees(obs[5])",
        (-70, -30),
    )
    aims = {name: sum(joint.limits) / 2 + 8 for name, joint in lesson.joints.items()}
    angles = {name: [aim - 5, aim + 5] for name, aim in aims.items()}
    env = teach(
        gym.make("Ant-v5"), lesson.to_data() | {"phases": {"hold": {"angles": angles}}}, continuous=True
    )
    env.reset(seed=0)
    for _ in range(60):
        env.step(np.zeros(8))
    assert all(abs(env.teacher.value(name) - aim) < 6 for name, aim in aims.items())
    assert all(abs(env.teacher.value(f"{name}_speed")) < 10 for name in aims)


class Arms(gym.Env):
    """Two joints, in another order than the actions. The second action lowers its angle, and its speed is negated."""

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (5,), np.float64), spaces.Box(-2, 2, (2,))

    def _seen(self):
        return np.array(
            [-self.speed[1], self.np_random.normal(), self.angle[1], self.speed[0], self.angle[0]]
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.angle, self.speed = np.zeros(2), np.zeros(2)
        return self._seen(), {}

    def step(self, action):
        self.speed += np.array([0.3, -0.2]) * action
        free = self.angle + 0.05 * self.speed
        self.angle = free.clip([-1, -0.5], [0.5, 1.5])
        self.speed *= free == self.angle
        return self._seen(), 0.0, False, False, {}


def test_joints_are_found_without_a_model_of_the_body():
    found = [(each.angle, each.speed, each.sign, each.limits) for each in find_joints(Arms()).values()]
    assert found == [
        ("degrees(obs[4])", "degrees(obs[3])", 1, (-57, 29)),
        ("degrees(obs[2])", "degrees(-obs[0])", -1, (-29, 86)),
    ]
    assert find_joints(gym.make("CartPole-v1")) == {}
