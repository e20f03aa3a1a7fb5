"""What the learner is paid, and how fast it learns."""

import gymnasium as gym
import numpy as np
import pytest
from run_kit import At, last, train

from maskteach.runs.config import Config
from maskteach.runs.folder import RunFolder
from maskteach.runs.snapshot import Metadata
from maskteach.training.learner import Learner
from maskteach.training.stack import Stop


def test_effort_is_charged_in_training_and_left_out_of_returns(tmp_path):
    def look(trainer):
        buffer = trainer.learner.model.rollout_buffer
        seen.append((buffer.actions[:4, :, 0].copy(), buffer.rewards[:4].copy()))

    seen = []
    costly = train(tmp_path, "a", [At(10, look)], steps=16, reward={"scale": 0.5, "effort_cost": 2})
    [(choices, rewards)] = seen
    # The dial pays its choice, and the command of choice c is (c - 4) / 4.
    np.testing.assert_allclose(rewards, 0.5 * (choices - 2 * abs(choices - 4) / 4))
    assert len(np.unique(choices)) > 1
    free = train(tmp_path, "b", steps=16)
    assert RunFolder.open(costly).metrics()[0]["return"] == RunFolder.open(free).metrics()[0]["return"]


def test_the_learning_rate_warms_up_and_then_falls(tmp_path):
    rows = RunFolder.open(train(tmp_path, ppo={"warmup_steps": 32})).metrics()
    rates = [row["train/learning_rate"] * 1e3 for row in rows if "validation" not in row]
    assert rates == pytest.approx([0.5 * 0.75, 0.5, 0.25, 0])


def test_schedules_run_from_their_first_value_to_their_final_one(tmp_path):
    def look(trainer):
        learner = trainer.learner
        seen.append(
            (learner.model.rollout_buffer.gamma, learner.monitor.fall_cost, learner.monitor.effort_cost)
        )

    seen = []
    reward = {"fall_cost": 10, "final_fall_cost": 50, "final_effort_cost": 2}
    train(
        tmp_path, observers=[At(2, look), At(50, look)], ppo={"gamma": 0.5, "final_gamma": 0.9}, reward=reward
    )
    np.testing.assert_allclose(seen, [(0.5, 10, 0), (0.8, 40, 1.5)])


@pytest.mark.parametrize(("least", "is_held"), [(None, False), (0.3, True)])
def test_the_spread_stays_above_its_floor(tmp_path, least, is_held):
    run = train(tmp_path, policy={"min_spread": least}, ppo={"ent_coef": -10, "learning_rate": 0.02})
    assert (np.exp(last(run).weights["log_spread"]) > 0.2999).all() == is_held


class Counting(gym.Env):
    observation_space, action_space = gym.spaces.Box(0, 9, (2,), np.int8), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        return self.np_random.integers(10, size=2, dtype=np.int8), 0.0, False, False, {}


gym.register("LearnerCounting-v0", Counting, max_episode_steps=5)


def test_whole_number_observations_are_learned_from_as_the_policy_saw_them():
    learner = Learner(Config(env="LearnerCounting-v0", envs=1), None, Metadata())

    def after_step(_):
        if learner.steps == 20:
            raise Stop

    learner.learn(after_step, lambda _: None)
    stored = learner.model.rollout_buffer.observations[5:19]
    assert np.mean(stored != stored.round()) > 0.9
