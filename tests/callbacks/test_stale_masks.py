"""Masks and teachers that could fall behind, records that could get lost, and models without their lesson."""

import copy
import csv
import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
)
from teaching_envs import HALVES, HALVES_PAIRS, Clock, lesson, not_the_step, only, pairs, small_model

import walker_env  # noqa: F401
from maskteach import MaskError, TaughtPolicy, teach
from maskteach.callbacks import ActionMaskCallback, forget_lesson
from maskteach.envs import ActionRepeat

KINDS = {"dummy": DummyVecEnv, "subproc": lambda makers: SubprocVecEnv(makers, "fork")}
ENDING = lesson(HALVES.replace("clock >= 3", "clock >= 3, end: true, bonus: 100").replace("[0, 1]", "[1]"))


def logged(folder, *columns):
    rows = csv.DictReader((folder / "0.monitor.csv").read_text().splitlines()[1:])
    return [tuple(float(row[column]) for column in columns) for row in rows]


class Each(BaseCallback):
    def __init__(self, action):
        super().__init__()
        self.action = action

    def _on_step(self):
        self.action(self)
        return True


class Switched(Clock):
    open = 0

    def action_masks(self):
        return np.arange(4) == self.open

    def switch(self, choice):
        self.open = choice


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("is_taught", [False, True])
def test_the_env_is_asked_when_the_policy_asks(kind, is_taught):
    env = KINDS[kind]([lambda: teach(Switched()) if is_taught else Switched()])
    switch = Each(lambda callback: env.env_method("switch", callback.n_calls % 4))
    small_model(env).learn(64, [ActionMaskCallback(), switch])
    assert [action for _, action in env.env_method("get_wrapper_attr", "log")[0]] == [0, 1, 2, 3] * 16
    env.close()


@pytest.mark.parametrize("other", ["evaluation", "second model", "bare steps", "evaluation in workers"])
def test_a_teacher_does_not_lag_after_another_has_stepped_the_env(other):
    def make():
        return Clock(mask=lambda time: [True] * 4)

    bare = make()
    model = small_model(KINDS["subproc"]([make]) if "workers" in other else bare)
    callback = ActionMaskCallback(lesson(HALVES))
    model.learn(64, callback)  # it ends at time 4, in the late phase
    if other == "second model":
        small_model(bare, n_steps=7, batch_size=7).learn(7)
    elif other == "bare steps":
        bare.reset(), bare.step(0)
    else:
        forget_lesson(model)
        evaluate_policy(model, model.get_env(), 1, warn=False)
    model.learn(64, callback, reset_num_timesteps=False)
    assert pairs([model.get_env().get_attr("log")[0][-64:]]) == HALVES_PAIRS
    model.get_env().close()


def test_an_env_that_is_reset_in_the_middle_of_training_begins_anew():
    model = small_model(env := Clock())
    with pytest.warns(UserWarning, match="something else has stepped or reset the env"):
        model.learn(64, [ActionMaskCallback(lesson(HALVES)), Each(lambda c: c.n_calls % 5 or env.reset())])
    assert pairs([env.log]) <= HALVES_PAIRS


def test_a_taught_env_speaks_when_another_moves_it():
    env = teach(bare := Clock(), lesson(HALVES))
    env.reset(), bare.step(0)
    with pytest.warns(UserWarning, match="masks lag"):
        env.action_masks()
    bare.reset()
    with pytest.raises(MaskError, match=r"call reset\(\) on the taught env"):
        env.step(0)


@pytest.mark.filterwarnings("error::UserWarning")
def test_stepping_a_copy_is_no_step_of_the_env():
    env = teach(bare := Clock(), lesson(HALVES))
    env.reset()
    copy.copy(bare).step(0)
    assert (bare.time, env.action_masks().tolist()) == (0, [True, True, False, False])


@pytest.mark.parametrize("policy", ["MlpPolicy", TaughtPolicy])
@pytest.mark.parametrize("use", ["evaluate", "learn", "no lesson", "another lesson"])
def test_a_model_without_its_lesson_is_stopped_and_one_under_another_warned_of(policy, use):
    model = small_model(Clock(mask=lambda time: [True] * 4), policy).learn(
        64, ActionMaskCallback(lesson(HALVES))
    )
    expect, kind = (pytest.warns, UserWarning) if use == "another lesson" else (pytest.raises, MaskError)
    with expect(kind, match="trained under the masks of the lesson halves"):
        if use == "evaluate":
            evaluate_policy(model, model.get_env(), 1)
        else:
            model.learn(
                64,
                {"no lesson": ActionMaskCallback(), "another lesson": ActionMaskCallback(only(0))}.get(use),
            )


@pytest.mark.parametrize("policy", ["MlpPolicy", TaughtPolicy])
def test_a_saved_model_knows_its_lesson(policy, tmp_path):
    small_model(Clock(), policy).learn(64, ActionMaskCallback(lesson(HALVES))).save(tmp_path / "model")
    with warnings.catch_warnings(action="error", category=UserWarning):
        model = MaskablePPO.load(tmp_path / "model", Clock())
        evaluate_policy(model, Monitor(teach(Clock(), lesson(HALVES), training=False)), 1)
        model.learn(64, callback := ActionMaskCallback(lesson(HALVES)))
        callback.set_lesson(only(0))
        model.learn(64, callback)
    with pytest.raises(MaskError, match="but now has no lesson"):
        MaskablePPO.load(tmp_path / "model", Clock(mask=not_the_step)).learn(64, ActionMaskCallback())


