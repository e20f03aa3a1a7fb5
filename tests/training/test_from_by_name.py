"""`train --from` matches actions and observed values by name."""

import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import teaching_envs  # noqa: F401 (registers the env of a stored run)
import torch
from run_kit import command

import maskteach
from maskteach.lesson.loading import lesson_from_data
from maskteach.robots.preparing import prepared
from maskteach.runs.agent import Agent
from maskteach.runs.config import Config
from maskteach.runs.folder import RunFolder
from maskteach.runs.plan import Origin
from maskteach.training.trainer import Trainer

ANGLES = {"hip": 0.3, "knee": -0.6, "ankle": 0.9, "toe": 0.5}
ORDERS = {"pace": 0.7, "lean": -0.4, "spin": 0.9}


class Limb(gym.Env):
    def __init__(self, joints=("hip", "knee", "ankle"), says_names=True, as_dict=False):
        self.joints, self.as_dict = joints, as_dict
        self.action_space = box = gym.spaces.Box(-1, 1, (len(joints),))
        self.observation_space = gym.spaces.Dict(angles=box, wind=box) if as_dict else box
        self.metadata = {"action_names": joints, "observation_names": joints} if says_names else {}

    def view(self):
        angles = np.float32([ANGLES[joint] for joint in self.joints])
        return {"angles": angles, "wind": -angles} if self.as_dict else angles

    def reset(self, *, seed=None, options=None):
        return self.view(), {}

    def step(self, action):
        return self.view(), 0.0, False, False, {}


gym.register("NamedLimb-v0", Limb, max_episode_steps=3, disable_env_checker=True)


def started(out, learner="ppo", origin=None, orders=("pace", "lean"), show=("one", "two"), more=(), **env):
    """An agent, with weights and statistics that all differ unless it starts from an origin."""
    joints = list(env.get("joints", ("hip", "knee", "ankle")))
    signals = {} if env.get("as_dict") else {name: f"obs[{at}]" for at, name in enumerate(joints)}
    data = {"format": 2, "actions": joints, "signals": signals | {"one": 0.2, "two": -0.8, "three": 5}}
    data |= {"orders": {name: {"range": [-1, 1]} for name in orders}} | dict(more)
    settings = {
        "env_kwargs": env,
        "show": show,
        "envs": 1,
        "steps": 8,
        "bins": 201,
        "policy": {"layers": [8]},
    }
    if learner == "stock":
        learner, settings["policy"] = "ppo", {"layers": [], "kind": "stock"}
    settings |= {"learner": learner, "history": 0 if env.get("as_dict") else 1}
    config = Config(env="NamedLimb-v0").changed(settings)
    start = origin and Origin("first", origin.config, origin.snapshot)
    with Trainer(config, out, lesson_from_data(data), origin=start) as trainer:
        snapshot, rng = trainer.snapshot(), np.random.default_rng(0)
    if origin is None:
        for array in snapshot.weights.values():
            array[:] = rng.normal(0, 0.3, array.shape)
        for name, array in snapshot.normalizer.items():
            array[...] = 100 if name.startswith("count") else rng.uniform(0.1, 0.9, array.shape)
    return Agent(trainer.config, snapshot)


def commands(agent, **orders):
    """Each joint's, at an episode's first two decisions."""
    env = agent.make_env()
    agent.reset()
    agent.order(**{name: (ORDERS | orders)[name] for name in agent.lesson.orders})
    actions = np.array([agent.act(*env.reset()) for _ in range(2)])
    return dict(zip(env.unwrapped.joints, actions.T.round(4).tolist(), strict=True))


@pytest.mark.parametrize("learner", ["ppo", "stock", "recurrent", "dqn", "sac"])
def test_joints_orders_and_signals_keep_their_weights_and_new_ones_have_no_say(tmp_path, learner):
    first = started(tmp_path / "first", learner)
    changes = {"orders": ("spin", "lean", "pace"), "show": ("three", "two", "one")}
    second = started(tmp_path / "second", learner, first, joints=("knee", "toe", "ankle", "hip"), **changes)
    before, after = commands(first), commands(second)
    assert len({values[0] for values in before.values()}) == 3
    assert {joint: after[joint] for joint in before} == before
    assert commands(second, spin=-1) == after
    assert learner in ("stock", "dqn") or after["toe"] == [0, 0]


