"""`continuous=True` and `on_forbidden`, under SB3's own learners."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from learner_envs import BATTERY, CHARGING, Battery
from sb3_contrib import TQC, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.vec_env import DummyVecEnv
from teaching_envs import HALVES, HALVES_PAIRS, Clock, lesson, only, pairs

import walker_env  # noqa: F401
from maskteach import LessonError, MaskError, teach
from maskteach.callbacks import ActionMaskCallback, TaughtEvalCallback
from maskteach.lesson.loading import edit_lesson, load_lesson

SMALL = {"learning_starts": 100, "train_freq": 16, "batch_size": 16}


@pytest.mark.parametrize("source", ["lesson", "info"])
@pytest.mark.parametrize("kind", [SAC, TD3, TQC, PPO])
def test_unmodified_learners_never_charge_past_full(kind, source):
    bare = Battery(gives_bounds=source == "info")
    env = teach(bare, CHARGING if source == "lesson" else None, continuous=True)
    settings = {"n_steps": 64, "n_epochs": 1} if kind is PPO else SMALL
    kind("MlpPolicy", env, seed=0, device="cpu", **settings).learn(192)
    assert max(bare.overshoots) <= 0 and len(set(bare.powers)) > 50


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("source", ["lesson", "info"])
@pytest.mark.parametrize("is_vec", [False, True])
def test_the_ends_are_reached_and_never_passed(dtype, source, is_vec):
    bare, rng = Battery(source == "info", dtype), np.random.default_rng(0)
    env = teach(
        DummyVecEnv([lambda: bare]) if is_vec else bare,
        CHARGING if source == "lesson" else None,
        continuous=True,
    )
    assert env.action_space == spaces.Box(-1, 1, (1,))
    for step in range(400):
        if not step % 8:
            env.reset()
        before, unit = bare.charge, rng.choice([-1, 1, 7, rng.uniform(-1, 1)])
        env.step(np.array([[unit]] if is_vec else [unit]))
        low, high = max(-before, -0.25), min(1 - before, 0.25)
        assert bare.powers[-1] == pytest.approx(low + (high - low) * (min(unit, 1) + 1) / 2, abs=1e-7)
    assert max(bare.overshoots) <= 0


def test_with_bins_the_envs_bounds_hold_too():
    env = teach(bare := Battery(gives_bounds=True), bins=11)
    env.reset(seed=0)
    assert bare.charge == 0.93 and env.action_masks().tolist() == [True] * 7 + [False] * 4


def bounds(text):
    env = teach(Battery(), lesson(f"format: 2\nactions: [power]\n{text}"), continuous=True)
    env.reset(seed=0)
    return env.action_bounds().ravel().tolist()


def test_advice_leans_the_interval_and_listed_bins_make_one():
    assert bounds("rules: [{commands: {power: {range: [0.2, 0.4], advice: true}}}]") == pytest.approx(
        [-0.4, 1]
    )
    assert bounds("rules: [{commands: {power: [0.123, 0.124]}}]") == [0.123, 0.124]
    assert bounds("rules: [{forbid: {power: [0, 1, 20]}}]") == pytest.approx([-0.8, 0.9])


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("rules: [{forbid: {power: [10]}}]", LessonError, "leaves a gap"),
        (
            "rules: [{commands: {power: [0.5, 1]}}, {when: steps, commands: {power: [0, 0.4]}}]",
            MaskError,
            "leaves nothing",
        ),
    ],
)
def test_what_no_interval_can_stand_for_is_refused(text, error, message):
    with pytest.raises(error, match=message):
        bounds(text)


def test_other_refusals():
    with pytest.raises(MaskError, match="to be in order"):
        teach(Clock(), only(1), continuous=True)
    env = teach(Battery(), lambda obs, info: np.arange(21) != 10, continuous=True)
    env.reset()
    with pytest.raises(MaskError, match="leaves a gap"):
        env.step([0])
    env = teach(Battery(), CHARGING, continuous=True)
    env.reset()
    with pytest.raises(MaskError, match="is not 1 number"):
        env.step([np.nan])


SELECTING = """
format: 2
actions: [mode, power]
selector: mode
phases:
  rest: {commands: {power: [0, 0]}, next: {work: {may: steps >= 2}}}
  work: {final: true, commands: {power: [0.4, 0.4]}}
