"""Masks under other names and in other places, and wrappers that repeat an action."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnvWrapper, VecNormalize
from teaching_envs import OWN_PAIRS, Clock, not_the_step, pairs, small_model

from maskteach import MaskError, teach
from maskteach.callbacks import ActionMaskCallback
from maskteach.envs import ActionRepeat, MaskFrom, flat_observations

T, F = True, False


def anything(obs, info):
    return [T] * 4


class Method(Clock):
    def valid_action_mask(self):
        return not_the_step(self.time)


class Property(Clock):
    action_masks = property(lambda self: not_the_step(self.time))


class Attribute(Clock):
    def _seen(self):
        self.legalMoves = not_the_step(self.time)
        return super()._seen()


class InInfo(Clock):
    def _seen(self):
        obs, info = super()._seen()
        return obs, info | {"me": {"mask": not_the_step(self.time)}}


class Nested(Clock):
    def __init__(self):
        super().__init__(mask=not_the_step, via="obs")
        self.observation_space = spaces.Dict(me=self.observation_space)

    def _seen(self):
        obs, info = super()._seen()
        return {"me": obs}, info


SOURCES = {
    Method: "valid_action_mask",
    Property: "action_masks",
    Attribute: "legalMoves",
    InInfo: 'info["me"]["mask"]',
    Nested: 'obs["me"]["action_mask"]',
}


@pytest.mark.parametrize("where", ["here", "worker"])
@pytest.mark.parametrize("kind", SOURCES)
def test_a_mask_in_another_place_is_named(kind, where):
    def make():
        return Monitor(wrappers.FlattenObservation(kind()))

    env = DummyVecEnv([make]) if where == "here" else SubprocVecEnv([make], "fork")
    with pytest.raises(MaskError, match="looks like a mask") as caught:
        teach(env, anything).reset()
    assert f"MaskFrom(env, {SOURCES[kind]!r})" in str(caught.value)
    env.close()


@pytest.mark.parametrize("value", [[0, 1, 2, 3], ["up", "down"], np.zeros((8, 8))])
def test_what_only_has_such_a_name_is_warned_of(value):
    env = Clock()
    env.possible_actions = value
    with pytest.warns(UserWarning, match="looks like a mask, which is not used: possible_actions"):
        teach(env, anything).reset()
    env.possible_actions = [0, 2]
    with pytest.raises(MaskError, match="possible_actions"):
        teach(env, anything).reset()


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("kind", SOURCES)
def test_a_named_source_holds(kind):
    inner = kind()
    small_model(flat_observations(MaskFrom(inner, SOURCES[kind]))).learn(256, ActionMaskCallback(anything))
    assert pairs([inner.log]) == OWN_PAIRS


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("make", [lambda: gym.make("Taxi-v4"), lambda: MaskFrom(Method()), Clock])
def test_no_warning_where_nothing_is_lost(make):
    env = make()
    env = teach(env, lambda obs, info: np.ones(env.action_space.n, bool))
    env.reset(seed=0)
    assert env.step(int(env.action_masks().argmax()))[2] is False


def mask_of(env):
    env = teach(env)
    env.reset()
    return env.action_masks().tolist()


def test_a_source_of_indices_and_one_that_is_absent():
    env = Clock(spaces.Discrete(4, start=1))
    env.legal = lambda: [4, 2]
    assert mask_of(MaskFrom(env, "legal()", indices=True)) == [F, T, F, T]
    with pytest.raises(MaskError, match=r'the env has no info\["legal"\]'):
        mask_of(MaskFrom(env, 'info["legal"]'))


def test_a_no_op_stands_in_where_nothing_is_legal():
    def make():
        return Clock(spaces.MultiDiscrete([2, 3]), lambda time: [F, T, F, F, F])

    assert mask_of(MaskFrom(make(), no_op=[0, 2])) == [F, T, F, F, T]
    with pytest.raises(MaskError, match=r"dimension 1 is empty.*no_op"):
        mask_of(make())
    with pytest.raises(MaskError, match="no_op is 2"):
        MaskFrom(make(), no_op=2)


def test_masks_shaped_like_the_action_grid_or_padded():
    grid = np.ones((2, 2, 5), bool)
    grid[1, 0, [0, 3]] = F
    space = spaces.MultiDiscrete(np.tile([3, 2], (2, 2, 1)))
    assert mask_of(Clock(space, lambda time: grid)) == grid.ravel().tolist()
    assert mask_of(Clock(spaces.MultiDiscrete([2, 3]), lambda time: [[0, 1, 0], [1, 1, 0]])) == [
        F,
        T,
        T,
        T,
        F,
    ]
    with pytest.raises(MaskError, match="dimension 0 has 3 flags for 2"):
        mask_of(Clock(spaces.MultiDiscrete([2, 3]), lambda time: [[0, 1, 1], [1, 1, 0]]))


class Passing(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        return self.venv.step_wait()

    def masks(self):
        return [not_the_step(time) for time in self.venv.get_attr("time")]


class PlainMethod(Passing):
    action_masks = Passing.masks


class Answering(Passing):
    def has_attr(self, name):
        return name == "action_masks" or self.venv.has_attr(name)

    def env_method(self, name, *args, **kwargs):
        return self.masks() if name == "action_masks" else self.venv.env_method(name, *args, **kwargs)


@pytest.mark.parametrize("kind", [PlainMethod, Answering])
def test_the_mask_of_a_vec_env_wrapper_holds(kind):
    base = DummyVecEnv([Clock] * 2)
    small_model(VecNormalize(kind(base))).learn(256, ActionMaskCallback(anything))
    assert pairs(base.get_attr("log")) == OWN_PAIRS
    with pytest.raises(MaskError, match="put the masks' wrapper innermost"):
        teach(kind(VecNormalize(base)), anything)


def test_a_vec_env_wrappers_mask_under_another_name_is_named():
    with pytest.warns(UserWarning, match=r"Passing\.masks looks like a mask"):
        teach(Passing(DummyVecEnv([Clock])), anything)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("via", ["method", "info", "obs"])
def test_action_repeat_stops_where_the_action_becomes_illegal(via):
    inner = Clock(mask=not_the_step, via=via)
    env = teach(wrappers.ClipReward(ActionRepeat(inner, 3), 0, 9))
    env.reset()
    assert [env.step(action)[4]["physics_steps"] for action in (2, 1)] == [2, 3]
    assert inner.log == [(0, 2), (1, 2), (2, 1), (3, 1), (4, 1)]


class Hold(gym.Wrapper):
    def step(self, action):
        self.env.step(action)
        return self.env.step(action)


def test_a_wrapper_that_passes_on_a_forbidden_action_is_stopped():
    env = teach(Hold(inner := Clock(mask=not_the_step, via="info")))
    env.reset()
    with pytest.raises(MaskError, match="Hold passes on the action 1"):
        env.step(1)
    assert inner.log == [(0, 1)]


@pytest.mark.parametrize(
    "wrap", [lambda env: wrappers.MaxAndSkipObservation(env, 2), lambda env: wrappers.StickyAction(env, 0.5)]
)
def test_a_stock_repeat_ends_where_the_action_is_forbidden(wrap):
    env = teach(wrap(inner := Clock(mask=not_the_step, via="info")))
    env.reset(seed=0)
    for _ in range(4):
        env.step((len(inner.log) + 1) % 4)
    assert inner.log and all(not_the_step(step)[action] for step, action in inner.log)


def test_clip_action_keeps_the_bounds_that_it_clips_to():
    env = teach(wrappers.ClipAction(gym.make("Pendulum-v1")), lambda obs, info: [F, F, T], bins=3)
    env.reset(seed=0)
    env.step([2])
    assert env.unwrapped.last_u == 2
