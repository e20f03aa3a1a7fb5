"""What release 2b6168a stored opens, and acts as it did."""

import json
import shutil

import gymnasium as gym
import minari
import numpy as np
import pytest
from lesson_kit import DATA
from run_kit import command, last
from sb3_contrib import MaskablePPO

import maskteach

STORED = DATA / "2b6168a"
EXPECTED = json.loads((STORED / "expected.json").read_text())
EXPORTED = ["gaits", "onboard", "unstated", "memory"]
ORDERS = {"gaits": {"forward": 0.4, "turn": 0.2, "gait": "pace"}, "onboard": {"forward": 0.4, "turn": 0.2}}


@pytest.mark.parametrize(
    ("kind", "name"), [*(("runs", name) for name in [*EXPORTED, "game"]), *(("exports", n) for n in EXPORTED)]
)
def test_an_agent_acts_as_it_did(kind, name):
    agent = maskteach.load(STORED / kind / name)
    env = agent.make_env()
    obs, info = env.reset(seed=0)
    agent.reset()
    agent.order(**ORDERS.get(name, {}))
    for expected in EXPECTED[name]:
        action = agent.act(obs, info)
        np.testing.assert_allclose(action, expected, atol=1e-6)
        obs, *_, info = env.step(action)


@pytest.mark.parametrize("name", [*EXPORTED, "game"])
def test_a_run_is_resumed(name, tmp_path, capsys):
    run = shutil.copytree(STORED / "runs" / name, tmp_path / "run")
    status, _, said = command(capsys, "train", "--resume", "--out", run, "--steps", "192")
    assert status == 0, said
    assert last(run).metadata.steps >= 192
    assert last(run).lesson == last(STORED / "runs" / name).lesson


def test_the_prepared_robot_trains_under_its_config(tmp_path, capsys):
    config = shutil.copytree(STORED / "prepared", tmp_path / "dog") / "config.yaml"
    small = config.read_text().replace("episodes: 20", "episodes: 1").replace("envs: 64", "envs: 2")
    config.write_text(small)
    words = "--steps", "8", "--actors", "1", "--out", tmp_path / "run"
    status, _, said = command(capsys, "train", "--config", config, *words)
    assert status == 0, said


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_sb3_model_acts_as_it_did_under_the_same_lesson():
    env = maskteach.teach(gym.make("Taxi-v4"), {"actions": ["move"], "rules": [{"forbid": {"move": [0]}}]})
    model = MaskablePPO.load(STORED / "model.zip")
    for seed, expected in enumerate(EXPECTED["model"]):
        obs, _ = env.reset(seed=seed)
        assert model.predict(obs, action_masks=env.action_masks(), deterministic=True)[0] == expected


def test_the_dataset_opens_and_grows(tmp_path, capsys):
    folder = shutil.copytree(STORED / "short-v0", tmp_path / "short-v0")
    first = minari.MinariDataset(folder / "data")[0].actions
    words = "--suite", STORED / "sources" / "suite.yaml", "--episodes", "2", "--out", folder
    status, _, said = command(capsys, "collect", STORED / "runs" / "unstated", *words)
    assert status == 0, said
    dataset = minari.MinariDataset(folder / "data")
    assert (len(dataset), dataset[0].actions.tolist()) == (2, first.tolist())