def test_sacs_critics_judge_each_joints_command_as_before(tmp_path):
    first = started(tmp_path / "first", "sac", orders=(), show=())
    second = started(tmp_path / "second", "sac", first, orders=(), show=(), joints=("ankle", "hip", "knee"))
    inputs = torch.linspace(-1, 1, 9).reshape(3, 3)  # the observation, the one before, and the commands
    for name in ("critic", "critic_target"):
        before = getattr(first.policy, name)(inputs.reshape(1, -1))
        assert torch.allclose(getattr(second.policy, name)(inputs[:, [2, 0, 1]].reshape(1, -1)), before)


@pytest.mark.parametrize("as_dict", [False, True])
@pytest.mark.parametrize("learner", ["ppo", "dqn"])
def test_an_order_that_replaces_another_does_not_take_its_weights(tmp_path, learner, as_dict):
    first = started(tmp_path / "first", learner, as_dict=as_dict)
    second = started(tmp_path / "second", learner, first, orders=("spin", "pace"), as_dict=as_dict)
    assert commands(second, spin=-1) == commands(second, spin=1)
    mean = first.snapshot.normalizer["mean/teacher"][3] if as_dict else first.snapshot.normalizer["mean/"][6]
    for pace in (-1, 0, 1):
        assert commands(second, pace=pace) == commands(first, pace=pace, lean=mean)


def test_where_the_env_names_nothing_the_lessons_names_count(tmp_path):
    first = started(tmp_path / "first", says_names=False)
    second = started(tmp_path / "second", origin=first, says_names=False, joints=("ankle", "hip", "knee"))
    assert commands(second) == commands(first)


def test_phases_keep_their_flags_and_their_choices(tmp_path):
    def lesson(*names):
        phases = {
            name: {"next": {other: {"may": True} for other in names if other != name}} for name in names
        }
        actions = ["phase_choice", "hip", "knee", "ankle"]
        return {"phases": phases, "start": "lift", "selector": "phase_choice", "actions": actions}

    first = started(tmp_path / "first", show=["phase"], more=lesson("lift", "plant"))
    second = started(tmp_path / "second", origin=first, show=["phase"], more=lesson("plant", "rest", "lift"))
    before, after = (agent.snapshot.weights["action_net.bias"][3:].tolist() for agent in (first, second))
    assert after == [before[1], 0, before[0]]
    assert [each[0] for each in commands(second).values()] == [each[0] for each in commands(first).values()]


def test_a_robot_whose_file_lists_its_motors_backwards_moves_as_before(tmp_path):
    text = prepared("pup").text
    head, body, tail = re.split("</?actuator>", text)
    backwards = f"{head}<actuator>{''.join(re.findall('<[^>]*>', body)[::-1])}</actuator>{tail}"
    origin, moves = None, []
    for name, robot in (("first", text), ("second", backwards)):
        config = Config(env="maskteach/Robot-v0", env_kwargs={"robot": robot}, envs=1, bins=201)
        with Trainer(config, tmp_path / name, origin=origin) as trainer:
            snapshot = trainer.snapshot()
        if origin is None:
            snapshot.weights["action_net.weight"] *= 50
            snapshot.normalizer["count/"][...] = 10_000
            origin = Origin(name, trainer.config, snapshot)
        agent = Agent(trainer.config, snapshot)
        env = agent.make_env()
        obs, info = env.reset(seed=0)
        agent.reset()
        for _ in range(3):
            action = agent.act(obs, info)
            obs, *_, info = env.step(action)
        moves.append(dict(zip(agent.servos["joints"], action.tolist(), strict=True)))
    assert list(moves[0]) == list(moves[1])[::-1] and len(set(moves[0].values())) > 4
    assert moves[1] == pytest.approx(moves[0], abs=0.011)


DATA = Path(__file__).parent.parent / "data"


@pytest.mark.parametrize("run", sorted(str(file.parent.relative_to(DATA)) for file in DATA.rglob("run.json")))
def test_a_stored_run_acts_the_same_at_the_start_of_a_new_one(tmp_path, capsys, run):
    assert not command(capsys, "train", "--from", DATA / run, "--steps", 1, "--out", tmp_path / "next")[0]
    folder, moves = RunFolder.open(tmp_path / "next"), []
    for agent in (maskteach.load(DATA / run), Agent(folder.config(), folder.start())):
        chosen = []
        agent.player([agent.make_env()]).play(
            [0], agent.choose, lambda slot, to=chosen: to.append(slot.choices), 5
        )
        moves.append(chosen)
    assert moves[0] == moves[1] and moves[0][-1]
