"""TaughtEvalCallback scores the policy as it acts in training."""

import sqlite3
import threading
from copy import deepcopy

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnvWrapper, VecFrameStack, VecNormalize

import maskteach
from maskteach.callbacks import ActionMaskCallback, TaughtEvalCallback


class Echo(gym.Env):
    """Its return spells out the actions that it got."""

    observation_space, action_space = gym.spaces.Box(-9, 9, (2,)), gym.spaces.Discrete(4)

    def action_masks(self):
        return [True, True, True, False]

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return self.view(), {}

    def view(self):
        return np.float32([3 * np.sin(2 * self.count + 1), 3 * np.cos(5 * self.count)])

    def step(self, action):
        self.count += 1
        return self.view(), float(action) * 3**self.count, self.count == 8, False, {}


class Passing(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        return self.venv.step_wait()


class Summed(Passing):
    """It shows the sum of the episode's observations, so it has a state."""

    def reset(self):
        self.lock, self.sums = threading.Lock(), self.venv.reset()
        return -self.sums

    def step_wait(self):
        obs, rewards, dones, infos = self.venv.step_wait()
        self.sums[dones] = 0
        self.sums += obs
        return -self.sums, rewards, dones, infos


class Rotated(Passing):
    def step_async(self, actions):
        self.venv.step_async((actions + 1) % 3)


class Twice(Passing):
    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        self.venv.step(self.actions)
        return self.venv.step(self.actions)


STACKS = {
    "state": Summed,
    "actions": Rotated,
    "repeats": Twice,
    "frames": lambda venv: VecNormalize(VecFrameStack(Summed(venv), 3), norm_reward=False),
}


def earned(model, wrap):
    """By a plain loop, on a new stack."""
    venv = wrap(DummyVecEnv([lambda: gym.wrappers.RecordEpisodeStatistics(Echo())]))
    if isinstance(venv, VecNormalize):
        venv.obs_rms, venv.training = deepcopy(model.env.obs_rms), False
    obs, state, dones = venv.reset(), None, [False]
    while not dones[0]:
        actions, state = model.predict(obs, state, deterministic=True, action_masks=Echo().action_masks())
        obs, _, dones, infos = venv.step(actions)
    return infos[0]["episode"]["r"]


def trained(wrap, *callbacks, kind=MaskablePPO, policy="MlpPolicy"):
    model = kind(policy, wrap(DummyVecEnv([Echo] * 3)), n_steps=10, batch_size=30, learning_rate=0, seed=1)
    return model.learn(30, [ActionMaskCallback(), *callbacks])


@pytest.mark.parametrize("name", STACKS)
def test_the_score_is_what_the_policy_earns_behind_its_wrappers(name):
    scores = TaughtEvalCallback(Echo(), every=30, episodes=2)
    model = trained(STACKS[name], scores)
    assert scores.last_mean_return == earned(model, STACKS[name])
    assert name == "frames" or scores.last_mean_return != earned(model, Passing)


def test_a_recurrent_policy_keeps_its_state_behind_a_wrapper_that_repeats_steps():
    scores = TaughtEvalCallback(Echo(), every=30, episodes=2)
    model = trained(Twice, scores, kind=maskteach.MaskableRecurrentPPO, policy="MlpLstmPolicy")
    assert scores.last_mean_return == earned(model, Twice)


def test_training_sees_the_same_with_and_without_evaluations():
    callbacks = [TaughtEvalCallback(Echo(), every=9, episodes=1)], []
    first, second = (trained(STACKS["frames"], *each).rollout_buffer for each in callbacks)
    assert (first.observations == second.observations).all() and (first.actions == second.actions).all()


def test_a_wrapper_that_cannot_be_copied_is_refused_by_name():
    def wrap(venv):
        logged = Passing(venv)
        logged.database = sqlite3.connect(":memory:")
        return logged

    with pytest.raises(maskteach.MaskError, match="Passing, but its attribute database"):
        trained(wrap, TaughtEvalCallback(Echo()))


def test_an_env_that_lacks_a_wrapper_of_the_observation_is_refused():
    model = MaskablePPO("MlpPolicy", gym.wrappers.TransformObservation(Echo(), np.negative, None))
    with pytest.raises(maskteach.MaskError, match="lacks TransformObservation"):
        model.learn(8, [ActionMaskCallback(), TaughtEvalCallback(Echo())])


@pytest.mark.filterwarnings("ignore:Training and eval env")
def test_sb3s_callback_is_refused_where_its_env_gathers_statistics_of_its_own():
    envs = [gym.wrappers.NormalizeObservation(Echo()) for _ in range(2)]
    with pytest.raises(maskteach.MaskError, match="statistics of its own"):
        MaskablePPO("MlpPolicy", envs[0]).learn(8, [ActionMaskCallback(), MaskableEvalCallback(envs[1])])
