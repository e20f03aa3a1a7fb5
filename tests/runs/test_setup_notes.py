"""Nothing is chosen, or left unused, in silence."""

import torch
from run_kit import command, write_config

from maskteach.policy.optimizer import FlatAdam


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


def test_weight_decay_leaves_frozen_weights_alone():
    frozen, free = (torch.nn.Parameter(torch.ones(2, 2), requires_grad=each) for each in (False, True))
    FlatAdam([frozen, free], 0.1, weight_decay=1).step()
    assert (frozen == 1).all() and (free < 1).all()
