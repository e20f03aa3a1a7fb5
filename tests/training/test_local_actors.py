"""`actors`: processes on this machine that each collect whole rollouts."""

import multiprocessing
import os
import signal

import numpy as np
import pytest
from cluster_helpers import ROLLOUT, AfterUpdate, joint_choices, pinned, recorded, small_config
from run_kit import command, last

from maskteach import RunError
from maskteach.lesson.loading import edit_lesson
from maskteach.runs.adapters import adapter_of
from maskteach.runs.config import Config
from maskteach.training.observers import Editor, run_with_edits
from maskteach.training.trainer import Trainer


def test_an_edit_reaches_both_and_a_replay_gives_the_same_weights(tmp_path, capsys):
    with Trainer(small_config(actors=2), tmp_path / "run") as trainer:
        record = recorded(trainer.learner.actors.pool)
        trainer.run([AfterUpdate({2: lambda _: trainer.set_lesson(pinned(trainer.lesson))})])
    assert [[joint_choices(each) == 4 for each in rollouts] for _, rollouts in record] == [
        [is_pinned] * 2 for is_pinned in (False, False, True, True)
    ]
    assert not multiprocessing.active_children()
    status, out, _ = command(capsys, "train", "--replay", tmp_path / "run", "--out", tmp_path / "again")
    assert not status and "the weights are the same" in out


def test_a_run_resumes_with_another_number_and_goes_on_logging_returns(tmp_path, capsys):
    with Trainer(small_config(), tmp_path) as trainer:
        trainer.run(total=ROLLOUT)
    assert not command(capsys, "train", "--resume", "--out", tmp_path, "--actors", 2)[0]
    rows = [row for row in trainer.folder.metrics() if "validation" not in row]
    assert [(row.get("actors/actors"), "return" in row) for row in rows] == [(None, True), *[(2, True)] * 3]


def test_a_run_ends_at_its_steps_in_the_middle_of_a_rollout(tmp_path, capsys):
    with Trainer(small_config(actors=2, steps=ROLLOUT + 10), tmp_path / "run") as trainer:
        trainer.run()
    assert (trainer.steps, trainer.learner.updates) == (ROLLOUT + 12, 1)
    assert not command(capsys, "train", "--replay", tmp_path / "run", "--out", tmp_path / "again")[0]


def test_an_edit_that_fails_in_an_actor_is_taken_back(tmp_path):
    def spoil(trainer):
        editor.edit(trainer, edit_lesson(trainer.lesson, ("signals", "late"), "1 / (episode_steps - 9)"))

    editor = Editor()
    with Trainer(small_config(actors=2), tmp_path) as trainer:
        first = trainer.lesson
        run_with_edits(trainer, [editor, AfterUpdate({1: spoil})])
    assert (trainer.steps, trainer.lesson, len(trainer.folder.record.lessons)) == (4 * ROLLOUT, first, 3)


def test_an_actor_that_dies_stops_the_run_with_its_checkpoint(tmp_path):
    def kill(trainer):
        os.kill(trainer.learner.actors.pool._workers[1].process.pid, signal.SIGKILL)

    with (
        Trainer(small_config(actors=2), tmp_path) as trainer,
        pytest.raises(RunError, match=r"(?s)died.*--resume"),
    ):
        trainer.run([AfterUpdate({2: kill})])
    assert last(tmp_path).metadata.steps == 2 * ROLLOUT


def test_what_the_actors_warn_of_is_said_by_the_learner(tmp_path):
    config = Config(
        env="CartPole-v1", actors=2, envs=2, steps=32, reward={"fall_cost": 1}, ppo={"n_steps": 16}
    )
    with pytest.warns(UserWarning, match="fall_cost has done nothing"), Trainer(config, tmp_path) as trainer:
        trainer.run()


def test_a_team_stays_in_one_actor(tmp_path):
    settings = {
        "ppo": {"n_steps": 8},
        "validation": {"episodes": 1},
        "env_kwargs": {"agents": 4, "max_cycles": 6},
    }
    config = Config(env="maskteach/Paths-v0", lesson="paths", actors=2, envs=12, steps=48, **settings)
    with Trainer(config, tmp_path) as trainer:
        trainer.run()
    assert trainer.learner.actors.spans == [range(8), range(8, 12)]
    assert (trainer.learner.monitor.totals["collisions"], trainer.steps) == (0, 48)


def test_a_learner_that_takes_no_actors_says_so():
    assert adapter_of(small_config(actors=2, learner="sac")).ignored_settings() == ["actors"]


def test_a_python_teacher_that_is_given_as_an_object_reaches_them(tmp_path):
    config = Config(env="CartPole-v1", actors=2, envs=2, steps=32, ppo={"n_steps": 16})
    with Trainer(config, tmp_path, lambda obs, info: [True, False]) as trainer:
        record = recorded(trainer.learner.actors.pool)
        trainer.run()
    assert not np.any([each.columns["actions"] for each in record[0][1]])
