"""What a user stored outlasts a missing file and a full disk, and a failed command can be given again."""

import errno
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from corridor import command, make_run

from maskteach import RunError
from maskteach.runs import history
from maskteach.runs.config import Config
from maskteach.runs.folder import RunFolder
from maskteach.training.restarting import restarted
from maskteach.training.trainer import Trainer
from maskteach.ui.plotting import new_figure

DQN = {"env": "CartPole-v1", "learner": "dqn", "envs": 1, "validation": {"episodes": 1}}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder): path.read_bytes() for path in files}


@contextmanager
def disk_that_is_full_after(files):
    left, real = iter(range(files)), os.fsync

    def fsync(descriptor):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(descriptor)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        yield


def rows(run):
    return RunFolder.open(run).snapshot("last").metadata.replay_rows


def resumed(run, steps):
    return Trainer(RunFolder.open(run).config().changed({"steps": steps}), run, resume=True)


@pytest.fixture(scope="module")
def three_files(tmp_path_factory):
    """A run whose replay has a file from each of three starts. `first.npz`, beside it, is its first checkpoint."""
    run = tmp_path_factory.mktemp("dqn") / "run"
    with Trainer(Config(**DQN, steps=20, dqn={"learning_starts": 1000}), run) as trainer:
        trainer.run()
    shutil.copy(run / "checkpoint.npz", run.parent / "first.npz")
    for steps in (40, 60):
        with resumed(run, steps) as trainer:
            trainer.run()
    return run


@pytest.fixture(scope="module")
def corridor(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("corridor"))


@pytest.mark.parametrize("missing", [0, 1, -1])
def test_a_resume_waits_for_a_missing_file_of_the_replay(three_files, missing, tmp_path):
    run = shutil.copytree(three_files, tmp_path / "run")
    file = sorted(run.glob("replay/*"), key=lambda path: int(path.stem.partition("-")[2]))[missing]
    late, before = file.rename(tmp_path / "late"), contents(run)
    with pytest.raises(RunError, match=r"replay: the file that holds row \d+ is missing"):
        resumed(run, 80)
    assert contents(run) == before
    late.rename(file)
    with resumed(run, 80) as trainer:
        assert trainer.learner.model.replay_buffer.size() == rows(three_files) > 50


def test_the_replay_beyond_an_older_checkpoint_is_set_aside(three_files, tmp_path):
    run = shutil.copytree(three_files, tmp_path / "run")
    before = set(contents(run / "replay").values())
    shutil.copy(three_files.parent / "first.npz", run / "checkpoint.npz")
    with resumed(run, 40) as trainer:
        assert trainer.learner.model.replay_buffer.size() == rows(run) < 25
        trainer.run()
    assert before <= set(contents(run / "replay").values())


@pytest.mark.parametrize("files", [0, 1])
def test_init_works_once_there_is_room(files, tmp_path, capsys):
    with disk_that_is_full_after(files):
        assert "No space" in command(capsys, "init", "CartPole-v1", "--out", tmp_path, status=2).err
    assert not contents(tmp_path)
    command(capsys, "init", "CartPole-v1", "--out", tmp_path)


@pytest.mark.parametrize("files", [0, 2, 4])
def test_train_works_once_there_is_room(corridor, files, tmp_path, capsys):
    words = "train", "--config", corridor.parent / "config.yaml", "--out", tmp_path
    with disk_that_is_full_after(files):
        assert "No space" in command(capsys, *words, status=2).err
    command(capsys, *words)


def test_a_failed_export_leaves_the_earlier_one(corridor, tmp_path, capsys):
    command(capsys, "export", corridor, "--out", tmp_path)
    before = contents(tmp_path)
    with disk_that_is_full_after(2):
        assert "No space" in command(capsys, "export", corridor, "--out", tmp_path, status=2).err
    assert contents(tmp_path) == before


def test_export_leaves_other_files_that_have_the_names_of_its_own(corridor, tmp_path, capsys):
    for name in ("agent.json", "config.yaml"):
        (tmp_path / name).write_text('{"mine": 1}')
    assert "not an empty folder" in command(capsys, "export", corridor, "--out", tmp_path, status=2).err
    assert set(contents(tmp_path).values()) == {b'{"mine": 1}'}


def test_a_failed_plot_leaves_the_earlier_one(tmp_path):
    (tmp_path / "plot.png").write_text("earlier")
    with disk_that_is_full_after(0), pytest.raises(RunError), new_figure(tmp_path / "plot.png", (1, 1)):
        pass
    assert contents(tmp_path) == {Path("plot.png"): b"earlier"}


def test_a_failed_snapshot_leaves_no_part_of_itself(three_files, tmp_path):
    run = shutil.copytree(three_files, tmp_path / "run")
    with disk_that_is_full_after(2), pytest.raises(RunError, match="No space"):
        history.keep(run, "half")
    assert contents(run) == contents(three_files)
    assert history.keep(run, "whole").path == run / "history" / "1"


def test_a_run_that_cannot_be_replaced_whole_stays_as_it_was(three_files, tmp_path, monkeypatch):
    run, real = shutil.copytree(three_files, tmp_path / "run"), Path.rename

    def rename(source, target):
        if source == run / "run.json":
            raise PermissionError(errno.EACCES, "a reader has it open")
        return real(source, target)

    with resumed(run, 80) as trainer:
        monkeypatch.setattr(Path, "rename", rename)
        with pytest.raises(RunError, match="a reader has it open"):
            restarted(trainer, "before", trainer.config, None, None, "last")
    with resumed(run, 80) as trainer:
        assert (trainer.steps, trainer.learner.model.replay_buffer.size()) == (60, rows(three_files))
