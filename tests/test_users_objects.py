"""Importing and using maskteach changes no class or module of a user's, of Gymnasium's or of SB3's."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv
from teaching_envs import HALVES, Clock, lesson, small_model

from maskteach import MaskError, teach
from maskteach.callbacks import ActionMaskCallback

PROGRAM = """
import inspect, sys
import gymnasium as gym, sb3_contrib, sb3_contrib.common.wrappers, transitions
from gymnasium.envs.toy_text import TaxiEnv

class Mine(TaxiEnv):
    def step(self, action):
        return super().step(action)

class Around(gym.Wrapper):
    def step(self, action):
        return self.env.step(action)

class Anything:
    def action_mask(self, obs, info):
        return [True] * 6

def parts():
    watched = ("__main__", "gymnasium", "stable_baselines3", "sb3_contrib", "transitions")
    modules = [each for name, each in sys.modules.items() if name.startswith(watched)]
    owners = [*modules, *(each for module in modules for each in vars(module).values() if inspect.isclass(each))]
    # Python itself leaves the names that are left out, when it copies an object, warns or imports.
    return {
        owner: {
            name: each for name, each in vars(owner).items()
            if name not in ("__slotnames__", "__warningregistry__", "__annotations__", "before") and not inspect.ismodule(each)
        }
        for owner in owners
    }

def use():
    import maskteach, maskteach.envs, walker_env
    from maskteach.callbacks import ActionMaskCallback, TaughtEvalCallback
    make = lambda: gym.wrappers.TimeLimit(Around(Mine()), 20)
    callbacks = [ActionMaskCallback(["taxi", Anything()]), TaughtEvalCallback(make(), every=32, episodes=1)]
    sb3_contrib.MaskablePPO("MlpPolicy", make(), n_steps=64, n_epochs=1).learn(64, callbacks)
    maskteach.MaskableDQN("MlpPolicy", maskteach.teach(make(), Anything), learning_starts=8).learn(16)
    maskteach.check_teacher(Anything(), make())

before = parts()
use()
print(len(before), [
    (owner, name) for owner, now in parts().items() if owner in before
    for name in {*now, *before[owner]} if now.get(name) is not before[owner].get(name)
])
"""


def test_no_class_or_module_changes(tmp_path):
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    watched, changed = done.stdout.split(maxsplit=1)
    assert (int(watched) > 300, changed.strip()) == (True, "[]")


@pytest.mark.parametrize("is_remote", [False, True])
def test_an_env_and_its_wrapper_gain_no_attribute(is_remote):
    def make():
        return gym.wrappers.TimeLimit(Clock(), 5)

    env = SubprocVecEnv([make], "fork") if is_remote else DummyVecEnv([make])
    env.reset()
    before = set(env.env_method("__dir__")[0]), set(vars(env.get_attr("unwrapped")[0]))
    small_model(env).learn(64, ActionMaskCallback(lesson(HALVES)))
    after = set(env.env_method("__dir__")[0]), set(vars(env.get_attr("unwrapped")[0]))
    env.close()
    assert [
        now - old - {"_np_random", "_np_random_seed"} for now, old in zip(after, before, strict=True)
    ] == [set(), set()]


ANY_PUSH = {"format": 2, "actions": ["push"]}


@pytest.mark.parametrize("other", ["the wrapper", "the bare env"])
def test_a_step_by_another_is_noticed_with_or_without_a_count(other):
    env = teach(inner := gym.make("CartPole-v1"), ANY_PUSH)
    env.reset(seed=0), env.step(0), env.step(1)
    (inner if other == "the wrapper" else inner.unwrapped).step(0)
    expect, kind = (pytest.raises, MaskError) if other == "the wrapper" else (pytest.warns, UserWarning)
    with expect(kind, match="masks lag"):
        env.action_masks()


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_setting_that_steps_leave_alone_may_be_changed():
    env = teach(gym.make("CartPole-v1"), ANY_PUSH)
    env.reset(seed=0), env.step(0)
    env.unwrapped.gravity = 5.0
    assert env.action_masks().all()


def test_a_state_that_is_set_in_a_vec_env_is_spoken_of_and_kept():
    env = teach(DummyVecEnv([lambda: gym.make("CartPole-v1")]), ANY_PUSH)
    env.reset(), env.step(np.array([0]))
    env.venv.envs[0].unwrapped.state = np.array([1.0, 0, 0, 0])
    with pytest.warns(UserWarning, match="or set its state"):
        [[position, *_]], *_ = env.step(np.array([0]))
    assert position == 1
