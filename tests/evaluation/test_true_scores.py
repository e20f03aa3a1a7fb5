"""Scores that mean what they say, under default settings."""

import json

import pytest
from run_kit import FORMAT_1, command, write_config

import maskteach
from maskteach.errors import LessonError, RunError
from maskteach.evaluation.tuning import tunable
from maskteach.lesson.loading import lesson_from_data
from maskteach.runs.config import load_config
from maskteach.runs.defaults import config_for

PARAMS = {name: {"value": 1, "range": [0.5, 9]} for name in ("width", "gain", "wait")}
SWING = {
    "format": 2,
    "env": "Pendulum-v1",
    "actions": ["torque"],
    "params": PARAMS,
    "phases": {
        "push": {"commands": {"torque": ["gain / 10", 1]}, "next": {"rest": {"must": "steps > wait"}}},
        "rest": {"next": {"push": {"must": "steps > 3"}}},
    },
}


def test_a_bare_command_takes_walk_and_the_searched_controller_has_its_name():
    assert config_for(None, None).lesson == "walk"
    assert config_for(None, "none").policy == load_config("walk-untaught").policy
    assert config_for(None, "walker").to_data() == load_config("walker").to_data()
    assert config_for(None, "mine:Teacher").show == ()


@pytest.mark.parametrize(
    ("more", "searched"),
    [
        ({"reward": "near(obs[2], 0, width)"}, {"gain", "wait"}),
        ({"signals": {"wide": "2 * width", "wider": "wide + gain"}, "reward": "wider"}, {"wait"}),
        ({"memory": {"kept": {"start": 0, "next": "kept + width"}}, "reward": "kept"}, {"gain", "wait"}),
        ({"reward": "steps * width"}, {"gain"}),
        ({"end": "obs[2] > width"}, {"gain", "wait"}),
    ],
)
def test_tune_leaves_the_params_that_set_what_actions_earn(more, searched):
    assert set(tunable(lesson_from_data(SWING | more))) == searched


def test_tune_searches_the_rest_and_overwrites_no_earlier_result(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "swing.json").write_text(json.dumps(SWING | {"reward": "near(obs[2], 3, width)"}))
    (tmp_path / "tuned.yaml").write_text("mine")
    flags = "--steps", 600, "--episodes", 1, "--num-workers", 0, "--json"
    found = json.loads(command(capsys, "tune", "swing.json", *flags)[1])
    assert found["kept"] == ["width"] and set(found["params"]) == {"gain", "wait"}
    assert maskteach.load_lesson("tuned-2.yaml").params["width"].value == 1
    assert (tmp_path / "tuned.yaml").read_text() == "mine"
    with pytest.raises(LessonError, match="but width, gain, wait, which would change the reward"):
        maskteach.tune(SWING | {"reward": "width + gain + wait"})


def test_a_best_model_that_is_untrained_is_called_so(tmp_path, capsys):
    config, run = write_config(tmp_path), tmp_path / "run"
    config.write_text(config.read_text().replace("n_epochs: 2", "learning_rate: 1e-12"))
    assert "is still the untrained policy" in command(capsys, "train", "--config", config, "--out", run)[1]
    assert "is still the untrained policy" in command(capsys, "evaluate", run)[1]
    assert json.loads(command(capsys, "evaluate", run, "--json")[1])["untrained"] is True
    assert json.loads(command(capsys, "evaluate", run, "--json", "--last")[1])["untrained"] is False
    assert "untrained" not in command(capsys, "evaluate", run, "--last")[1].replace(str(run), "")
    assert "that it started from" in command(capsys, "train", "--from", run, "--out", tmp_path / "next")[1]
    flags = "--seeds", 1, "--episodes", 1, "--out", tmp_path / "compared"
    assert (
        "still the untrained policy with seed 0" in command(capsys, "compare", "--config", config, *flags)[1]
    )


def test_evaluate_keeps_clear_of_the_seeds_that_chose_the_model(tmp_path, capsys):
    config, run = write_config(tmp_path), tmp_path / "run"
    config.write_text(config.read_text().replace("episodes: 2", "episodes: 2, seed: 2_000_000"))
    command(capsys, "train", "--config", config, "--out", run)
    assert json.loads(command(capsys, "evaluate", run, "--json")[1])["seed"] == 2_000_002
    (tmp_path / "suite.yaml").write_text("name: seen\nseeds: [2_000_001]\nsuccess_return: 0\n")
    status, _, err = command(capsys, "evaluate", run, "--suite", tmp_path / "suite.yaml")
    assert status == 2 and "validation chose this model" in err


def test_compare_refuses_lessons_that_state_different_rewards(tmp_path, capsys):
    for name, reward in (("mean", "obs[0]"), ("generous", "obs[0] + 1")):
        (tmp_path / f"{name}.json").write_text(json.dumps(SWING | {"reward": reward}))
    lessons = "--lesson", tmp_path / "mean.json", "--lesson", tmp_path / "generous.json"
    status, _, err = command(capsys, "compare", *lessons, "--out", tmp_path / "out")
    assert status == 2 and "different rewards" in err and not (tmp_path / "out").exists()


def test_compare_refuses_configs_with_different_tasks(tmp_path, capsys):
    (tmp_path / "downhill.yaml").write_text("base: walk\ntasks: [{slope: -4}]\n")
    configs = "--config", "walk", "--config", tmp_path / "downhill.yaml"
    status, _, err = command(capsys, "compare", *configs, "--out", tmp_path / "out")
    assert status == 2 and "different tasks" in err


def test_a_lesson_key_that_was_left_empty_is_an_error(tmp_path):
    (tmp_path / "config.yaml").write_text("env: Taxi-v4\nlesson:\n")
    with pytest.raises(RunError, match="2: lesson: it is empty"):
        load_config(tmp_path / "config.yaml")
    for word in ("none", "null"):
        (tmp_path / "config.yaml").write_text(f"env: Taxi-v4\nlesson: {word}\n")
        assert load_config(tmp_path / "config.yaml").lesson is None
    assert load_config(FORMAT_1 / "uneven" / "config.yaml").lesson is None
