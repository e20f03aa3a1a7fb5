"""`teach` on each kind of space, and the wrappers."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.torch_layers import NatureCNN
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from teaching_envs import HALVES, HALVES_PAIRS, Clock, lesson, not_the_step, only, pairs, small_model

from maskteach import MaskError, RunError, TaughtPolicy, teach
from maskteach.callbacks import ActionMaskCallback
from maskteach.envs import ActionDtype, ActionRepeat, AddSelector, BinActions, pixel_frames

SELECTING = """
actions: [mode, move]
selector: mode
phases:
  wait: {allow: {move: [0]}, next: {go: {may: steps >= 2}}}
  go: {allow: {move: [3]}, final: true}
"""


@pytest.mark.parametrize("policy", ["MlpPolicy", TaughtPolicy])
@pytest.mark.parametrize(
    ("space", "names", "rule", "expected"),
    [
        (spaces.Discrete(4, start=-1), "a", "allow: {a: [-1, 2]}", {-1, 2}),
        (spaces.MultiDiscrete([2, 5]), "a, b", "allow: {b: [4]}", {(0, 4), (1, 4)}),
        (spaces.MultiDiscrete([2, 3], start=[5, -3]), "a, b", "forbid: {b: [-3, -2]}", {(5, -1), (6, -1)}),
        (
            spaces.MultiDiscrete([[2, 3], [1, 4]]),
            "a, b, c, d",
            "allow: {b: [2], d: [3]}",
            {(0, 2, 0, 3), (1, 2, 0, 3)},
        ),
        (spaces.MultiBinary(2), "a, b", "allow: {a: [1]}", {(1, 0), (1, 1)}),
        (spaces.MultiBinary([2, 1]), "a, b", "forbid: {b: [1]}", {(0, 0), (1, 0)}),
        (spaces.Box(0, 8, (2,)), "a, b", "commands: {a: [0.5, 1], b: [-1, -1]}", {(6, 0), (8, 0)}),
    ],
    ids=str,
)
def test_the_env_gets_exactly_the_allowed_actions_in_its_own_terms(space, names, rule, expected, policy):
    env = teach(Clock(space), lesson(f"actions: [{names}]\nrules: [{{{rule}}}]"), bins=5)
    ordered = {"ordered": [0, 1]} if policy is TaughtPolicy and isinstance(space, spaces.Box) else {}
    small_model(env, policy, policy_kwargs=ordered).learn(64, ActionMaskCallback())
    assert {action for _, action in pairs([env.unwrapped.log])} == expected


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (spaces.Box(-np.inf, np.inf), "no bounds"),
        (spaces.Tuple([spaces.Discrete(2), spaces.Text(3)]), "cannot mask"),
    ],
)
def test_a_space_that_cannot_be_masked_is_refused(space, message):
    with pytest.raises(MaskError, match=message):
        teach(Clock(space))


def test_a_command_in_place_of_a_choice_is_refused():
    env = teach(gym.make("Pendulum-v1"), "pendulum")
    env.reset(seed=0)
    with pytest.raises(MaskError, match="numbers of choices"):
        env.step(np.array([0.7]))


def test_end_bins_reach_the_bounds():
    env = BinActions(Clock(spaces.Box(np.float32([-2, 0]), np.float32([2, 1]))), bins=3)
    assert env.action_space == spaces.MultiDiscrete([3, 3])
    assert [env.action([k, k]).tolist() for k in range(3)] == [[-2, 0], [0, 0.5], [2, 1]]


@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: AddSelector(env, 2)], ids=["teach", "wrapper"])
def test_a_selector_is_added_and_the_env_never_sees_it(wrap):
    env = teach(wrap(Clock()), lesson(SELECTING))
    assert env.action_space == spaces.MultiDiscrete([2, 4])
    env.reset()
    masks = []
    for action in ([0, 0], [1, 0], [1, 3]):
        masks.append(env.action_masks().astype(int).tolist())
        env.step(action)
    assert masks == [[1, 0, 1, 0, 0, 0], [1, 1, 1, 0, 0, 0], [0, 1, 0, 0, 0, 1]]
    assert env.unwrapped.log == [(0, 0), (1, 0), (2, 3)]


def test_a_callback_cannot_add_a_selector():
    with pytest.raises(MaskError, match=r"maskteach\.teach"):
        small_model(Clock()).learn(1, ActionMaskCallback(lesson(SELECTING)))


def test_the_phase_and_signals_can_be_shown():
    env = teach(Clock(), lesson(HALVES), show=["phase", "clock"])
    seen = [env.reset()[0], *(env.step(0)[0] for _ in range(3))]
    assert np.array(seen).tolist() == [[100, 1, 0, 0], [101, 1, 0, 1], [102, 1, 0, 2], [103, 0, 1, 3]]
    with pytest.raises(MaskError, match="before VecNormalize"):
        teach(VecNormalize(DummyVecEnv([Clock])), lesson(HALVES), show="phase")


@pytest.mark.parametrize("vectorised", [False, True])
def test_the_phase_beside_discrete_and_dict_observations(vectorised):
    reading = lesson(HALVES.replace("obs[0]", "obs['clock'][0]"))
    for make, text, keys in (
        (lambda: gym.make("Taxi-v4"), "taxi", {"obs", "teacher"}),
        (lambda: Clock(mask=not_the_step, via="obs"), reading, {"clock", "action_mask", "teacher"}),
    ):
        env = teach(DummyVecEnv([make]) if vectorised else make(), text, show="phase")
        model = small_model(env, TaughtPolicy).learn(64, ActionMaskCallback())
        assert set(model.rollout_buffer.observations) == keys
        assert model.rollout_buffer.observations["teacher"][0].tolist() == [1, 0]
    assert pairs(model.get_env().get_attr("log")) <= HALVES_PAIRS


@pytest.mark.filterwarnings("ignore:.*(unwrapped|Box|render)")
@pytest.mark.parametrize(
    "wrap",
    [BinActions, ActionDtype, lambda env: AddSelector(env, 3), lambda env: ActionRepeat(env, 2, 0.9)],
)
def test_wrappers_pass_gymnasiums_checker_and_can_be_made_again(wrap):
    env = wrap(gym.make("Pendulum-v1"))
    check_env(env, skip_render_check=True)
    assert gym.make(env.spec).action_space == env.action_space


def test_action_dtype():
    env = ActionDtype(gym.make("Taxi-v4"), int)
    env.reset(seed=0)
    assert env.step(np.array(1))[1] == -1  # Taxi itself refuses a 0-d array
    assert ActionDtype(gym.make("Pendulum-v1"), np.float64).action(np.float32([1])).dtype == np.float64


def test_action_repeat_discounts_and_stops_at_the_end():
    env = ActionRepeat(Clock(), 4, gamma=0.5)
    env.reset()
    results = [env.step(1) for _ in range(2)]
    assert [(r[1], r[2], r[4]["discount"], r[4]["physics_steps"]) for r in results] == [
        (1.875, False, 0.0625, 4),
        (1.5, True, 0.25, 2),
    ]


def test_pixel_frames_are_stacked_channel_first_with_the_newest_last():
    env = pixel_frames(Clock(render_mode="rgb_array"))
    env.reset()
    env.step(0)
    obs, *_, info = env.step(0)
    assert (obs.shape, obs.dtype, obs[:, 0, 0].tolist()) == ((4, 84, 84), np.uint8, [0, 0, 40, 80])
    assert info["raw_obs"].tolist() == [102]
    with pytest.raises(RunError, match="rgb_array"):
        pixel_frames(Clock())


class Lamp(Clock):
    """Pays for saying whether the frame is bright, which only the pixels tell."""

    def _seen(self):
        self.is_lit = self.np_random.integers(2)
        return super()._seen()

    def step(self, action):
        reward = float(action % 2 == self.is_lit)
        obs, _, *rest = super().step(action)
        return obs, reward, *rest

    def render(self):
        return np.full((40, 40, 3), 255 * self.is_lit, np.uint8)


@pytest.mark.parametrize("policy", ["CnnPolicy", TaughtPolicy])
def test_a_cnn_learns_from_pixels_while_the_teacher_reads_the_state(policy):
    env = DummyVecEnv([lambda: pixel_frames(Lamp(render_mode="rgb_array"), size=36, frames=2)] * 8)
    model = small_model(env, policy, n_steps=16, n_epochs=3, gamma=0, learning_rate=1e-3)
    model.learn(1024, ActionMaskCallback(lesson(HALVES)))
    assert isinstance(model.policy.features_extractor, NatureCNN)
    assert model.rollout_buffer.rewards.mean() > 0.7  # guessing gives 0.5, give or take 0.05
    assert pairs(env.get_attr("log")) == HALVES_PAIRS


def test_a_mask_needs_a_reset_first():
    with pytest.raises(MaskError, match=r"reset\(\) first"):
        teach(Clock(), only(0)).action_masks()
