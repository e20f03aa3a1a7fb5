"""Nothing is chosen, or left unused, in silence."""

import importlib

import torch
from run_kit import command, write_config

from maskteach.moved import MOVED
from maskteach.policy.optimizer import FlatAdam

ANGLES = """\
signals: {hip: "obs[0]"}
actions: [hip]
joints: {hip: {limits: [-90, 90]}}
rules: [{angles: {hip: [10, 40]}}]
"""


def test_train_names_the_settings_that_its_learner_ignores(tmp_path, capsys):
    config = write_config(tmp_path, "sac: {tau: 0.5, n_steps: 3}\n")
    err = command(capsys, "train", "--config", config, "--out", tmp_path / "run")[2]
    assert "the learner ppo ignores sac.tau\n" in err and "config:" not in err


def test_train_says_which_config_it_took_and_why(tmp_path, capsys):
    write_config(tmp_path)
    lesson = tmp_path / "own.yaml"
    lesson.write_text("config: config.yaml\nactions: [turn]\n")
    err = " ".join(command(capsys, "train", "--lesson", lesson, "--out", tmp_path / "run")[2].split())
    assert "config.yaml, for RunKitDial-v0, since the lesson names it" in err


def test_check_says_what_angles_mean_without_a_format(tmp_path, capsys):
    for start, is_said in (("", True), ("format: 1\n", False), ("format: 2\n", False)):
        (tmp_path / "own.yaml").write_text(start + ANGLES)
        assert ("has no `format:`" in command(capsys, "check", tmp_path / "own.yaml")[2]) == is_said


def test_an_old_name_is_the_same_module():
    assert all(importlib.import_module(old) is importlib.import_module(new) for old, new in MOVED.items())


def test_weight_decay_leaves_frozen_weights_alone():
    frozen, free = (torch.nn.Parameter(torch.ones(2, 2), requires_grad=each) for each in (False, True))
    FlatAdam([frozen, free], 0.1, weight_decay=1).step()
    assert (frozen == 1).all() and (free < 1).all()
