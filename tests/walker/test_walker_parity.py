"""The walker against Gymnasium's own, bit for bit. These tests need neither torch nor maskteach."""

import gymnasium as gym
import numpy as np
import pytest

from walker_env import STOCK_WALKER_ID, WALKER_ID, lidar
from walker_env.engine import original
from walker_env.walker import Walker

SPLITS = [0, 20, 20, 0, 20]  # comes to rest without falling


def heuristic():
    """Gymnasium's scripted walker, in bins. It gets far enough to meet rough ground and obstacles."""
    script = original.BipedalWalkerHeuristics()
    script.a = np.zeros(4)
    carry = np.zeros(4)  # the script falls unless each rounding error is made up in the next step

    def policy(obs):
        wanted = script.step_heuristic(obs) * 10 + carry
        rounded = np.clip(np.rint(wanted), -10, 10)
        carry[:] = wanted - rounded
        return np.array([0, *rounded + 10], int)

    return policy


def flailing(seed):
    rng = np.random.default_rng(seed)
    return lambda obs: rng.integers([3, 21, 21, 21, 21])


def play_beside_gymnasium(env, seed, policy, decisions=2000):
    """Assert that each step matches a fresh Gymnasium env; return the physics steps and the last step."""
    fresh = gym.make("BipedalWalkerHardcore-v3" if env.hardcore else "BipedalWalker-v3")
    obs, _ = env.reset(seed=seed)
    assert obs.tobytes() == fresh.reset(seed=seed)[0].tobytes()
    total = 0
    for _ in range(decisions):
        action = np.asarray(policy(obs))
        obs, reward, terminated, truncated, info = env.step(action)
        rewards = []
        for _ in range(env.frame_skip):
            expected, paid, *ended, _ = fresh.step(((action[1:] - 10) / 10).astype(np.float32))
            rewards.append(float(paid))
            if any(ended):
                break
        assert obs.tobytes() == expected.tobytes()
        assert abs(reward - sum(rewards)) < 1e-6
        assert [terminated, truncated] == ended
        assert (info["physics_steps"], info["fell"]) == (len(rewards), rewards[-1] == -100)
        total += len(rewards)
        if terminated or truncated:
            break
    return total, terminated, truncated, info


@pytest.mark.parametrize("hardcore", [False, True])
@pytest.mark.parametrize("frame_skip", [1, 3])
def test_a_used_walker_matches_a_fresh_gymnasium_one(hardcore, frame_skip):
    env = gym.make(WALKER_ID, hardcore=hardcore, frame_skip=frame_skip)
    for seed in range(3):
        play_beside_gymnasium(env, seed, flailing(seed), 100)
    play_beside_gymnasium(env, 3, heuristic(), 500)


def test_reaching_the_end_matches():
    env = gym.make(WALKER_ID, frame_skip=1)
    for seed in range(12, 60):  # 12 finishes on x86-64; other processors round differently
        (obs, info), policy, ended = env.reset(seed=seed), heuristic(), [False]
        while not any(ended):
            obs, _, *ended, info = env.step(policy(obs))
        if info["is_success"]:
            break
    _, terminated, _, info = play_beside_gymnasium(env, seed, heuristic())
    assert (terminated, info["is_success"], info["falls"], info["obstacle"]) == (True, True, 0, "")
    assert info["lead_swaps"] > 20


@pytest.mark.parametrize(("hardcore", "limit"), [(False, 1600), (True, 2000)])
def test_the_time_limit_counts_physics_steps(hardcore, limit):
    env = gym.make(WALKER_ID, hardcore=hardcore, frame_skip=7)  # which divides neither limit
    assert play_beside_gymnasium(env, 0, lambda obs: SPLITS)[:3] == (limit, False, True)


@pytest.mark.parametrize("hardcore", [False, True])
def test_the_whole_course_and_the_generator_match(hardcore):
    ours, theirs = Walker(hardcore=hardcore), original.BipedalWalker(hardcore=hardcore)
    for seed in range(25):
        ours.reset(seed=seed)
        theirs.reset(seed=seed)
        shapes = [[body.fixtures[0].shape.vertices for body in env.terrain] for env in (ours, theirs)]
        assert shapes[0] == shapes[1][::-1]
        assert ours.np_random.bit_generator.state == theirs.np_random.bit_generator.state


@pytest.mark.parametrize("hardcore", [False, True])
def test_the_stock_env_gives_the_same_trajectories_and_info(hardcore):
    ours, stock = gym.make(WALKER_ID, hardcore=hardcore), gym.make(STOCK_WALKER_ID, hardcore=hardcore)
    assert ours.metadata == stock.metadata
    assert (ours.observation_space, ours.action_space) == (stock.observation_space, stock.action_space)
    missed_contacts, obstacles = 0, set()
    for seed in (0, None, None, 1, 2):
        (obs, info), (expected, expected_info) = ours.reset(seed=seed), stock.reset(seed=seed)
        assert (obs.tobytes(), info) == (expected.tobytes(), expected_info)
        policy = heuristic()
        for _ in range(250):
            action = policy(obs)
            (obs, reward, *rest), (expected, paid, *expected_rest) = ours.step(action), stock.step(action)
            assert (obs.tobytes(), rest) == (expected.tobytes(), expected_rest)
            assert abs(reward - paid) < 1e-6
            terminated, _, info = rest
            missed_contacts += info["left_contact"] and not obs[8]
            if terminated:
                break
        obstacles.add(info["obstacle"])
        assert ours.joint_poses() == stock.joint_poses()
    assert missed_contacts > 0
    assert bool(obstacles - {""}) == hardcore


@pytest.mark.parametrize(
    "tasks",
    [[{}], [{}, {"roughness": 4}, {"slope": -20}, {"slope": 20}], [{}, {"obstacles": ["stump"]}, {}, {}, {}]],
)
def test_a_batch_gives_what_step_gives(tasks):
    batch, singles = [Walker() for _ in tasks], [Walker() for _ in tasks]
    for envs in (batch, singles):
        for seed, (env, task) in enumerate(zip(envs, tasks, strict=True)):
            env.reset_task(task)
            env.reset(seed=seed)
    policies, actions = [heuristic() for _ in tasks], np.full((len(tasks), 5), [0, 10, 10, 10, 10])
    step = Walker.batch_stepper(batch)
    for _ in range(200):
        for i, (obs, *rest) in enumerate(zip(*step(range(len(tasks)), actions), strict=True)):
            expected, *expected_rest = singles[i].step(actions[i])
            assert (obs.tobytes(), rest) == (expected.tobytes(), expected_rest)
            if rest[1]:
                obs, _ = batch[i].reset()
                singles[i].reset()
            actions[i] = policies[i](obs)


@pytest.mark.parametrize("task", [{}, {"roughness": 0}, {"roughness": 5, "slope": 30}])
def test_batched_lidar_has_box2d_bits_anywhere(task):
    env, rng = Walker(), np.random.default_rng(0)
    env.reset_task(task)
    env.reset(seed=0)
    xs = [*rng.uniform(-7, 100, 1000), *np.arange(200) * original.TERRAIN_STEP]  # also above each corner
    origins = np.array([(x, env._terrain.ground(x) + rng.uniform(-1, 6)) for x in xs], np.float32).tolist()
    expected = [env._lidar.cast(x, y) for x, y in origins]
    assert lidar.cast_many([env._lidar] * len(origins), origins).tolist() == expected
