"""What a replay holds is what happened; and what stock learners saved goes on with masks."""

import io

import gymnasium as gym
import numpy as np
import pytest
import torch
from guarded_envs import Gate
from gymnasium import spaces
from sb3_contrib import MaskablePPO, RecurrentPPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import DQN, SAC, HerReplayBuffer
from stable_baselines3.common.vec_env import DummyVecEnv
from teaching_envs import Clock, not_the_step, only, small_model

import maskteach
from maskteach import MaskableDQN, MaskableRecurrentPPO, MaskError, teach
from maskteach.callbacks import ActionMaskCallback, TaughtEvalCallback
from maskteach.runs.config import Config
from maskteach.training.trainer import Trainer

LSTM = {"n_steps": 16, "batch_size": 16, "n_epochs": 1, "policy_kwargs": {"lstm_hidden_size": 8}, "seed": 0}


class Countdown(gym.Env):
    """It counts 40, 30, 20, 10 in whole numbers, allows commands up to a fortieth of that, and is warm late."""

    def __init__(self, kind="count", is_box=False):
        count = spaces.Box(0, 99, (1,), np.int16)
        picture = spaces.Box(0, 255, (36, 36, 3), np.uint8)
        self.observation_space = (
            spaces.Dict(count=count, picture=picture)
            if kind == "picture"
            else spaces.Dict(count=count)
            if kind == "dict"
            else count
        )
        self.action_space = spaces.Box(-1, 1, (1,)) if is_box else spaces.Discrete(2)

    def _seen(self):
        parts = {"count": np.int16([self.left]), "picture": np.full((36, 36, 3), self.left, np.uint8)}
        space = self.observation_space
        obs = {key: parts[key] for key in space} if isinstance(space, spaces.Dict) else parts["count"]
        info = (
            {"action_bounds": ([-1], [self.left / 40])} if isinstance(self.action_space, spaces.Box) else {}
        )
        return obs, info | ({"warm": 1} if self.left == 20 else {})

    def reset(self, *, seed=None, options=None):
        self.left = 40
        return self._seen()

    def step(self, action):
        self.left -= 10
        obs, info = self._seen()
        return obs, 1.0, False, False, info


gym.register("Countdown-v0", Countdown, max_episode_steps=3)


def replay_of(out, learner, steps=30, lesson=None, resume=False, **kwargs):
    settings = {"envs": 1, "validation": {"episodes": 1}, learner: {"learning_starts": 20, "batch_size": 4}}
    config = Config(env="Countdown-v0", env_kwargs=kwargs, learner=learner, steps=steps, **settings)
    with Trainer(config, out, lesson, resume) as trainer:
        trainer.run()
    return trainer.learner.model.replay_buffer


@pytest.mark.parametrize("kind", ["count", "picture"])
def test_a_cut_off_step_keeps_its_true_last_observation_in_a_replay_that_fits_the_run(kind, tmp_path):
    replay = replay_of(tmp_path, "dqn", kind=kind)
    lasts = replay.next_observations.values() if kind == "picture" else [replay.next_observations]
    assert replay.buffer_size < 40 and replay.timeouts.sum() >= 9
    assert all(np.allclose(each[replay.timeouts > 0], 10, atol=1e-3) for each in lasts)


def test_sac_keeps_a_cut_off_steps_bounds_and_resumes_with_the_same_intervals(tmp_path):
    lesson = maskteach.load_lesson(
        {
            "format": 2,
            "actions": ["a"],
            "rules": [{"when": 'info.get("warm", 0)', "commands": {"a": [-0.3, 0]}}],
        }
    )
    before = replay_of(tmp_path, "sac", lesson=lesson, is_box=True).ends[:29].copy()
    assert before[:3, 0, :, 0].round(3).tolist() == [
        [[-1, 1], [-1, 0.75]],
        [[-1, 0.75], pytest.approx([[-0.3, 0]][0])],
        [pytest.approx([-0.3, 0]), [-1, 0.25]],
    ]
    after = replay_of(tmp_path, "sac", 60, resume=True, is_box=True)
    assert np.allclose(after.ends[:29], before, atol=1e-6) and after.rows >= 58


def test_a_sac_agent_takes_the_envs_own_dict(tmp_path):
    replay_of(tmp_path, "sac", kind="dict", is_box=True)
    agent = maskteach.load(tmp_path)
    agent.reset()
    assert agent.act({"count": np.int16([0])}, {"action_bounds": ([-1], [-0.9])})[0] <= -0.9


def test_demonstrations_bring_their_masks_in_their_infos():
    model, shown = MaskableDQN("MlpPolicy", Gate(), buffer_size=50, n_steps=1), Gate()
    obs, _ = shown.reset(seed=0)
    later, reward, _, _, info = shown.step(0)
    model.replay_buffer.add(obs, later, np.array([0]), np.array([reward]), np.array([False]), [info])
    assert np.unpackbits(model.replay_buffer.next_masks[0, 0], count=4).tolist() == shown.open.tolist()


