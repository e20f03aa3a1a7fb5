"""Runs under a lesson's own reward and orders, and runs that start from another's policy."""

import json

import numpy as np
import pytest
from run_kit import At, command, last, write_config

import maskteach
from maskteach import LessonError
from maskteach.lesson.loading import edit_lesson, lesson_from_text
from maskteach.runs.agent import Agent
from maskteach.runs.config import load_config
from maskteach.runs.folder import RunFolder
from maskteach.training.trainer import Trainer

TASK = """\
format: 2
actions: [turn]
orders: {level: [0, 8]}
reward: -abs(last(turn) - level)
phases: {go: {forbid: {turn: 4}}}
"""
MORE = """\
format: 2
signals: {half: "obs[0]"}
actions: [turn]
orders: {style: [plain, fancy], level: [0, 8]}
reward: -abs(last(turn) - level)
phases: {go: {forbid: {turn: 4}, next: {late: {must: steps > 99}}}, late: {final: true}}
"""


def scores(capsys, run, *flags):
    return json.loads(command(capsys, "evaluate", run, "--json", "--episodes", 20, *flags)[1])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("task")
    changes = {"steps": 4096, "envs": 16, "show": ["phase"], "validation": {"every": 1024, "episodes": 10}}
    changes |= {
        "ppo": {"batch_size": 64, "n_epochs": 4, "learning_rate": 0.02, "gamma": 0},
        "policy": {"ordered": [0]},
    }
    with Trainer(load_config(write_config(folder, lesson=TASK)).changed(changes), folder / "run") as trainer:
        trainer.run()
    return folder / "run"


def test_the_best_model_goes_by_the_lessons_reward_and_takes_orders(run, capsys):
    drawn, low = scores(capsys, run), scores(capsys, run, "--order", "level=1")
    assert drawn["level_miss"] < 0.8 and drawn["mean_return"] == pytest.approx(-5 * drawn["level_miss"])
    assert low["env_return"] <= 10  # the env itself pays most for the highest choice
    agent = maskteach.load(run)
    for level, wanted in ((7, (6, 7, 8)), (1, (0, 1, 2))):
        agent.reset()
        agent.order(level=level)
        assert agent.act(np.float32([0.5, 0.5]), {})[0] in wanted


@pytest.mark.parametrize(
    ("flag", "words"), [("level", "NAME=VALUE"), ("level=9", "range"), ("levle=1", "did you mean")]
)
def test_a_bad_order_flag_is_refused(run, capsys, flag, words):
    status, _, err = command(capsys, "evaluate", run, "--order", flag)
    assert status == 2 and words in err


def test_a_student_cannot_take_orders(run, tmp_path, capsys):
    status, _, err = command(capsys, "graduate", run, "--out", tmp_path / "student.onnx")
    assert status == 2 and "takes no orders" in err


def test_from_a_run_a_lesson_that_has_gained_a_phase_an_order_and_a_signal_acts_as_before(
    run, tmp_path, capsys
):
    (tmp_path / "more.yaml").write_text(MORE)
    config = (
        RunFolder.open(run).config().changed({"show": ["phase", "half"], "lesson": "more.yaml", "steps": 256})
    )
    (tmp_path / "config.json").write_text(json.dumps(config.to_data()))
    assert not command(
        capsys, "train", "--from", run, "--config", tmp_path / "config.json", "--out", tmp_path / "next"
    )[0]
    folder = RunFolder.open(tmp_path / "next")
    agents = maskteach.load(run), Agent(folder.config(), folder.start())
    for level in np.linspace(0, 8, 17):
        for agent in agents:
            agent.reset()
            agent.order(level=level)
        assert len({agent.act(np.float32([0.5, level / 8]), {})[0] for agent in agents}) == 1
    assert not command(capsys, "train", "--replay", folder.path, "--out", tmp_path / "again")[0]


def test_from_takes_the_runs_config_and_names_a_network_that_does_not_fit(run, tmp_path, capsys):
    assert not command(capsys, "train", "--from", run, "--steps", 128, "--out", tmp_path / "next")[0]
    assert last(tmp_path / "next").lesson == last(run).lesson
    wider = write_config(tmp_path, lesson=TASK)
    wider.write_text(wider.read_text().replace("[8]", "[16]"))
    status, _, err = command(capsys, "train", "--from", run, "--config", wider, "--out", tmp_path / "wide")
    assert status == 2 and "the same `policy`" in err and not (tmp_path / "wide").exists()


def test_no_lesson_keeps_the_task(tmp_path, capsys):
    flags = "--config", write_config(tmp_path, lesson=TASK), "--lesson", "none", "--out", tmp_path / "run"
    assert "orders and reward stay" in command(capsys, "train", *flags)[2]
    lesson = last(tmp_path / "run").lesson
    assert (lesson.phases, lesson.reward) == ({}, "-abs(last(turn) - level)")


def test_an_edit_of_the_reward_starts_the_choice_of_the_best_model_anew(tmp_path):
    config, poorer = (
        load_config(write_config(tmp_path, lesson=TASK)),
        lesson_from_text(TASK.replace("-abs", "-99 - abs")),
    )
    with Trainer(config, tmp_path / "run") as trainer:
        trainer.run([At(40, lambda trainer: trainer.set_lesson(poorer))])
        assert trainer.best.steps == 64 and trainer.best.score < -400
        with pytest.raises(LessonError, match="start a run with --from"):
            trainer.set_lesson(edit_lesson(poorer, ("orders", "other"), [0, 1]))
    with (
        Trainer(config.changed({"learner": "dqn"}), tmp_path / "dqn") as trainer,
        pytest.raises(LessonError, match="replay"),
    ):
        trainer.set_lesson(poorer)
