"""An env's own masks and bounds hold for the action that it really gets, through any stack of stock wrappers."""

import warnings
from collections import Counter
from random import Random

import gymnasium as gym
import numpy as np
import pytest
from guarded_envs import FOR_BOXES, KINDS, Gate, stacked
from run_kit import command
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
)
from teaching_envs import HALVES, Clock, lesson, small_model

import maskteach
from maskteach import MaskError, RunError, teach
from maskteach.callbacks import ActionMaskCallback
from maskteach.envs import ActionRepeat
from maskteach.masks.layout import bits_of
from maskteach.runs.config import Config
from maskteach.training.trainer import Trainer


def play(env, rng, is_vec, continuous):
    """Forty allowed actions, on through the ends of episodes."""
    layout = env.batch.layout
    outer = env
    for wrapper in (
        rng.sample([VecMonitor, VecNormalize, lambda each: VecFrameStack(each, 2)], 2) if is_vec else ()
    ):
        outer = wrapper(outer)
    draws = np.random.default_rng(seed := rng.randrange(1000))
    (outer.seed(seed), outer.reset()) if is_vec else outer.reset(seed=seed)
    for _ in range(40):
        mask = outer.env_method("action_masks")[0] if is_vec else outer.action_masks()
        action = (
            draws.uniform(-1, 1, env.action_space.shape)
            if continuous
            else np.array(layout.sample(bits_of(mask), draws))
        )
        if is_vec:
            outer.step(action[None])
        elif any(outer.step(action)[2:4]):
            outer.reset()


@pytest.mark.filterwarnings("ignore")
def test_a_random_stack_is_refused_with_its_cause_or_passes_on_nothing_forbidden():
    outcomes = Counter()
    for seed in range(400):
        rng = Random(seed)
        env, names = stacked(gate := Gate(rng.choice(KINDS)), rng)
        is_vec, continuous = rng.random() < 0.4, gate.kind == "bounds" and rng.random() < 0.5
        try:
            play(
                teach(DummyVecEnv([lambda env=env: env]) if is_vec else env, continuous=continuous),
                rng,
                is_vec,
                continuous,
            )
            outcomes["played"] += gate.moves > 5
        except MaskError as error:
            layers = str(env).replace("<", " ").split()
            assert any(name in str(error) for name in layers) or "continuous actions" in str(error), (
                seed,
                names,
            )
            outcomes["refused"] += 1
        assert gate.faults == 0, (seed, gate.kind, names)
    assert outcomes["played"] > 250 and outcomes["refused"] > 10


NAMED = [
    "gymnasium.wrappers:NormalizeObservation",
    {"FrameStackObservation": {"stack_size": 2}},
    {"DelayObservation": {"delay": 1}},
    {"ActionRepeat": {"repeat": 2}},
    {"ClipReward": {"max_reward": 1}},
    {"TimeLimit": {"max_episode_steps": 4}},
]
RESCALE = {"RescaleAction": {"min_action": -1.0, "max_action": 1.0}}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(6))
def test_in_a_random_stack_a_run_its_loaded_agent_and_its_export_choose_alike(seed, tmp_path, capsys):
    rng, kind = Random(seed), KINDS[seed % 3]
    wrappers = rng.sample(NAMED, 2) + [RESCALE] * (kind == "bounds")
    rng.shuffle(wrappers)
    learner = "ppo" if seed < 3 else "sac" if kind == "bounds" else "dqn"
    settings = {
        "steps": 80,
        "envs": 2,
        "ppo": {"n_steps": 16, "batch_size": 16},
        "validation": {"episodes": 3},
    }
    settings |= {name: {"learning_starts": 20, "batch_size": 8} for name in ("sac", "dqn")}
    config = Config(env="Gate-v0", env_kwargs={"kind": kind}, wrappers=wrappers, learner=learner, **settings)
    with Trainer(config, tmp_path / "run") as trainer:
        trainer.run()
        assert not any(env.unwrapped.faults for env in trainer.learner.envs.envs)
    assert not command(
        capsys, "export", tmp_path / "run", "--last", "--out", tmp_path / "agent", "--allow-import"
    )[0]
    plays = []
    for agent in (
        maskteach.load(tmp_path / "run", which="last", allow_import=True),
        maskteach.load(tmp_path / "agent", allow_import=True),
    ):
        env, actions, returns = agent.make_env(), [], []
        for episode in config.validation.seeds:
            (obs, info), is_over = env.reset(seed=episode), False
            agent.reset(env)
            while not is_over:
                actions.append(agent.act(obs, info))
                obs, _, *ends, info = env.step(actions[-1])
                is_over = any(ends)
            returns.append(info["episode"]["r"])
        assert env.unwrapped.faults == 0
        assert np.mean(returns) == pytest.approx(
            trainer.folder.validations()[-1]["validation"]["mean_return"], abs=1e-2
        )
        plays.append(actions)
    assert np.allclose(*plays, atol=1e-3)


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize(
    "wrap", [FOR_BOXES["Rescale"], lambda env: ActionRepeat(FOR_BOXES["Rescale"](env), 3)]
)
def test_bounds_are_followed_through_rescaling_and_repeats(wrap, continuous):
    play(teach(wrap(gate := Gate("bounds")), continuous=continuous), Random(0), False, continuous)
    assert (gate.faults, gate.moves >= 40) == (0, True)


