"""Each task key changes what it says it does, and nothing else."""

import json
import math

import numpy as np
import pytest

from walker_env.terrain import CELL
from walker_env.walker import Walker

LIMP, SPLITS = [0, 10, 10, 10, 10], [0, 20, 20, 0, 20]


def started(task, seed=0, **kwargs):
    env = Walker(**kwargs)
    env.reset_task(task)
    env.reset(seed=seed)
    return env


def play(env, action=SPLITS, decisions=100):
    return np.array([env.step(action)[0] for _ in range(decisions)])


def profile(env):
    """Heights above the start pad, by Box2D's own account of the edges."""
    return np.array([body.fixtures[0].shape.vertices[0][1] for body in env.terrain[-199:]]) - 10 / 3


def test_a_task_starts_at_the_next_reset_and_lasts_until_it_is_cleared():
    plain, env = play(started(None)), started(None)
    assert env.reset_task({"motor_strength": 0.5}) is None
    assert np.array_equal(play(env), plain)
    for _ in range(2):
        env.reset(seed=0)
        assert not np.array_equal(play(env), plain)
    env.reset_task({})
    env.reset(seed=0)
    assert np.array_equal(play(env), plain)


def test_all_obstacles_at_full_size_are_hardcore():
    env = started({"obstacles": ["pit", "stump", "stairs"], "obstacle_size": 1})
    hardcore = started({}, hardcore=True)
    assert (env._terrain.blocks, env._terrain.heights) == (
        hardcore._terrain.blocks,
        hardcore._terrain.heights,
    )


@pytest.mark.parametrize(("obstacles", "limit"), [(["pit"], 2000), ([], 1600)])
def test_obstacles_set_the_time_limit(obstacles, limit):
    *_, truncated, info = started({"obstacles": obstacles}, frame_skip=5000, hardcore=True).step(SPLITS)
    assert (truncated, info["physics_steps"], info["obstacle"]) == (True, limit, "")


def test_roughness_scales_the_bumps():
    plain = profile(started({}))
    assert np.ptp(plain) > 0.3
    for roughness in (0, 2.5):
        assert profile(started({"roughness": roughness})) == pytest.approx(roughness * plain, abs=1e-5)


def test_slope_tilts_the_ground_beyond_the_start_pad():
    added = profile(started({"slope": -10})) - profile(started({}))
    run = np.maximum(0, np.arange(199) - 20) * CELL
    assert added == pytest.approx(-run * math.tan(math.radians(10)), abs=1e-5)


def test_the_camera_follows_a_slope():
    env = started({"slope": 20, "roughness": 0})
    before = env.joint_poses()["left_hip"]
    climb = env._terrain.ground(env.hull.position.x + 50) - 10 / 3
    for body in [env.hull, *env.legs]:
        body.position += (50, climb)
    assert env.joint_poses()["left_hip"] == pytest.approx(before, abs=1)


def test_friction_scales_the_grip_of_the_feet():
    grips = []
    for task in ({}, {"friction": 0.25}):
        env = started(task)
        play(env)
        grips.append(env.legs[1].contacts[0].contact.friction)
    assert grips[1] == pytest.approx(0.25 * grips[0])


def test_motor_strength_scales_the_torque():
    halved = play(started({"motor_strength": 0.5}), SPLITS)
    assert np.array_equal(halved, play(started({}), [0, 15, 15, 5, 15]))


def test_pushes_follow_the_seed_and_begin_after_a_second():
    calm, pushed = play(started({})), play(started({"push": 3}))
    assert np.array_equal(pushed, play(started({"push": 3})))
    assert np.array_equal(pushed[:24], calm[:24])
    assert np.abs(pushed[:, 2] - calm[:, 2]).max() > 0.01


@pytest.mark.parametrize(("kind", "cells"), [("stump", 2), ("pit", 4)])
@pytest.mark.parametrize("size", [0, 0.5, 1])
def test_obstacle_size_scales_heights(kind, cells, size):
    terrain = started({"obstacles": [kind], "obstacle_size": size, "roughness": 0})._terrain
    surface = [terrain.ground((i + 0.5) * CELL) for i in range(199)]
    assert np.ptp(surface) == pytest.approx(size * cells * CELL, abs=1e-5)


@pytest.mark.parametrize("kind", ["stump", "stairs", "pit"])
@pytest.mark.parametrize("at_obstacle", [False, True])
def test_the_obstacle_that_ends_an_episode_is_named(kind, at_obstacle):
    env = started({"obstacles": [kind], "obstacle_size": 0.5})
    for body in [env.hull, *env.legs]:
        body.position += (4 * at_obstacle, 0.6)
    terminated = False
    while not terminated:
        _, _, terminated, truncated, info = env.step(LIMP)
        assert not truncated
        assert info["obstacle"] == (kind if terminated and at_obstacle else "")


@pytest.mark.parametrize("hardcore", [False, True])
def test_sampled_tasks_follow_the_seed_and_leave_the_terrain_alone(hardcore):
    env, undisturbed = started({}, hardcore=hardcore), started({}, hardcore=hardcore)
    tasks = env.sample_tasks(8)
    assert len({json.dumps(task) for task in tasks + env.sample_tasks(8)}) == 16
    assert all(bool(task.get("obstacles")) == hardcore for task in tasks)
    env.reset()
    undisturbed.reset()
    assert np.array_equal(profile(env), profile(undisturbed))
    env.reset(seed=0)
    assert env.sample_tasks(8) == tasks != started({}, seed=1, hardcore=hardcore).sample_tasks(8)
    for task in tasks:
        assert np.isfinite(play(started(task), decisions=2)).all()


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("rough", "expected a dict"),
        ({"roughnes": 2}, "did you mean 'roughness'"),
        ({"slope": 45}, "slope: expected a number from -30 to 30; got 45"),
        ({"push": True}, "push: expected a number"),
        ({"friction": math.nan}, "friction: expected a number"),
        ({"obstacles": "pit"}, "obstacles: expected a list"),
        ({"obstacles": ["wall"]}, "stump, stairs, pit"),
    ],
)
def test_a_bad_task_is_explained(task, message):
    with pytest.raises(ValueError, match=message):
        Walker().reset_task(task)
