"""Envs that draw their tasks without regard to the seed of a reset."""

import itertools
import random

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO

import maskteach
from maskteach.callbacks import ActionMaskCallback, TaughtEvalCallback
from maskteach.envs.seeding import Seeder
from maskteach.evaluation.scores import evaluate
from maskteach.runs.config import Config
from maskteach.training.trainer import Trainer
from maskteach.training.validation import Request

SHARED = np.random.default_rng(1)


class Deck:
    def __init__(self):
        self.rng = np.random.RandomState(1)


def drawn_forever():
    rng = np.random.default_rng(1)
    while True:
        yield rng.random()


def source(kind, env):
    if kind == "global":
        np.random.seed(1)
    env.np_random = np.random.default_rng(1)
    deck, goals = Deck(), gym.spaces.Box(0, 1, (1,), seed=1)
    return {
        "numpy": np.random.default_rng(1).random,
        "python": random.Random(1).random,
        "helper": lambda: deck.rng.rand(),
        "space": lambda: goals.sample()[0],
        "iterator": drawn_forever().__next__,
        "np_random": lambda: env.np_random.random(),
        "module": lambda: SHARED.random(),
        "global": lambda: np.random.rand(),
        "list": itertools.cycle(np.random.default_rng(1).random(5000).tolist()).__next__,
    }[kind]


class Raffle(gym.Env):
    """It pays its prize whatever is done, so a return names the task."""

    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)

    def __init__(self, kind="numpy", hidden=False):
        self.draw, self.hidden = source(kind, self), hidden

    def reset(self, *, seed=None, options=None):
        self.prize = float(self.draw())
        return np.float32([0 if self.hidden else self.prize]), {}

    def step(self, action):
        return np.float32([0]), self.prize, True, False, {}

    def action_masks(self):
        return [True, True]


gym.register("OwnRaffle-v0", Raffle, max_episode_steps=1, disable_env_checker=True)
KINDS = ["python", "helper", "space", "iterator", "np_random", "module", "global", "list"]


def config(**kwargs):
    small = {"ppo": {"n_steps": 4, "batch_size": 8}, "validation": {"episodes": 10, "every": 8}}
    return Config(env="OwnRaffle-v0").changed({"env_kwargs": kwargs, "envs": 2, "steps": 16} | small)


@pytest.mark.parametrize("kwargs", [{"hidden": True}, *({"kind": kind} for kind in KINDS)], ids=str)
def test_episodes_differ_and_every_snapshot_plays_the_same(tmp_path, kwargs):
    with Trainer(config(**kwargs), tmp_path / "run") as trainer:
        trainer.run()
        means = [row["validation"]["mean_return"] for row in trainer.folder.validations()]
        [validated] = trainer.best_model.play([Request(trainer.snapshot(), trainer.config.validation.seeds)])
    assert len(means) == 3 and set(means) == {validated["mean_return"]}
    agent = maskteach.load(tmp_path / "run")
    scored = evaluate(agent, 10)["returns"]
    assert len({*validated["returns"], *scored}) == 20
    assert evaluate(agent, 10)["returns"] == scored


@pytest.mark.parametrize(
    ("kind", "workers"), [("numpy", 0), ("list", 0), ("python", 2), ("global", 2)], ids=str
)
def test_the_envs_of_training_get_different_tasks(tmp_path, kind, workers):
    with Trainer(config(kind=kind).changed({"envs": 4, "num_workers": workers}), tmp_path / "run") as trainer:
        trainer.learner.envs.seed(2**31)
        assert len(set(trainer.learner.envs.reset().ravel())) == 4


@pytest.mark.parametrize("kind", ["numpy", "list"])
def test_tune_finds_no_gain_where_actions_change_nothing(tmp_path, kind):
    (tmp_path / "config.yaml").write_text(f"env: OwnRaffle-v0\nenv_kwargs: {{kind: {kind}}}\n")
    rule = {"when": "obs[0] > bar", "forbid": {"pick": 0}}
    lesson = {"format": 2, "actions": ["pick"], "params": {"bar": {"value": 0.5, "range": [0, 1]}}}
    found = maskteach.tune(lesson | {"rules": [rule]}, tmp_path / "config.yaml", steps=30, workers=0)
    assert found.before == found.after and found.params == {"bar": 0.5}


def test_the_callback_plays_the_same_episodes_and_leaves_the_generator_as_it_was():
    env, means = Raffle(), []
    model = MaskablePPO("MlpPolicy", Raffle(), n_steps=8, batch_size=8)
    scores = TaughtEvalCallback(env, every=8, episodes=4)
    for _ in range(2):
        model.learn(8, [ActionMaskCallback(), scores])
        means.append(scores.last_mean_return)
    assert means[0] == means[1] and env.draw() == Raffle().draw()


def test_what_an_env_draws_once_stays_the_same_in_every_copy():
    class Maze(Raffle):
        walls = None

        def reset(self, **arguments):
            self.walls = self.walls or self.draw()
            return super().reset(**arguments)

    envs = [Maze(), Maze()]
    Seeder().start_all(envs, [5, 6])
    assert envs[0].walls == envs[1].walls == Raffle().draw() and envs[0].prize != envs[1].prize
