"""The forms that an env's own mask may take, and the ways in which one could be lost."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.wrappers import FlattenObservation, TransformAction
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv
from teaching_envs import Clock, not_the_step, only

from maskteach import MaskError, teach
from maskteach.envs import ActionDtype, AddSelector

T, F = True, False


def first_mask(env):
    env.reset()
    return np.ravel(env.action_masks()).tolist()


def mask_of(mask, space=None, via="method"):
    return first_mask(teach(Clock(space or spaces.MultiDiscrete([2, 3]), lambda time: mask, via)))


@pytest.fixture(params=["here", "in a worker"])
def taught(request):
    """Teaches a VecEnv of one env."""
    made = []

    def build(make):
        here = request.param == "here"
        made.append(DummyVecEnv([make]) if here else SubprocVecEnv([make], start_method="fork"))
        return teach(made[-1])

    yield build
    for env in made:
        env.close()


@pytest.mark.parametrize("via", ["method", "info"])
@pytest.mark.parametrize(
    "mask",
    [
        [T, F, F, T, T],
        (1, 0, 0, 1, 1),
        np.array([1.0, 0, 0, 1, 1]),
        np.array([[1, 0, 0, 1, 1]], np.int8),
        torch.tensor([T, F, F, T, T]),
        [[T, F], [F, T, T]],
        (np.array([1, 0], np.int8), np.array([0, 1, 1], np.int8)),
        np.array([[T, F], [F, T, T]], dtype=object),
    ],
)
def test_every_form_reads_the_same(mask, via):
    assert mask_of(mask, via=via) == [T, F, F, T, T]


def test_masks_in_the_shape_of_their_space():
    assert mask_of([[1, 0], [0, 1]], spaces.Discrete(4)) == [T, F, F, T]
    assert mask_of([[1, 0], [1, 1]], spaces.MultiBinary(2)) == [T, F, T, T]
    nested = (([1, 0], [0, 1]), ([1], [0, 1, 1]))
    assert mask_of(nested, spaces.MultiDiscrete([[2, 2], [1, 3]])) == [T, F, F, T, T, F, T, T]


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        ([T, T, T], r"has 3 flags, but dimensions of sizes \[2, 3\] need 5"),
        ([[T, T], [T, T]], "dimension 1 has 2 flags for 3 choices"),
        ([[T, T]] * 3, "3 rows for 2 dimension"),
        ([[0, 1], [0, 2]], "dimension 1 .* list of indices"),
        ([[0, 1], [0, 1, 2]], "dimension 1 .* list of indices"),
        ({0, 2}, "list of indices"),
        ([0, 0.0, 0, -np.inf, 0], "dimension 0 is empty.*mask == 0|dimension 1 .*additive"),
        ([0, -np.inf, 0, 0, 0], "dimension 0 .*additive"),
        ([0, -1e9, 0, 0, 0], "dimension 0 .*additive"),
        ([1, 1, 1, np.nan, 1], "dimension 1 holds NaN"),
        ([1, 1, 0.5, 1, 1], "dimension 1 holds 0.5"),
        ([T, T, F, F, F], "dimension 1 is empty"),
        (None, "the mask is None"),
        (True, "single value"),
        (list("11111"), "action_masks"),
    ],
)
def test_a_bad_mask_names_the_dimension_and_the_cause(mask, message):
    with pytest.raises(MaskError, match=message):
        mask_of(mask)


def test_an_index_list_for_a_discrete_action():
    with pytest.raises(MaskError, match=r"dimension 0 .*\[0, 2\] looks like a list of indices"):
        mask_of([0, 2], spaces.Discrete(4))


def test_a_clash_with_the_lesson_names_both_sides():
    env = teach(Clock(mask=not_the_step), only(0))
    with pytest.raises(
        MaskError, match=r"dimension 0 \(move\) is empty: the env's own mask allows \[1, 2, 3\]; rules"
    ):
        first_mask(env)


def test_an_empty_mask_after_the_last_step_is_no_fault(taught):
    env = taught(lambda: Clock(mask=lambda time: [time < 6] * 4, via="info"))
    env.reset()
    assert [env.step(np.array([0]))[2][0] for _ in range(7)] == [F] * 5 + [T, F]


def test_a_mask_that_stops_coming_is_an_error():
    env = teach(inner := Clock(mask=not_the_step, via="info"), only(1))
    env.reset()
    inner.via = None
    with pytest.raises(MaskError, match=r'info\["action_mask"\] is missing'):
        env.step(1)


def masked_twice():
    return ActionMasker(Clock(mask=not_the_step), lambda env: [T, T, T, F])


def test_action_masker_does_not_replace_an_inner_mask():
    assert first_mask(teach(masked_twice())) == [F, T, T, F]
    assert first_mask(teach(DummyVecEnv([masked_twice]))) == [F, T, T, F]
    workers = SubprocVecEnv([masked_twice], start_method="fork")
    assert first_mask(teach(workers)) == [F, T, T, F]
    workers.close()


def reversed_actions(env):
    return TransformAction(env, lambda action: 3 - action, env.action_space)


def test_an_action_wrapper_outside_a_mask_speaks(taught):
    with pytest.raises(MaskError, match=r"changes actions outside .*action_masks"):
        taught(lambda: reversed_actions(Clock(mask=not_the_step)))
    env = taught(lambda: reversed_actions(Clock(mask=not_the_step, via="info")))
    env.reset()
    assert env.action_masks()[0, 3]
    with pytest.raises(MaskError, match="TransformAction passes on the action 0"):
        env.step(np.array([3]))


def test_a_wrapper_that_drops_the_mask_from_the_observation_speaks(taught):
    with pytest.raises(MaskError, match=r'drops obs\["action_mask"\]'):
        taught(lambda: FlattenObservation(Clock(mask=not_the_step, via="obs"))).reset()


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("via", ["method", "info", "obs"])
def test_wrappers_that_keep_the_mask_are_let_be(taught, via):
    assert first_mask(taught(lambda: ActionDtype(Clock(mask=not_the_step, via=via)))) == [F, T, T, T]
    selecting = taught(lambda: AddSelector(Clock(mask=not_the_step, via=via), 2))
    assert first_mask(selecting) == [T, T, F, T, T, T]


def test_taxis_own_mask_is_found():
    env = teach(gym.make("Taxi-v4"))
    _, info = env.reset(seed=3)
    assert env.action_masks().tolist() == (info["action_mask"] == 1).tolist()
