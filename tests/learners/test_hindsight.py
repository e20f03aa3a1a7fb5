"""With HerReplayBuffer's own defaults, relabelled steps keep what the lesson added to the reward."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3 import SAC, TD3, HerReplayBuffer
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

from maskteach import MaskError, teach
from maskteach.callbacks import ActionMaskCallback

LESSON = {
    "format": 2,
    "signals": {"is_even": 'obs["observation"][0] % 2 == 0'},
    "actions": ["a"],
    "rules": [{"goals": {"is_even": True}}],
}


class Counting(gym.Env):
    """It counts to 4, and pays 2 for any goal."""

    observation_space = spaces.Dict(
        {key: spaces.Box(0, 4, (1,)) for key in ("observation", "achieved_goal", "desired_goal")}
    )
    action_space = spaces.Box(-1, 1, (1,))

    def compute_reward(self, achieved, desired, info):
        return np.full(len(achieved), 2.0)

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return self._obs(), {}

    def step(self, action):
        self.count += 1
        return self._obs(), 2.0, False, self.count == 4, {}

    def _obs(self):
        return {key: np.float32([self.count * (key == "observation")]) for key in self.observation_space}


def taught():
    return teach(Counting(), LESSON, continuous=True)


def drawn(kind, env, callback=None):
    model = kind("MultiInputPolicy", env, buffer_size=50, replay_buffer_class=HerReplayBuffer)
    try:
        return model.learn(24, callback).replay_buffer.sample(100)
    finally:
        env.close()


@pytest.mark.parametrize(
    ("kind", "make", "callback"),
    [
        (SAC, taught, None),
        (TD3, lambda: DummyVecEnv([taught] * 2), None),
        (SAC, lambda: teach(DummyVecEnv([Counting] * 2), LESSON, continuous=True), None),
        (SAC, lambda: SubprocVecEnv([taught], "fork"), ActionMaskCallback),
    ],
    ids=["one env", "taught envs", "a taught VecEnv", "workers"],
)
def test_each_drawn_step_has_its_own_cost(kind, make, callback):
    steps = drawn(kind, make(), callback and callback())
    is_odd = steps.next_observations["observation"].numpy() % 2
    assert 0 < is_odd.mean() < 1
    assert steps.rewards.numpy() == pytest.approx(2 - 0.2 * is_odd)


def test_a_replay_that_has_lost_the_costs_is_refused():
    env = taught()
    env.reset()
    obs, *_ = env.step(np.zeros(1, np.float32))
    with pytest.raises(MaskError, match="copy_info_dict=True"):
        env.compute_reward(obs["achieved_goal"][None], obs["desired_goal"][None], [{}])
