"""MaskableDQN and MaskableRecurrentPPO, and that no learner breaks a random lesson's rules."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from learner_envs import Recall
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3 import DQN, SAC
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize
from teaching_envs import HALVES, HALVES_PAIRS, OWN_PAIRS, Clock, lesson, not_the_step, only, pairs

from maskteach import MaskableDQN, MaskableRecurrentPPO, MaskError, TaughtPolicy, teach
from maskteach.callbacks import ActionMaskCallback, TaughtEvalCallback
from maskteach.lesson.loading import lesson_from_data


def dqn(env, **settings):
    policy = "MultiInputPolicy" if isinstance(env.observation_space, spaces.Dict) else "MlpPolicy"
    return MaskableDQN(
        policy,
        env,
        **{"seed": 0, "learning_starts": 50, "train_freq": 16, "exploration_fraction": 0.9} | settings,
    )


def recurrent(env, **settings):
    policy = "MultiInputLstmPolicy" if isinstance(env.observation_space, spaces.Dict) else "MlpLstmPolicy"
    small = {"n_steps": 64, "batch_size": 32, "n_epochs": 1, "policy_kwargs": {"lstm_hidden_size": 16}}
    return MaskableRecurrentPPO(policy, env, seed=0, **small | settings)


BOTH = pytest.mark.parametrize("make", [dqn, recurrent])


@BOTH
@pytest.mark.parametrize("via", ["method", "info", "obs"])
def test_the_envs_own_mask_holds_without_a_callback(make, via):
    model = make(env := Clock(mask=not_the_step, via=via)).learn(256)
    assert pairs([env.log]) == OWN_PAIRS and isinstance(model.get_env(), DummyVecEnv)


@BOTH
@pytest.mark.parametrize("way", ["callback", "teach", "workers"])
def test_a_lesson_holds_in_every_learn(make, way):
    env = {
        "callback": lambda: VecNormalize(DummyVecEnv([Clock] * 2)),
        "teach": lambda: teach(Clock(), lesson(HALVES)),
        "workers": lambda: SubprocVecEnv([Clock] * 2, "fork"),
    }[way]()
    model, callback = make(env), None if way == "teach" else ActionMaskCallback(lesson(HALVES))
    model.learn(128, callback).learn(128, callback, reset_num_timesteps=False)
    assert pairs(model.get_env().get_attr("log")) == HALVES_PAIRS
    model.get_env().close()


@BOTH
def test_saved_and_loaded_it_predicts_with_masks_and_trains_on(make, tmp_path):
    model = make(Clock(mask=not_the_step)).learn(128)
    model.save(tmp_path / "model")
    loaded = type(model).load(tmp_path / "model", env := Clock(mask=not_the_step))
    obs, masks = (
        np.linspace(0, 200, 50, dtype=np.float32)[:, None],
        np.tile([False, True, False, True], (50, 1)),
    )
    first, second = (each.predict(obs, deterministic=True, action_masks=masks)[0] for each in (model, loaded))
    assert first.tolist() == second.tolist() and set(loaded.predict(obs, action_masks=masks)[0]) <= {1, 3}
    assert loaded.predict(obs[0], action_masks=[0, 0, 1, 0])[0].tolist() == 2
    for bad, message in (
        (None, "does not act without masks"),
        ([0] * 4, "is empty"),
        ([1] * 3, "flags each"),
    ):
        with pytest.raises(MaskError, match=message):
            loaded.predict(obs[0], action_masks=bad)
    with pytest.raises(MaskError, match=r"obs\[0\] is nan"):
        loaded.predict(obs[0] * np.nan, action_masks=masks[0])
    loaded.learn(128)
    assert pairs([env.log]) <= OWN_PAIRS
    with pytest.raises(MaskError, match="nothing to mask with"):
        make(Clock()).learn(64)


@pytest.mark.parametrize("horizon", [1, 3])
@pytest.mark.parametrize("via", ["method", "info"])
def test_the_target_counts_on_no_forbidden_action(via, horizon):
    """Action 1 pays 1 for ever, which is worth 2. Action 3 is never allowed, and is made to look like 1000."""
    env = gym.wrappers.TimeLimit(Clock(mask=lambda time: [False, True, False, False], via=via), 3)
    env = gym.wrappers.TransformObservation(env, lambda obs: obs * 0, env.observation_space)
    settings = {"gamma": 0.5, "learning_rate": 0.02, "train_freq": 1, "target_update_interval": 10}
    model = dqn(env, n_steps=horizon, policy_kwargs={"net_arch": []}, **settings)
    for network in (model.q_net, model.q_net_target):
        network.q_net[0].bias.data[3] = 1000
    model.learn(500)
    assert model.q_net(torch.zeros(1, 1))[0, 1].item() == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("way", ["teach", "callback"])
def test_the_replay_has_the_mask_of_a_cut_off_episodes_last_state(way):
    env = gym.wrappers.TimeLimit(Clock(mask=not_the_step, via="info"), 3)
    model = dqn(teach(env) if way == "teach" else env).learn(16)
    stored = np.unpackbits(model.replay_buffer.next_masks[:4, 0], 1, 4)
    assert stored.tolist() == [not_the_step(time) for time in (1, 2, 3, 1)]


def test_dqn_learns_each_dimension_of_a_multi_discrete():
    env = teach(
        gym.make("TeachingBoard-v0"), lesson("actions: [piece, square]\nrules: [{forbid: {square: [4]}}]")
    )
    model = dqn(env, learning_rate=0.01, train_freq=2).learn(600)
    assert model.predict(np.zeros(1), deterministic=True, action_masks=env.action_masks())[0].tolist() == [
        1,
        3,
    ]


def test_recurrent_ppo_learns_what_needs_memory():
    model = recurrent(DummyVecEnv([Recall] * 8), n_steps=16, batch_size=128, n_epochs=4, learning_rate=0.01)
    scores = TaughtEvalCallback(Recall(), every=1536)
    before = evaluate_policy(model, Monitor(Recall()), 40)[0]
    model.learn(1536, [ActionMaskCallback(), scores])
    assert before < 0.8 and evaluate_policy(model, Monitor(Recall()), 40)[0] == scores.last_mean_return == 1


def test_recurrent_ppo_trains_under_the_masks_that_it_drew_with():
    model = recurrent(DummyVecEnv([lambda: Clock(mask=not_the_step)] * 3), learning_rate=0).learn(192)
    assert model.logger.name_to_value["train/approx_kl"] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("learner", ["ppo", "dqn", "recurrent", "sac", "guard"])
def test_no_executed_action_breaks_a_random_rule(learner, seed):
    rng = np.random.default_rng(seed)
    ends = np.sort(rng.uniform(-1, 0.8, (6, 2, 2)).round(3), 2) + np.array(
        [0, 0.2]
    )  # by step, dimension and end
    rules = [
        {"when": f"obs[0] == {100 + time}", "commands": dict(zip("ab", each.tolist(), strict=True))}
        for time, each in enumerate(ends)
    ]
    advice = {"commands": {"a": {"range": sorted(rng.uniform(-1, 1, 2).tolist()), "advice": "strict"}}}
    drawn = lesson_from_data({"format": 2, "actions": ["a", "b"], "rules": [*rules, advice]})
    bare = Clock(spaces.Box(-1, 1, (2,), np.float64))
    env = teach(
        bare, drawn, continuous=learner == "sac", on_forbidden="replace" if learner == "guard" else "warn"
    )
    if learner == "guard":
        env.action_space.seed(seed)
        for step in range(120):
            step % 6 or env.reset(), env.step(env.action_space.sample())
    else:
        {
            "ppo": lambda: MaskablePPO(TaughtPolicy, env, n_steps=64, n_epochs=1, seed=seed),
            "sac": lambda: SAC("MlpPolicy", env, train_freq=32, batch_size=8, learning_starts=50, seed=seed),
            "dqn": lambda: dqn(env),
            "recurrent": lambda: recurrent(env),
        }[learner]().learn(128)
    times, actions = (np.array(each) for each in zip(*bare.log, strict=True))
    assert (
        len(times) >= 120
        and (ends[times, :, 0] - 1e-9 <= actions).all()
        and (actions <= ends[times, :, 1] + 1e-9).all()
    )


def test_a_plain_learner_is_pointed_to_these():
    with pytest.raises(MaskError, match="MaskableDQN"):
        DQN("MlpPolicy", Clock()).learn(1, ActionMaskCallback(only(0)))