def test_above_an_autoreset_each_episode_starts_in_the_first_phase():
    env, phases = teach(gym.wrappers.Autoreset(Clock()), lesson(HALVES)), []
    env.reset()
    for _ in range(14):
        phases.append(env.teacher.phase[0])
        env.step(int(env.action_masks().argmax()))
    assert "".join(phases) == "eeelllleeellll"


class Opponent(gym.Wrapper):
    def __init__(self, env, is_fair):
        super().__init__(env)
        self.is_fair = is_fair

    def step(self, action):
        result = self.env.step(action)
        return result if result[2] else self.env.step(int((self.unwrapped.open == self.is_fair).argmax()))


def test_an_opponents_legal_move_raises_no_alarm_and_an_illegal_one_is_stopped():
    with warnings.catch_warnings(action="error"):
        play(teach(Opponent(Gate("method"), True)), Random(0), False, False)
    with pytest.raises(MaskError, match="Opponent passes on the action"):
        play(teach(Opponent(gate := Gate("method"), False)), Random(0), False, False)
    assert gate.faults == 0


class Rows:
    """A team in no interface of SB3's. A new game's masks come in the last step's infos."""

    def __init__(self):
        self.gates = [Gate(), Gate()]

    def reset(self):
        obs, infos = zip(*(gate.reset(seed=index) for index, gate in enumerate(self.gates)), strict=True)
        return np.array(obs), list(infos)

    def step_async(self, actions):
        self.steps = [gate.step(action) for gate, action in zip(self.gates, actions, strict=True)]

    def step_wait(self):
        obs, rewards, dones, _, infos = map(list, zip(*self.steps, strict=True))
        for index in np.flatnonzero(dones):
            last, (obs[index], infos[index]) = obs[index], self.gates[index].reset()
            infos[index]["terminal_observation"] = last
        return np.array(obs), np.array(rewards), np.array(dones), infos

    def env_is_wrapped(self, *_, **__):
        return [False, False]


class Adapter(VecEnvWrapper):
    def __init__(self, venv):
        self.venv, self.num_envs, self.render_mode, self.reset_infos = venv, 2, None, []
        self.observation_space, self.action_space = Gate.observation_space, gym.spaces.Discrete(4)

    def reset(self):
        obs, self.reset_infos = self.venv.reset()
        return obs

    def step_wait(self):
        return self.venv.step_wait()

    def getattr_depth_check(self, name, already_found):
        return None

    def getattr_recursive(self, name):
        raise AttributeError(name)

    unwrapped = property(lambda self: self)


def test_a_teams_vec_env_that_never_renews_reset_infos_is_masked():
    rows = Rows()
    with pytest.warns(UserWarning, match="does not renew reset_infos"):
        small_model(Adapter(rows), seed=None).learn(128, ActionMaskCallback())
    assert [(gate.faults, gate.moves) for gate in rows.gates] == [(0, 64)] * 2


def test_validation_says_that_it_leaves_a_reward_wrapper_out(tmp_path):
    config = Config(env="Gate-v0", wrappers=[NAMED[4]], steps=8, envs=1, validation={"episodes": 2})
    with (
        pytest.warns(UserWarning, match="ClipReward changes the rewards"),
        Trainer(config, tmp_path) as trainer,
    ):
        trainer.run()


def test_a_runs_wrappers_keep_their_statistics(tmp_path):
    config = Config(env="Gate-v0", wrappers=NAMED[:1], steps=200, envs=2, validation={"episodes": 1})
    with Trainer(config, tmp_path) as trainer:
        trainer.run()
    with pytest.raises(RunError, match="--allow-import"):
        maskteach.load(tmp_path)
    env = maskteach.load(tmp_path, which="last", allow_import=True).make_env()
    assert env.reset(seed=5)[0] == pytest.approx(Gate().reset(seed=5)[0] - 2, abs=0.5)