"""


def test_a_selector_has_a_value_only_if_there_is_a_may():
    env = teach(bare := Battery(), lesson(SELECTING), continuous=True)
    env.reset()
    for mode in (1, -1, 1, -1):
        env.step([mode, 0.3])
    assert bare.powers == pytest.approx([0, 0, 0, 0.1])
    forced = lesson(SELECTING.replace("may", "must"))
    assert teach(Battery(), forced, continuous=True).action_space.shape == (1,)
    with pytest.raises(LessonError, match="start a new run"):
        env.set_lesson(forced)


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_mirrored_walker_keeps_a_rule_on_the_leg_that_it_names():
    ruled = edit_lesson(load_lesson("walk"), ("rules",), [{"commands": {"planted_knee": [0.3, 0.6]}}])
    env = teach(gym.make("maskteach/Walker-v0"), ruled, mirror=True, continuous=True)
    executed, step, sides = [], env.env.step, set()
    env.env.step = lambda action: executed.append(action) or step(action)
    env.reset(seed=0), env.action_space.seed(0)
    for _ in range(150):
        sides.add(side := env.teacher.roles["planted"])
        fell = env.step(env.action_space.sample())[2]
        assert 13 <= executed[-1][2 if side == "left" else 4] <= 16
        if fell:
            env.reset()
    assert env.action_space.shape == (4,) and len(sides) == 2


def test_the_callbacks_serve_a_continuous_env():
    bare, capped = Battery(), lesson(BATTERY.replace('"(1 - charge) / 0.25"', "0"))
    callback, scores = ActionMaskCallback(), TaughtEvalCallback(Battery(), every=64, episodes=2)
    callback.set_lesson(capped)
    SAC("MlpPolicy", teach(bare, CHARGING, continuous=True), seed=0, **SMALL).learn(64, [callback, scores])
    assert max(bare.powers) <= 0 and -1 <= scores.last_mean_return < 0


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("is_vec", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda env: DQN("MlpPolicy", env, seed=0, **SMALL),
        lambda env: A2C("MlpPolicy", env, n_steps=64, seed=0, device="cpu"),
        lambda env: RecurrentPPO(
            "MlpLstmPolicy", env, n_epochs=1, seed=0, policy_kwargs={"lstm_hidden_size": 4}
        ),
    ],
    ids=["DQN", "A2C", "RecurrentPPO"],
)
def test_the_guard_keeps_any_learner_within_the_lesson(make, is_vec):
    bare = Clock()
    make(
        teach(DummyVecEnv([lambda: bare]) if is_vec else bare, lesson(HALVES), on_forbidden="replace")
    ).learn(256)
    assert pairs([bare.log]) == HALVES_PAIRS


def test_the_guard_takes_the_nearest_choice_and_says_so():
    rules = "actions: [a, b]\nrules: [{allow: {a: [2, 6]}}, {given: {a: [6]}, allow: {b: [0]}}]"
    env = teach(bare := Clock(spaces.MultiDiscrete([9, 3])), lesson(rules), on_forbidden="replace")
    env.reset()
    infos = [env.step(action)[4] for action in ([2, 1], [4, 1], [5, 2])]
    assert [action for _, action in bare.log] == [[2, 1], [2, 1], [6, 0]]
    assert [info["action_replaced"] for info in infos] == [False, True, True]
    assert [infos[2][key].tolist() for key in ("forbidden_action", "executed_action")] == [[5, 2], [6, 0]]
    with pytest.raises(MaskError, match="did you mean 'replace'"):
        teach(Clock(), on_forbidden="replaced")
    strict = teach(Clock(), only(0), on_forbidden="error")
    strict.reset()
    with pytest.raises(MaskError, match="the mask was ignored"):
        strict.step(1)
