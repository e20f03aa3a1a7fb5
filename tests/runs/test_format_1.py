"""The files of format 1, which every later version must open, with the same meaning."""

import json
import shutil

import numpy as np
import pytest
import teaching_envs  # noqa: F401
from run_kit import FORMAT_1, command, last
from sb3_contrib import MaskablePPO

import maskteach
from maskteach.callbacks import ActionMaskCallback
from maskteach.runs.config import load_config
from maskteach.runs.folder import RunFolder


def test_the_lesson_gives_the_same_mask():
    env = maskteach.load(FORMAT_1 / "run").make_env()
    teacher = maskteach.Teacher(FORMAT_1 / "lesson.yaml", env.action_space)
    teacher.reset(np.zeros(24), {"left_contact": True})
    allowed = [np.flatnonzero(part).tolist() for part in np.split(teacher.mask[:87], [3, 24, 45, 66])]
    spans = [(0, 0), (4, 13), (0, 20), (15, 19), (0, 10)]
    assert allowed == [list(range(first, final + 1)) for first, final in spans]


def test_the_config_keeps_its_values():
    config = load_config(FORMAT_1 / "config.yaml")
    assert (config.steps, config.ppo.learning_rate, config.show) == (256, 0.01, ("phase", "pitch"))


def test_the_model_acts_as_it_did():
    expected = json.loads((FORMAT_1 / "expected.json").read_text())
    agent = maskteach.load(FORMAT_1 / "run", which="last")
    agent.reset()
    actions = [agent.act(np.array(obs, np.float32), expected["info"]).tolist() for obs in expected["obs"]]
    seen = agent.snapshot.normalize(np.array([*expected["obs"][0], 0, 1, 0], np.float32))
    assert actions == expected["actions"]
    value = agent.policy.predict_values(agent.policy.obs_to_tensor(seen)[0]).item()
    assert value == pytest.approx(expected["value"], abs=1e-4)


def test_the_run_is_scored_and_resumed(tmp_path, capsys):
    run = shutil.copytree(FORMAT_1 / "run", tmp_path / "run")
    status, output, _ = command(capsys, "evaluate", run, "--episodes", "1", "--no-gif", "--json")
    assert (status, json.loads(output)["mask_violations"]) == (0, 0)
    assert command(capsys, "train", "--resume", "--out", run, "--steps", "384")[0] == 0
    assert last(run).metadata.steps >= 384
    assert last(run).optimizer["count"] == 12
    assert [entry.cause for entry in RunFolder.open(run).record.lessons] == ["start", "widen"]


def test_padded_models_act_as_they_did_and_train_on(tmp_path, capsys):
    expected = json.loads((FORMAT_1 / "uneven.json").read_text())
    agent = maskteach.load(FORMAT_1 / "uneven", which="last")
    obs, info = (env := agent.make_env()).reset()
    agent.reset()
    assert agent.act(obs, info).tolist() == expected["run"]
    run = shutil.copytree(FORMAT_1 / "uneven", tmp_path / "run")
    assert command(capsys, "train", "--resume", "--out", run, "--steps", "48")[0] == 0
    assert last(run).optimizer["count"] == 6

    model = MaskablePPO.load(FORMAT_1 / "uneven.zip", env)
    assert (
        model.predict(obs, deterministic=True, action_masks=np.ones(149, bool))[0].tolist() == expected["zip"]
    )
    model.learn(16, ActionMaskCallback(lambda obs, info: np.ones(149, bool)))
    assert model.policy.ordered == [40, 41]


def test_a_new_run_starts_from_a_padded_model(tmp_path, capsys):
    old = FORMAT_1 / "uneven"
    words = "--config", old / "config.yaml", "--from", old, "--out", tmp_path / "run", "--steps", "16"
    assert command(capsys, "train", *words)[0] == 0
    started, saved = RunFolder.open(tmp_path / "run").start(), RunFolder.open(old).snapshot()
    cut = maskteach.load(old).policy.action_net.bias.tolist()
    assert started.weights["action_net.bias"].tolist() == cut
    assert len(cut) == 141 < len(saved.weights["action_net.bias"])
