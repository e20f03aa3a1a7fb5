"""The walkers as their callers see them: checkers, errors, `info` and drawing data."""

import math
import os
import pickle
import subprocess
import sys
import weakref
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env

import walker_env
from walker_env import STOCK_WALKER_ID, WALKER_ID, landscape, lidar
from walker_env.engine import b2
from walker_env.walker import Walker

both_envs = pytest.mark.parametrize("name", [WALKER_ID, STOCK_WALKER_ID])
LIMP, SPLITS, REVERSE_SPLITS = [0, 10, 10, 10, 10], [0, 20, 20, 0, 20], [0, 0, 20, 20, 20]


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


@both_envs
def test_gymnasiums_checker_passes(name):
    check_env(gym.make(name))


@both_envs
def test_sb3s_checker_passes(name):
    pytest.importorskip("stable_baselines3.common.env_checker").check_env(gym.make(name))


def test_import_is_light_and_quiet_even_with_warnings_as_errors():
    script = (
        "import sys, gymnasium, walker_env\n"
        "assert 'Box2D' not in sys.modules\n"
        f"gymnasium.make('{WALKER_ID}').reset()\n"
        "assert not {'torch', 'maskteach'} & set(sys.modules)\n"
    )
    env = {**os.environ, "PYTHONPATH": str(Path(walker_env.__file__).parents[1])}
    env.pop("PYGAME_HIDE_SUPPORT_PROMPT", None)
    done = subprocess.run(
        [sys.executable, "-Werror", "-c", script], env=env, capture_output=True, check=False
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


@both_envs
@pytest.mark.parametrize(
    ("key", "value"), [("frame_skip", 0), ("frame_skip", 1.5), ("frame_skip", True), ("hardcore", "no")]
)
def test_a_bad_argument_is_named(name, key, value):
    with pytest.raises(ValueError, match=f"{key}: expected .* got {value!r}"):
        gym.make(name, **{key: value})


@both_envs
def test_bad_actions_are_refused(name):
    env = gym.make(name)
    with pytest.raises(ResetNeeded):
        env.step(LIMP)
    env.reset(seed=0)
    for action in (
        LIMP[1:],
        [3, 0, 0, 0, 0],
        [0, 21, 0, 0, 0],
        [0, -1, 0, 0, 0],
        [0, 0.5, 0, 0, 0],
        [LIMP],
        3,
    ):
        with pytest.raises(ValueError, match="action: expected 5 whole numbers"):
            env.step(np.array(action))


def test_a_batch_moves_nothing_on_bad_input():
    envs = [Walker(), Walker()]
    for env in envs:
        env.reset(seed=0)
    with pytest.raises(ValueError, match="action: expected"):
        Walker.batch_stepper(envs)([0, 1], [LIMP, [0, 21, 0, 0, 0]])
    with pytest.raises(ValueError, match="each of 2 envs; got 1"):
        Walker.batch_stepper(envs)([0, 1], [LIMP])
    with pytest.raises(TypeError, match="unwrapped"):
        Walker.step_many([envs[0], gym.Wrapper(envs[1])], [LIMP] * 2)
    assert envs[0].step(LIMP)[0].tolist() == envs[1].step(LIMP)[0].tolist()


def test_a_batch_leaves_the_lidar_to_a_box2d_that_rounds_differently(monkeypatch):
    monkeypatch.setattr(lidar, "numpy_matches_box2d", lambda: False)
    monkeypatch.delattr(lidar, "_cast_at_edges")
    single, *batch = envs = [Walker() for _ in range(6)]
    for env in envs:
        env.reset(seed=0)
    (obs, *rest), (expected, *expected_rest) = Walker.step_many(batch, [LIMP] * 5)[4], single.step(LIMP)
    assert (obs.tolist(), rest) == (expected.tolist(), expected_rest)


def test_reset_frees_the_old_world_at_once():
    env = Walker()
    env.reset(seed=0)
    old = weakref.ref(env.world)
    env.reset()
    assert old() is None


def test_reset_keeps_ownership_of_its_shapes():
    shape = b2.b2EdgeShape()
    landscape._fixture_def(shape, 1.0)
    assert shape.thisown  # otherwise nothing frees it, and every reset leaks


@both_envs
def test_arguments_survive_pickling(name):
    env = pickle.loads(pickle.dumps(gym.make(name, frame_skip=4, hardcore=True)))
    assert (env.frame_skip, env.hardcore, env.metadata["render_fps"]) == (4, True, 12.5)
    assert type(env).metadata["render_fps"] == 25


@both_envs
def test_info_is_flat_plain_and_the_same_shape_to_the_fall(name):
    env = gym.make(name)
    _, first = env.reset(seed=0)
    kinds = {key: type(value) for key, value in first.items()}
    assert set(kinds.values()) == {bool, int, float, str}
    assert (first["physics_steps"], first["falls"], first["lead_swaps"]) == (0, 0, 0)
    terminated = False
    while not terminated:
        _, reward, terminated, _, info = env.step(LIMP)
        assert {key: type(value) for key, value in info.items()} == kinds
        assert info["fell"] == info["falls"] == terminated == (reward < -90)


def test_info_measures_a_walker_at_rest():
    env = Walker()
    env.reset(seed=0)
    for _ in range(150):
        *_, info = env.step(SPLITS)
    ground, hip = 10 / 3, env.joints[0].anchorA
    assert info["hip_height"] == pytest.approx(hip.y - ground, abs=1e-4)
    for side, shin, knee in (("left", env.legs[1], env.joints[1]), ("right", env.legs[3], env.joints[3])):
        assert info[f"{side}_contact"]
        assert 0 < info[f"{side}_foot_y"] < 0.15
        assert info[f"{side}_foot_x"] == pytest.approx(shin.GetWorldPoint((0, -17 / 30)).x - hip.x, abs=1e-4)
        assert info[f"{side}_knee_height"] == pytest.approx(knee.anchorB.y - ground, abs=1e-4)
    assert info["left_foot_x"] > 1 > -1 > info["right_foot_x"]
    weight = 10 * (env.hull.mass + 2 * env.legs[0].mass)
    assert weight < info["left_force"] + info["right_force"] < 2 * weight


def test_a_lead_swap_needs_the_other_leg_to_have_led():
    env = Walker()
    env.reset(seed=0)
    swaps = []
    for action, sign in ((SPLITS, 1), (REVERSE_SPLITS, -1), (SPLITS, 1)):
        for _ in range(50):
            obs, *_, info = env.step(action)
            if sign * (obs[4] - obs[9]) > 0.3:
                break
        swaps.append(info["lead_swaps"])
    assert swaps == [0, 1, 2]
    assert env.reset()[1]["lead_swaps"] == 0


@both_envs
def test_underlying_actions(name):
    selector, *joints = gym.make(name).get_wrapper_attr("underlying_actions")()
    assert selector is None
    assert [commands[[0, 10, 15, 20]].tolist() for commands in joints] == [[-1, 0, 0.5, 1]] * 4


@both_envs
def test_poses_and_figure_follow_the_limbs_in_the_frame(name):
    env = gym.make(name, render_mode="rgb_array")
    env.reset(seed=0)
    for _ in range(60):
        obs, *_ = env.step(SPLITS)
    frame, poses, figure = env.render(), env.get_wrapper_attr("joint_poses")(), env.metadata["figure"]
    angles = dict(zip(poses, np.degrees([obs[4], obs[6] - 1, obs[9], obs[11] - 1]), strict=True))
    pointing = {None: math.degrees(obs[0])}
    for joint, (x, y, zero) in poses.items():
        assert zero == pytest.approx(pointing[figure[joint]["parent"]] + figure[joint]["zero"], abs=1e-3)
        pointing[joint] = zero + angles[joint]
        reach, angle = 0.7 * 30 * figure[joint]["length"], math.radians(pointing[joint])
        colour = frame[int(y - reach * math.sin(angle)), int(x + reach * math.cos(angle))]
        assert colour.tolist() == ([178, 101, 152] if joint.startswith("left") else [128, 51, 102])


@pytest.mark.parametrize("metres", [0, 60])
def test_frames_look_like_gymnasiums(metres):
    frames = []
    for name in (WALKER_ID, STOCK_WALKER_ID):
        env = gym.make(name, render_mode="rgb_array", hardcore=True)
        env.reset(seed=1)
        walker = env if name == WALKER_ID else env._episode.unwrapped
        for body in [walker.hull, *walker.legs]:
            body.position += (metres, 2)
        env.step(LIMP)
        frames.append(env.render())
    assert (frames[0].shape, frames[0].dtype) == ((400, 600, 3), np.uint8)
    assert (np.abs(frames[0].astype(int) - frames[1]).max(axis=2) > 20).mean() < 0.01


def test_human_mode_shows_each_step():
    import pygame

    env = gym.make(WALKER_ID, render_mode="human")
    env.reset(seed=0)
    env.step(LIMP)
    assert pygame.display.get_surface().get_at((300, 399))[:3] == (102, 153, 76)
    env.close()
    assert not pygame.display.get_init()
