"""ActionMaskCallback on an unmodified MaskablePPO. The envs' own logs say what was done."""

import pickle
from contextlib import suppress

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from sb3_contrib.common.envs import (
    InvalidActionEnvDiscrete,
    InvalidActionEnvMultiBinary,
    InvalidActionEnvMultiDiscrete,
)
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback, EveryNTimesteps
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
)
from teaching_envs import (
    HALVES,
    HALVES_PAIRS,
    OWN_PAIRS,
    Clock,
    lesson,
    not_the_step,
    only,
    pairs,
    small_model,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from maskteach import LessonError, MaskError, TaughtPolicy, teach
from maskteach.callbacks import ActionMaskCallback


def subproc(make):
    return SubprocVecEnv([make] * 2, start_method="fork")


STACKS = {
    "one env": lambda make: make(),
    "dummy": lambda make: DummyVecEnv([make] * 3),
    "subproc": subproc,
    "normalised": lambda make: VecNormalize(VecMonitor(DummyVecEnv([make] * 2))),
    "normalised subproc": lambda make: VecNormalize(subproc(make)),
    "stacked frames": lambda make: VecFrameStack(VecNormalize(DummyVecEnv([make] * 2)), 3),
}


def seen(model):
    return pairs(model.get_env().get_attr("log"))


class At(BaseCallback):
    """Runs an action after one step, and stops training if that returns False."""

    def __init__(self, call, action):
        super().__init__()
        self.call, self.action = call, action

    def _on_step(self):
        return self.n_calls != self.call or self.action() is not False


@pytest.mark.parametrize("stack", STACKS)
def test_exactly_the_allowed_actions_reach_the_env_in_every_learn(stack):
    model = small_model(STACKS[stack](Clock))
    env, callback = model.get_env(), ActionMaskCallback(lesson(HALVES))
    model.learn(128, callback)
    model.learn(64, callback, reset_num_timesteps=False)
    model.learn(64, ActionMaskCallback(lesson(HALVES)))
    assert seen(model) == HALVES_PAIRS
    assert model.get_env() is env and not env.has_attr("action_masks")
    env.close()


@pytest.mark.parametrize("stack", ["one env", "subproc", "normalised"])
@pytest.mark.parametrize("via", ["method", "info", "obs"])
def test_with_no_lesson_the_envs_own_mask_holds(stack, via):
    env = (
        STACKS[stack](lambda: Clock(mask=not_the_step, via=via))
        if (stack, via) != ("normalised", "obs")
        else (VecNormalize(DummyVecEnv([lambda: Clock(mask=not_the_step, via=via)]), norm_obs_keys=["clock"]))
    )
    model = small_model(env, "MultiInputPolicy" if via == "obs" else "MlpPolicy")
    model.learn(192, ActionMaskCallback())
    assert seen(model) == OWN_PAIRS
    model.get_env().close()


@pytest.mark.parametrize("stack", ["dummy", "subproc"])
def test_the_lesson_is_intersected_with_the_envs_own_mask(stack):
    model = small_model(STACKS[stack](lambda: Clock(mask=not_the_step, via="info")))
    model.learn(128, ActionMaskCallback(lesson(HALVES)))
    assert seen(model) == HALVES_PAIRS & OWN_PAIRS
    model.get_env().close()


def test_a_second_learn_goes_on_in_mid_episode():
    model = small_model(env := Clock())
    for _ in range(2):
        model.learn(64, ActionMaskCallback(lesson(HALVES)), reset_num_timesteps=False)
    assert [time for time, _ in env.log] == [step % 6 for step in range(128)]
    assert seen(model) == HALVES_PAIRS


@pytest.mark.parametrize("stop", [lambda: False, lambda: 1 / 0], ids=["early stop", "exception"])
def test_learning_goes_on_after_an_interruption(stop):
    model = small_model(env := Clock())
    with suppress(ZeroDivisionError):
        model.learn(64, [ActionMaskCallback(lesson(HALVES)), At(3, stop)])
    model.learn(64, ActionMaskCallback(only(3)), reset_num_timesteps=False)
    assert {action for _, action in env.log[3:]} == {3}
    assert model.rollout_buffer.observations.ravel().tolist() == [100 + time for time, _ in env.log[3:]]
    assert isinstance(model.get_env(), DummyVecEnv)


@pytest.mark.parametrize("place", ["env", "vec env", "worker", "second callback"])
def test_an_env_is_never_taught_twice(place):
    paying = lesson(HALVES.replace("clock >= 3", "clock >= 3, bonus: 10"))
    env = {
        "env": lambda: teach(teach(Clock(), paying), paying),
        "vec env": lambda: teach(teach(DummyVecEnv([Clock]), paying), paying),
        "worker": lambda: subproc(lambda: teach(Clock(), paying)),
        "second callback": Clock,
    }[place]()
    model = small_model(env)
    model.learn(64, [ActionMaskCallback(paying) for _ in range(1 + (place == "second callback"))])
    assert set(model.rollout_buffer.rewards.ravel()) == {0, 1, 10, 11}
    model.get_env().close()


def test_a_lambda_teacher_inside_workers():
    model = small_model(subproc(lambda: teach(Clock(), lambda obs, info: not_the_step(info["time"]))))
    model.learn(192, ActionMaskCallback())
    assert seen(model) == OWN_PAIRS
    model.get_env().close()


def test_another_lesson_on_a_taught_env_is_refused():
    with pytest.raises(MaskError, match="already taught"):
        small_model(teach(Clock(), only(0))).learn(64, ActionMaskCallback(only(1)))
    with pytest.raises(MaskError, match="already taught"):
        teach(teach(Clock(), only(0)), only(1))


@pytest.mark.parametrize("stack", ["dummy", "subproc"])
@pytest.mark.parametrize("taught", [False, True])
def test_set_lesson_holds_for_all_envs_from_the_next_step(stack, taught):
    model = small_model(STACKS[stack](lambda: teach(Clock(), only(0)) if taught else Clock()))
    callback = ActionMaskCallback(only(0))
    model.learn(1, [callback, At(10, lambda: callback.set_lesson(only(2)))])
    masks = model.rollout_buffer.action_masks.reshape(-1, 64, 4)
    assert (masks.argmax(2) == [0] * 10 + [2] * 54).all()
    callback.set_lesson(only(3))
    model.learn(1, callback)
    for log in model.get_env().get_attr("log"):
        assert [action for _, action in log] == [0] * 10 + [2] * 54 + [3] * 64
    model.get_env().close()


def test_a_refused_lesson_leaves_the_old_one():
    model = small_model(Clock(), TaughtPolicy)
    callback = ActionMaskCallback(old := only(0))

    def edit():
        with pytest.raises(LessonError, match="no choice 9"):
            callback.set_lesson(only(9))
        with pytest.raises(MaskError, match=r"ordered=\[0\]"):
            callback.set_lesson(lesson("actions: [move]\nrules: [{commands: {move: [0, 1]}}]"))

    model.learn(64, [callback, At(5, edit)])
    assert callback.lesson is old and {action for _, action in seen(model)} == {0}


@pytest.mark.parametrize("stack", ["one env", "subproc", "normalised"])
def test_a_lesson_can_end_episodes(stack):
    model = small_model(STACKS[stack](Clock))
    model.learn(64, ActionMaskCallback(lesson(HALVES.replace("clock >= 3", "clock >= 3, end: true"))))
    assert seen(model) == {pair for pair in HALVES_PAIRS if pair[0] < 3}
    assert {episode["l"] for episode in model.ep_info_buffer} == {3}
    model.get_env().close()


def test_tensorboard_gets_phases_transitions_and_the_share_allowed(tmp_path):
    model = small_model(Clock(), n_steps=60, batch_size=60, tensorboard_log=str(tmp_path))
    model.learn(60, ActionMaskCallback(lesson(HALVES.replace("clock >= 3", "clock >= 2"))))
    model.logger.close()
    events = EventAccumulator(str(tmp_path / "MaskablePPO_1")).Reload()
    logged = {tag: events.Scalars(tag)[0].value for tag in events.Tags()["scalars"] if "teacher" in tag}
    assert logged == pytest.approx(
        {
            "teacher/phase/early": 1 / 3,
            "teacher/phase/late": 2 / 3,
            "teacher/transition/early->late": 10,
            "teacher/allowed_share": 0.5,
        }
    )


def test_long_phase_names_do_not_break_the_console_log(capsys):
    stem = "a_phase_with_a_very_long_name_indeed_"
    long = lesson(HALVES.replace("early", stem + "1").replace("late", stem + "2"))
    small_model(Clock(), verbose=1).learn(64, ActionMaskCallback(long))
    assert "allowed_share" in capsys.readouterr().out


def test_the_callback_trains_the_same_weights_as_teach():
    lent = small_model(Clock())
    lent.learn(128, ActionMaskCallback(lesson(HALVES)))
    wrapped = small_model(teach(Clock(), lesson(HALVES))).learn(128)
    assert np.array_equal(lent.policy.parameters_to_vector(), wrapped.policy.parameters_to_vector())


def test_a_normaliser_can_be_saved_while_it_is_taught():
    model = small_model(env := VecNormalize(DummyVecEnv([Clock])))
    saved = []
    model.learn(64, [ActionMaskCallback(only(0)), At(60, lambda: saved.append(pickle.dumps(env)))])
    assert pickle.loads(saved[0]).obs_rms.mean == pytest.approx([102.5], abs=0.1)


def test_whatever_would_ignore_masks_is_refused():
    with pytest.raises(MaskError, match="PPO ignores masks"):
        PPO("MlpPolicy", Clock(), device="cpu").learn(1, ActionMaskCallback(only(0)))
    with pytest.raises(MaskError, match="ignores masks"):
        PPO(TaughtPolicy, Clock())
    model = small_model(env := Clock())
    with pytest.raises(MaskError, match="use_masking=False"):
        model.learn(1, ActionMaskCallback(only(0)), use_masking=False)
    with pytest.raises(MaskError, match="nothing to mask with"):
        model.learn(1, ActionMaskCallback())
    with pytest.raises(MaskError, match="does not act without masks"):
        small_model(Clock(), TaughtPolicy).predict(np.zeros(1))
    assert not env.log and isinstance(model.get_env(), DummyVecEnv)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: EvalCallback(Clock()), "EvalCallback ignores masks"),
        (lambda: EveryNTimesteps(5, EvalCallback(Clock())), "EvalCallback ignores masks"),
        (lambda: MaskableEvalCallback(teach(Clock(), only(0)), use_masking=False), "ignores masks"),
        (lambda: MaskableEvalCallback(Clock(mask=not_the_step)), "not taught"),
    ],
)
@pytest.mark.filterwarnings("ignore:Training and eval env")
def test_an_evaluation_that_would_forget_the_lesson_is_refused(make, message):
    with pytest.raises(MaskError, match=message):
        small_model(Clock()).learn(1, [ActionMaskCallback(only(0)), make()])


