"""`maskteach train --watch` and `--replay`."""

import time

import pytest
from window_runs import LESSON, command, same_weights, small_run, verdicts

from maskteach import load_lesson
from maskteach.runs.folder import RunFolder
from maskteach.training.observers import LOOK_EVERY
from maskteach.ui.progress import ProgressBar

PLAIN = LESSON.read_text()
NARROW = PLAIN.replace("planted_hip: [-46, 25]", "planted_hip: [-46, -20]", 1)
BACKWARDS = PLAIN.replace("planted_hip: [-46, 25]", "planted_hip: [25, -46]", 1)


@pytest.fixture
def saves(tmp_path, monkeypatch):
    """Steps at which the lesson file is saved, with its text, or None to remove it."""
    monkeypatch.chdir(tmp_path)
    waiting, slow = [], []

    def on_step(_, trainer):
        if waiting and trainer.steps >= waiting[0][0]:
            text, file = waiting.pop(0)[1], tmp_path / "mine.yaml"
            file.unlink() if text is None else file.write_text(text)
            slow.extend([LOOK_EVERY] * 3)
        time.sleep(slow.pop() if slow else 0)

    monkeypatch.setattr(ProgressBar, "on_step", on_step)
    return waiting


def test_watch_takes_good_saves_and_refuses_bad_ones(tmp_path, saves, capsys):
    saves += [(200, BACKWARDS), (300, None), (400, NARROW)]
    assert command("train", *small_run(tmp_path, diary=True), "--watch", "--steps", 1000) == 0
    assert "refused, and going on with the last good lesson: mine.yaml:" in capsys.readouterr().err
    run = RunFolder.open("run")
    _, edit = run.record.lessons
    assert 400 <= edit.steps <= 410
    assert run.lesson(edit.number) == run.snapshot("last").lesson == load_lesson("mine.yaml")
    allowed = verdicts(tmp_path, load_lesson("mine.yaml"))
    assert all(is_allowed for step, is_allowed in allowed if step >= edit.steps)
    assert not all(is_allowed for _, is_allowed in allowed)


def test_watch_takes_back_an_edit_that_fails_later(tmp_path, saves, capsys):
    failing = PLAIN.replace("swinging_hip: [-15, 40]", "swinging_hip: [-15 + 100 * steps, 40]")
    saves += [(0, failing)]
    assert command("train", *small_run(tmp_path), "--watch", "--steps", 600) == 0
    assert "is empty" in capsys.readouterr().err
    run = RunFolder.open("run")
    assert len(run.record.lessons) == 3
    assert run.snapshot("last").metadata.steps >= 600
    assert run.snapshot("last").lesson == load_lesson(LESSON)
    assert command("train", "--replay", "run", "--out", "again") == 0


def test_replay_repeats_edits_and_resumes(tmp_path, saves, capsys):
    flags = small_run(tmp_path)
    assert command("train", *flags[:-1], "unedited", "--steps", 700) == 0
    saves += [(300, NARROW)]
    assert command("train", *flags, "--watch", "--steps", 700) == 0
    assert not same_weights("run", "unedited")
    assert command("train", "--resume", "--out", "run", "--lesson", LESSON, "--steps", 1100) == 0
    (tmp_path / "mine.yaml").unlink()
    assert command("train", "--replay", "run", "--out", "again") == 0
    assert same_weights("run", "again")
    assert RunFolder.open("again").record.lessons == RunFolder.open("run").record.lessons

    run = RunFolder.open("run")
    run.record.lessons[1].steps += 100
    run.write_record()
    assert command("train", "--replay", "run", "--out", "third") == 1
    assert "the weights differ" in capsys.readouterr().err
