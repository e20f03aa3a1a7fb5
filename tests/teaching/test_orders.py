"""A lesson that states its task: orders, a reward, and roles that regroup."""

import gymnasium as gym
import numpy as np
import pytest
from lesson_kit import allowed, started
from stable_baselines3.common.env_util import make_vec_env
from teaching_envs import small_model

from maskteach import LessonError, MaskError, load_lesson, teach
from maskteach.callbacks import ActionMaskCallback
from maskteach.lesson.loading import lesson_from_text
from maskteach.lesson.task import followed

SPIN = {
    "format": 2,
    "actions": ["torque"],
    "orders": {"spin": [-4, 4], "mood": ["calm", "wild"]},
    "reward": "near(obs[2], spin, 2) + 0.1 * env_reward - command_change",
    "rules": [{"when": "mood == calm", "commands": {"torque": [-0.5, 0.5]}}],
}


def orders_seen(env, seed, decisions=200):
    rows = [env.reset(seed=seed)[0]] + [env.step([10])[0] for _ in range(decisions - 1)]
    return np.array(rows)[:, 3:]


def test_orders_are_drawn_by_the_seed_every_100_to_200_decisions_and_shown():
    env = teach(gym.make("Pendulum-v1", max_episode_steps=800), SPIN)
    first, other, again = (orders_seen(env, seed, 800) for seed in (1, 2, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    changes = np.flatnonzero(np.diff(first, axis=0).any(1))
    assert len(changes) >= 3 and 100 <= np.diff(changes).min() <= 200  # a draw may repeat the last
    assert np.abs(first[:, 0]).max() <= 4 and (first[:, 1:].sum(1) == 1).all()


def test_the_reward_is_worked_out_under_the_orders_that_the_policy_saw():
    env, plain = teach(gym.make("Pendulum-v1"), SPIN), gym.make("Pendulum-v1")
    seen, last = env.reset(seed=1)[0], None
    plain.reset(seed=1)
    for step in range(150):
        assert env.action_masks().sum() == (11 if seen[4] else 21)
        choice = 8 + step % 5
        obs, paid, *_ = plain.step(np.float32([(choice - 10) / 5]))
        change = 0 if last is None else ((choice - last) / 10) ** 2
        wanted = np.exp(-(((obs[2] - seen[3]) / 2) ** 2)) + 0.1 * paid - change
        (seen, reward, *_), last = env.step([choice]), choice
        assert reward == pytest.approx(wanted, abs=1e-4)


def test_a_given_order_holds_over_resets_and_a_list_takes_turns():
    env = teach(gym.make("Pendulum-v1"), SPIN)
    env.order(spin=np.float32(1.5))
    assert (orders_seen(env, 0) == [1.5, 1, 0]).all()
    env.order(Mood=["WILD", "calm"])
    assert orders_seen(env, 0)[[0, 59, 60, 120]].tolist() == [[1.5, 0, 1]] * 2 + [[1.5, 1, 0], [1.5, 0, 1]]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"spun": 1}, "did you mean 'spin'"),
        ({"spin": 5}, r"its range is \[-4, 4\]"),
        ({"spin": float("nan")}, "finite"),
        ({"mood": "clam"}, "did you mean 'calm'"),
    ],
)
def test_a_bad_order_is_refused(given, words):
    with pytest.raises(LessonError, match=words):
        teach(gym.make("Pendulum-v1"), SPIN).order(**given)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"orders": {"spin": {}}}, "either `range"),
        ({"orders": {"steps": [0, 1]}}, "already in use"),
        ({"signals": {"calm": "1"}}, "'calm' is already in use"),
        ({"signals": {"paid": "env_reward"}}, "only `reward` can read env_reward"),
        ({"roles_when": {"spin > 0": {"a": "x", "b": "y"}}}, "the two roles of `roles`"),
    ],
)
def test_a_bad_task_is_refused(change, words):
    with pytest.raises(LessonError, match=words):
        load_lesson(SPIN | change)