def test_sb3_contribs_evaluation_works_on_a_taught_env():
    env = Monitor(teach(Clock(), only(1), training=False))
    evaluation = MaskableEvalCallback(env, eval_freq=32, verbose=0)
    small_model(Clock()).learn(64, [evaluation, ActionMaskCallback(only(1))])
    assert evaluation.last_mean_reward == 6


def test_a_taught_env_speaks_when_its_mask_is_ignored():
    with pytest.raises(MaskError, match=r"the mask was ignored: move = . is forbidden by rules.0.allow"):
        PPO("MlpPolicy", teach(Clock(), only(0)), n_steps=64, n_epochs=1, seed=0, device="cpu").learn(64)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=1),
        spaces.MultiDiscrete([2, 3], start=[1, 1]),
        spaces.MultiDiscrete([[2, 3], [2, 2]]),
        spaces.MultiBinary([2, 2]),
    ],
    ids=str,
)
def test_a_space_that_sb3_cannot_take_points_to_teach(space):
    with pytest.raises(MaskError, match=r"maskteach\.teach"):
        small_model(Clock(space), TaughtPolicy)
    if len(space.shape) < 2:  # sb3-contrib's own policy cannot even be built on the others
        with pytest.raises(MaskError, match=r"maskteach\.teach"):
            small_model(Clock(space)).learn(1, ActionMaskCallback(lambda obs, info: None))


