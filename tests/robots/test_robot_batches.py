"""Many robots in one batch."""

import gymnasium as gym
import numpy as np
import pytest

from maskteach.envs import TaskFamily
from maskteach.envs.infos import Infos
from maskteach.envs.stepping import Stepper
from maskteach.parallel.vec_env import RunVecEnv
from maskteach.robots import ROBOT_ID
from maskteach.robots.preparing import prepared

MOVES = np.random.default_rng(0).uniform(-0.5, 0.5, (40, 6, 12))


def started(count, **kwargs):
    envs = [gym.make(ROBOT_ID, **kwargs) for _ in range(count)]
    for seed, env in enumerate(envs):
        env.reset(seed=seed)
    return envs


def varied():
    return TaskFamily(gym.make(ROBOT_ID, seconds=0.2))


def played(**settings):
    venv = RunVecEnv(varied, 6, retry=0.5, **settings)
    venv.seed(0)
    venv.reset()
    steps = [venv.step(moves) for moves in MOVES]
    venv.close()
    return steps


@pytest.mark.parametrize("settings", [{"workers": 2}, {"threads": 2}], ids=str)
def test_results_do_not_depend_on_how_robots_are_shared_out(settings):
    expected = played()
    assert {bool(info["task"]["rough"]) for *_, infos in expected for info in infos} == {False, True}
    for (*arrays, infos), (*same_arrays, same_infos) in zip(played(**settings), expected, strict=True):
        assert isinstance(infos, Infos) and list(infos.dicts) == arrays[2].nonzero()[0].tolist()
        np.testing.assert_equal([arrays, list(infos)], [same_arrays, list(same_infos)])


def test_a_row_of_a_vec_env_is_what_that_robot_does_alone():
    venv, alone = RunVecEnv(varied, 6), varied()
    venv.seed(0)
    assert np.array_equal(venv.reset()[4], alone.reset(seed=4)[0])
    for moves in MOVES:
        observations, rewards, dones, infos = venv.step(moves)
        obs, reward, terminated, truncated, info = alone.step(moves[4])
        assert (rewards[4], dones[4]) == (np.float32(reward), terminated or truncated)
        if dones[4]:
            info |= {"terminal_observation": obs, "TimeLimit.truncated": truncated}
            obs, _ = alone.reset()
        np.testing.assert_equal([observations[4], infos[4]], [obs, info])


def test_a_robot_goes_on_where_it_was_whoever_steps_it():
    envs, twins = started(3), started(3)
    for each in (envs, twins):
        each[0].unwrapped.model.opt.gravity[2] = -3
    everyone, last_two = Stepper(envs), Stepper(envs[1:])
    for moves in MOVES[:5]:
        for each in (envs, twins):
            each[2].unwrapped.shove(0.2)
        for stepper, rows, stepped in [(everyone, [2, 0], [2, 0]), (last_two, [0, 1], [1, 2])]:
            obs, *_ = stepper.step(moves[:2], np.array(rows))
            assert np.array_equal(
                obs, [twins[at].step(move)[0] for at, move in zip(stepped, moves, strict=False)]
            )
        assert np.array_equal(envs[1].step(moves[3])[0], twins[1].step(moves[3])[0])


def test_a_robots_model_and_data_are_heeded_and_touch_no_other():
    envs = started(3)
    stepper = Stepper(envs)
    envs[0].unwrapped.model.opt.gravity[2] = 9.81
    envs[1].unwrapped.data.qpos[2] = 5
    for _ in range(20):
        *_, infos = stepper.step(np.zeros((3, 12)))
    floating, dropped, standing = infos.columns["height"]
    assert floating > 0.8 and dropped == pytest.approx(5 - 9.81 * 0.4**2 / 2, abs=0.05) and standing < 0.4


@pytest.mark.parametrize("has_data", [False, True])
def test_a_simulation_that_fails_ends_its_episode_alone(has_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes its log there
    envs = started(2)
    stepper = Stepper(envs)
    assert not has_data or envs[1].unwrapped.data.time == 0
    envs[1].unwrapped.shove(1e12)
    with pytest.warns(UserWarning, match="simulation failed, which ends its episode.* unstable"):
        _, rewards, terminated, _, infos = stepper.step(np.zeros((2, 12)))
    assert terminated.tolist() == infos.columns["fell"].tolist() == [False, True] and rewards[1] == 0
    envs[1].reset()
    assert not stepper.step(np.zeros((2, 12)))[2].any()


def test_robots_of_two_files_are_stepped_each_as_its_own():
    weak = prepared().text.replace("<option ", '<option gravity="0 0 -1" ')
    envs, twins = (started(1) + started(1, robot=weak) for _ in range(2))
    obs, *_ = Stepper(envs).step(np.zeros((2, 12)))
    assert np.array_equal(obs, [twin.step(np.zeros(12))[0] for twin in twins]) and (obs[0] != obs[1]).any()


def test_bad_steps_are_refused_before_any_robot_moves():
    envs = [*started(1), gym.make(ROBOT_ID)]
    stepper = Stepper(envs)
    with pytest.raises(gym.error.ResetNeeded):
        stepper.step(np.zeros((2, 12)))
    envs[1].reset()
    with pytest.raises(ValueError, match=r"an action is 12 numbers from -1 to 1, not \[nan"):
        stepper.step(np.array([[0] * 12, [np.nan] * 12]))
    assert envs[0].unwrapped.data.time == 0


def test_a_robot_is_drawn_alike_on_any_ground():
    flat, rough = (TaskFamily(gym.make(ROBOT_ID), [task]) for task in ({}, {"rough": 0.1}))
    for env in (flat, rough):
        env.reset(seed=0)
        env.unwrapped.data.qpos[2] = 1
        env.step(np.zeros(12))
    assert np.array_equal(flat.unwrapped.render(), rough.unwrapped.render())