def test_a_released_lesson_may_keep_the_new_words_as_its_own_names():
    text = "signals: {near: 1, exp: 2, env_reward: 3}\nactions: [a]\nrules: [{when: near + exp == env_reward, allow: {a: 1}}]"
    assert allowed(started(text, [2])) == [[1]]


@pytest.mark.parametrize(
    ("reward", "pair"),
    [
        ("-abs(spin - obs[2])", ("obs[2]", "spin")),
        ("near(obs[2], 2 * spin, 1)", ("obs[2]", "2 * spin")),
        ("miss", ("obs[1]", "spin")),
    ],
)
def test_what_an_order_asks_of_is_read_from_the_reward(reward, pair):
    assert followed(load_lesson(SPIN | {"reward": reward, "signals": {"miss": "obs[1] - spin"}})) == {
        "spin": pair
    }


def test_in_ones_own_code_the_log_counts_the_lessons_reward_and_orders_need_teach():
    with pytest.raises(MaskError, match=r"build the model on maskteach\.teach"):
        small_model(gym.make("CartPole-v1")).learn(
            64, ActionMaskCallback({"actions": ["a"], "orders": {"x": [0, 1]}})
        )
    model = small_model(make_vec_env("CartPole-v1", 2)).learn(
        128, ActionMaskCallback({"actions": ["a"], "reward": -2})
    )
    assert model.ep_info_buffer and all(each["r"] == -2 * each["l"] for each in model.ep_info_buffer)


LEGS = """
format: 2
orders: {gait: [trot, pace, bound], turn: [-1, 1]}
actions: [fl, fr, bl, br]
roles: {up: [fl, br], down: [fr, bl]}
roles_when:
  gait == pace: {up: [fl, bl], down: [fr, br]}
  gait == bound: {up: [fl, fr], down: [bl, br]}
mirror: {flip: [turn]}
phases: {step: {allow: {up: 1, down: 0}, next: {step: {must: steps >= 2, swap_roles: true}}}}
"""


class Legs(gym.Env):
    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.MultiDiscrete([2] * 4)

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), 0.0, False, False, {"lifted": action.tolist()}


@pytest.mark.parametrize(
    ("gait", "lifted"), [("trot", [1, 0, 0, 1]), ("pace", [1, 0, 1, 0]), ("bound", [1, 1, 0, 0])]
)
def test_one_phase_serves_every_gait_and_a_mirrored_policy_sees_what_it_needs(gait, lifted):
    env, rows = teach(Legs(), lesson_from_text(LEGS), mirror=True), []
    env.reset(seed=0)
    env.order(gait=gait, turn=0.5)
    for _ in range(4):
        obs, *_, info = env.step([each[0] for each in allowed(env.teacher)])
        rows.append((info["lifted"], obs[-2:].tolist()))
    other, swapped = [1 - each for each in lifted], [-0.5, gait == "bound"]
    assert rows == [(lifted, [0.5, 0]), (lifted, swapped), (other, swapped), (other, [0.5, 0])]


@pytest.mark.parametrize("by_callback", [False, True])
def test_with_an_automatic_scale_rewards_and_costs_are_alike_whatever_the_env_pays(by_callback):
    lesson = {"format": 2, "signals": {"x": "obs[0]"}, "actions": ["a"], "rules": [{"goals": {"x": [1, 2]}}]}
    models = []
    for factor in (0.01, 100):
        env = gym.wrappers.TransformReward(
            gym.make("CartPole-v1"), lambda reward, factor=factor: factor * reward
        )
        model = small_model(env if by_callback else teach(env, lesson, reward_scale="auto"))
        models.append(
            model.learn(64, ActionMaskCallback(lesson, reward_scale="auto" if by_callback else None))
        )
        assert all(each["r"] == pytest.approx(factor * each["l"]) for each in model.ep_info_buffer)
    assert models[0].rollout_buffer.rewards == pytest.approx(models[1].rollout_buffer.rewards, abs=1e-4)