class Counted(gym.Wrapper):
    """Counts the actions that the env's own mask forbids."""

    forbidden = 0

    def step(self, action):
        space = self.action_space
        sizes = (
            [2] * space.n if isinstance(space, spaces.MultiBinary) else np.ravel(getattr(space, "nvec", 0))
        )
        chosen = np.cumsum([0, *sizes[:-1]]) + np.ravel(action).astype(int)
        self.forbidden += not np.array(self.env.action_masks())[chosen].all()
        return self.env.step(action)


@pytest.mark.parametrize(
    "make",
    [
        lambda: InvalidActionEnvDiscrete(dim=8, n_invalid_actions=3),
        lambda: InvalidActionEnvMultiDiscrete(dims=[3, 4], n_invalid_actions=2),
        lambda: InvalidActionEnvMultiBinary(dims=4, n_invalid_actions=1),
    ],
    ids=["Discrete", "MultiDiscrete", "MultiBinary"],
)
def test_the_invalid_action_envs_are_learned_with_no_forbidden_action(make):
    env = DummyVecEnv([lambda: Counted(make())] * 8)
    model = small_model(env, n_steps=32, batch_size=128, n_epochs=4, gamma=0, learning_rate=0.01)

    def score():
        return evaluate_policy(model, Monitor(teach(make())), 1)[0]

    before = score()
    model.learn(1536, ActionMaskCallback())
    assert before < 60 and score() >= 90
    assert env.get_attr("forbidden") == [0] * 8
