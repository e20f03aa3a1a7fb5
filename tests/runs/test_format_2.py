"""The files of format 2, which every later version must open, with the same meaning."""

import json
import shutil

import numpy as np
import pytest
from lesson_kit import DATA, allowed, bins, started
from run_kit import command, last

import maskteach

FORMAT_2 = DATA / "format-2"


def test_the_lesson_gives_the_same_mask_and_cost():
    teacher = started((FORMAT_2 / "lesson.yaml").read_text(), [3, 21, 21, 21, 21], np.zeros(24))
    assert allowed(teacher) == [[0], bins(0, 17), bins(5, 20), bins(12, 20), bins(7, 12)]
    teacher.step([0, 10, 10, 12, 10], np.zeros(24), {})
    # The swinging hip, the planted knee's command, and the pitch.
    assert teacher.cost == pytest.approx(3 * 0.27 + 0.3 * 0.06 + 0.3 * 0.2 / 3)


def test_the_model_acts_as_it_did():
    agent = maskteach.load(FORMAT_2 / "run", which="last")
    env = agent.make_env()
    obs, info = env.reset(seed=0)
    agent.reset()
    for expected in json.loads((FORMAT_2 / "expected.json").read_text())["actions"]:
        assert agent.act(obs, info).tolist() == expected
        obs, *_, info = env.step(expected)


def test_the_run_is_resumed(tmp_path, capsys):
    run = shutil.copytree(FORMAT_2 / "run", tmp_path / "run")
    assert command(capsys, "train", "--resume", "--out", run, "--steps", "384")[0] == 0
    assert (last(run).metadata.steps >= 384, last(run).optimizer["count"]) == (True, 12)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("learner", ["sac", "dqn", "recurrent"])
def test_the_runs_of_the_other_learners_act_as_they_did_and_are_resumed(learner, tmp_path, capsys):
    run = shutil.copytree(DATA / "learners" / learner, tmp_path / "run")
    agent = maskteach.load(run, which="last")
    obs, info = (env := agent.make_env()).reset(seed=0)
    agent.reset()
    for expected in json.loads((DATA / "learners" / "expected.json").read_text())[learner]:
        action = agent.act(obs, info)
        assert action == pytest.approx([expected], abs=1e-3)
        obs, *_, info = env.step(action)
    assert command(capsys, "train", "--resume", "--out", run, "--steps", "64")[0] == 0
    assert last(run).metadata.replay_rows == (0 if learner == "recurrent" else 30)