class Aimless(gym.Env):
    observation_space = spaces.Dict(
        {key: spaces.Box(0, 1, (1,)) for key in ("observation", "achieved_goal", "desired_goal")}
    )
    action_space = spaces.Box(-1, 1, (1,))

    def compute_reward(self, achieved, desired, info):
        return np.full(len(achieved), 2.0)

    def reset(self, *, seed=None, options=None):
        return dict.fromkeys(self.observation_space, np.zeros(1, np.float32)), {}

    def step(self, action):
        return self.reset()[0], 2.0, False, True, {}


def test_hers_relabelled_steps_keep_the_cost_of_straying():
    lesson = {"format": 2, "signals": {"is_up": 0}, "actions": ["a"], "rules": [{"goals": {"is_up": True}}]}
    her = {"replay_buffer_class": HerReplayBuffer, "replay_buffer_kwargs": {"copy_info_dict": True}}
    model = SAC("MultiInputPolicy", teach(Aimless(), lesson, continuous=True), buffer_size=50, **her).learn(
        20
    )
    assert model.replay_buffer.sample(40).rewards.numpy() == pytest.approx(1.8)


def saved(model):
    model.save(file := io.BytesIO())
    return io.BytesIO(file.getvalue())


@pytest.mark.parametrize("kind", [MaskableDQN, MaskableRecurrentPPO])
def test_a_stock_checkpoint_goes_on_masked(kind):
    is_dqn = kind is MaskableDQN
    stock = (
        DQN("MlpPolicy", Gate(), buffer_size=99) if is_dqn else RecurrentPPO("MlpLstmPolicy", Gate(), **LSTM)
    ).learn(16)
    model = kind.load(saved(stock), gate := Gate())
    obs = torch.ones(1, 3)
    if is_dqn:
        assert torch.equal(model.q_net(obs), stock.q_net(obs))
        stock.save_replay_buffer(replay := io.BytesIO())
        with pytest.raises(MaskError, match="no masks"):
            model.load_replay_buffer(io.BytesIO(replay.getvalue()))
        step = np.ones(3), np.ones(3), np.array([0]), np.array([0.0]), np.array([False])
        with pytest.raises(MaskError, match="no masks"):
            model.replay_buffer.add(*step, [{}])
        assert model.replay_buffer.size() == 0
    else:
        assert torch.equal(model.policy.action_net.weight, stock.policy.action_net.weight)
    model.learn(120)
    assert (gate.faults, gate.moves >= 120) == (0, True)


def test_the_recurrent_learner_takes_a_multidiscrete_observation():
    env = gym.wrappers.TransformObservation(
        gate := Gate(), lambda _: np.array([1, 2]), spaces.MultiDiscrete([2, 3])
    )
    MaskableRecurrentPPO("MlpLstmPolicy", env, **LSTM).learn(16)
    assert (gate.faults, gate.moves) == (0, 16)


def test_an_opponent_that_is_the_same_recurrent_model_leaves_its_memory_alone():
    model = MaskableRecurrentPPO("MlpLstmPolicy", Gate("method"), **LSTM)
    for weights in model.policy.parameters():
        torch.nn.init.normal_(weights, std=1.0 if weights.dim() > 1 else 1e-6)

    def score(meddles):
        def other(reward, states=[None]):  # noqa: B006
            states[0] = model.predict(
                -9 * np.ones(3), states[0], np.array([False]), True, action_masks=np.ones(4, bool)
            )[1]
            return reward

        env = DummyVecEnv([lambda: gym.wrappers.TransformReward(Gate("method"), other if meddles else float)])
        env.seed(0)
        return evaluate_policy(model, env, 5, warn=False, return_episode_rewards=True)[0]

    assert score(True) == score(False)


def test_a_model_that_goes_on_without_its_lesson_is_stopped():
    model = small_model(Clock(mask=not_the_step)).learn(64, ActionMaskCallback(only(1, 2)))
    with pytest.raises(MaskError, match="trained under the masks of"):
        MaskablePPO.load(saved(model), Clock(mask=not_the_step)).learn(64)


def test_an_evaluation_names_what_it_lacks_of_training():
    masked = ActionMasker(Clock(), lambda env: not_the_step(env.time))
    with pytest.raises(MaskError, match="give it the same masks"):
        small_model(masked).learn(64, [ActionMaskCallback(), TaughtEvalCallback(Clock(), every=64)])


def test_an_env_that_is_taught_for_training_is_not_taken_for_scoring():
    lesson = {"actions": ["a"], "end": "steps > 2"}
    with pytest.raises(MaskError, match="already taught for training"):
        teach(teach(Clock(), lesson), lesson, training=False)