@pytest.mark.parametrize("kind", [*KINDS, "teach"])
def test_episodes_that_a_lesson_ends_reach_the_monitor(kind, tmp_path):
    def make():
        return Monitor(Clock(), str(tmp_path / "0"), allow_early_resets=False, info_keywords=("time",))

    model = small_model(teach(make(), ENDING) if kind == "teach" else KINDS[kind]([make]))
    model.learn(64, ActionMaskCallback(ENDING))
    model.get_env().close()
    assert logged(tmp_path, "r", "l", "time") == [(3, 3, 3)] * 21
    assert {episode["r"] for episode in model.ep_info_buffer} == {3}


def test_a_bonus_stays_out_of_a_vec_monitor_and_its_file(tmp_path):
    model = small_model(VecMonitor(teach(DummyVecEnv([Clock]), ENDING), str(tmp_path / "0"))).learn(64)
    assert (
        {total for [total] in logged(tmp_path, "r")}
        == {episode["r"] for episode in model.ep_info_buffer}
        == {3}
    )


class Late(Clock):
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = (options or {}).get("time", 0)
        return self._seen()


@pytest.mark.parametrize("kind", KINDS)
def test_options_hold_under_stacked_frames(kind):
    env = VecFrameStack(VecNormalize(KINDS[kind]([Late])), 3)
    env.set_options({"time": 4})
    small_model(env).learn(64, ActionMaskCallback(lambda obs, info: np.arange(4) == (obs[0] - 100) % 4))
    assert env.get_attr("log")[0][:3] == [(4, 0), (5, 1), (0, 0)]
    env.close()


@pytest.mark.parametrize("taught", ["each env", "the vec env"])
def test_a_taught_eval_env_takes_the_normaliser(taught):
    if taught == "each env":
        env = VecNormalize(
            DummyVecEnv([lambda: Monitor(teach(Clock(), only(1), training=False))]), training=False
        )
    else:
        env = teach(
            VecNormalize(DummyVecEnv([lambda: Monitor(Clock())]), training=False), only(1), training=False
        )
    evaluation = MaskableEvalCallback(env, eval_freq=60, verbose=0)
    small_model(VecNormalize(DummyVecEnv([Clock]))).learn(64, [ActionMaskCallback(only(1)), evaluation])
    assert evaluation.last_mean_reward == 6 and env.obs_rms.mean == pytest.approx([102.5], abs=0.1)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("is_vec", [False, True])
def test_a_taught_env_can_be_copied_in_mid_episode(duplicate, is_vec):
    env = teach(DummyVecEnv([Clock]) if is_vec else Clock(), lesson(HALVES))
    action = np.array([0]) if is_vec else 0
    env.reset(), env.step(action), env.step(action)
    twin = duplicate(env)
    twin.step(action)
    assert [np.ravel(each.action_masks()).argmax() for each in (env, twin)] == [0, 2]


def test_the_taught_walker_can_be_pickled():
    env = teach(gym.make("maskteach/Walker-v0"), "walk", mirror=True, show=["phase"])
    first = env.reset(seed=0)[0]
    assert (pickle.loads(pickle.dumps(env)).reset(seed=0)[0] == first).all()


def widening(number):
    return lesson(
        f"format: {number}\nactions: [move]\nrules: [{{allow: {{move: [1]}}}}]\nwiden: {{by: 1, steps: [0, 200]}}"
    )


@pytest.mark.parametrize("number", [1, 2])
def test_widen_counts_physics_steps_under_the_callback_and_under_teach(number):
    small_model(ActionRepeat(Clock(), 2)).learn(64, callback := ActionMaskCallback(widening(number)))
    small_model(env := teach(ActionRepeat(Clock(), 2), widening(number))).learn(64)
    assert callback.lesson.widen.at == env.teacher.lesson.widen.at == 0.6


def test_logits_that_beat_the_mask_get_fitting_advice():
    model = small_model(Clock())
    with torch.no_grad():
        model.policy.action_net.bias[:] = torch.tensor([-1e12, 0, 0, 0])
    with pytest.raises(MaskError, match=r"was given the mask\. Huge logits"):
        model.learn(64, ActionMaskCallback(only(0)))


@pytest.mark.parametrize("way", ["callback", "teach"])
def test_only_what_the_lesson_shows_to_be_ordered_is(way, tmp_path):
    taught = lesson("actions: [item, push]\nrules: [{commands: {push: [0, 1]}}]")
    env = Clock(spaces.MultiDiscrete([200, 5]))
    model = small_model(teach(env, taught) if way == "teach" else env, TaughtPolicy)
    model.learn(64, ActionMaskCallback(taught)).save(tmp_path / "model")
    assert model.policy.ordered == MaskablePPO.load(tmp_path / "model").policy.ordered == [1]


def test_the_env_can_show_order_and_loaded_weights_keep_theirs():
    walker = teach(gym.make("maskteach/Walker-v0"), lambda obs, info: np.ones(87, bool))
    assert small_model(walker, TaughtPolicy).policy.ordered == [1, 2, 3, 4]
    old, new = (small_model(Clock(spaces.MultiDiscrete([9])), TaughtPolicy, seed=seed) for seed in (0, 1))
    new.set_parameters(old.get_parameters())
    assert new.learn(64, ActionMaskCallback(only(0))).policy.ordered == [0]
