"""Edits and settings are taken up, refused or spoken of; none is lost."""

import json
import os
import time

import pytest
import yaml
from run_kit import CONFIG, LESSON, At, command, train, write_config

from maskteach import LessonError, load_lesson, save_lesson
from maskteach.files import writing
from maskteach.lesson.loading import edit_lesson, lesson_from_data, lesson_from_text
from maskteach.masks.layout import bits_of
from maskteach.runs.config import load_config
from maskteach.runs.folder import RunFolder
from maskteach.training import observers
from maskteach.training.trainer import Trainer


def resume(capsys, folder, *flags):
    return command(
        capsys, "train", "--resume", "--config", folder / "config.yaml", "--out", folder / "run", *flags
    )


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ("layers: [8]", "layers: [9]", "policy.layers"),
        ("envs: 2", "envs: 2\nseed: 5", "seed"),
        ("envs: 2", "envs: 2\nnormalize: false", "normalize"),
        ("envs: 2", "envs: 2\nbins: 5", "bins"),
        ("episodes: 2", "episodes: 3", "validation.episodes"),
        ("lesson.yaml", "none", "lesson"),
    ],
)
def test_what_a_run_depends_on_is_refused(capsys, tmp_path, old, new, key):
    train(tmp_path)
    (tmp_path / "config.yaml").write_text(CONFIG.replace(old, new))
    status, _, err = resume(capsys, tmp_path)
    assert status == 2 and f" {key}: the run in" in err


def test_the_rest_is_taken_up(capsys, tmp_path):
    run = train(tmp_path)
    write_config(tmp_path, lesson=LESSON.replace("turn: 4", "turn: 5"))
    (tmp_path / "config.yaml").write_text(
        CONFIG.replace("steps: 64", "steps: 96").replace("every: 32", "every: 16")
    )
    assert not resume(capsys, tmp_path)[0]
    folder = RunFolder.open(run)
    assert [row["steps"] for row in folder.validations()] == [0, 32, 64, 80, 96]
    assert folder.snapshot("last").lesson == load_lesson(tmp_path / "lesson.yaml")


def test_an_unchanged_config_keeps_the_flags_and_edits_of_the_run(capsys, tmp_path):
    edited = lesson_from_text(LESSON.replace("turn: 4", "turn: 5"))
    run = train(tmp_path, observers=[At(16, lambda trainer: trainer.set_lesson(edited))], seed=3)
    assert not resume(capsys, tmp_path, "--steps", 80)[0]
    assert RunFolder.open(run).snapshot("last").lesson == edited


@pytest.mark.parametrize("cut", [LESSON.index("  - forbid"), len(LESSON) - 10, LESSON.index("rules")])
def test_watch_waits_for_the_rest_of_a_file(tmp_path, monkeypatch, cut):
    path, said = tmp_path / "lesson.yaml", []
    with Trainer(load_config(write_config(tmp_path)), tmp_path / "run") as trainer:
        watch, before = observers.Watch(path, said.append), trainer.lesson

        def save(text):
            path.write_text(text)
            for _ in range(5):
                time.sleep(observers.LOOK_EVERY)
                watch.on_step(trainer)
            return trainer.lesson

        assert save(LESSON[:cut]) is before
        assert save(whole := LESSON.replace("0.5", "0.75")) == lesson_from_text(whole)
        monkeypatch.setattr(observers, "SETTLING", 0.03)
        assert len(save(LESSON[: LESSON.index("  - forbid")]).rules) == 1


def test_a_fall_cost_without_falls_is_spoken_of(tmp_path):
    with pytest.warns(UserWarning, match="fall_cost has done nothing"):
        train(tmp_path, reward={"fall_cost": 5})


def test_compare_writes_for_tensorboard(capsys, tmp_path):
    config = write_config(tmp_path, "tensorboard: true\n")
    assert not command(
        capsys, "compare", "--config", config, "--seeds", 1, "--episodes", 1, "--out", tmp_path / "c"
    )[0]
    assert len(list(tmp_path.glob("c/variant-*/seed-0/tensorboard/events*"))) == 2


def test_nan_does_not_switch_a_rule_off():
    from teaching_envs import Clock

    from maskteach import Teacher

    rule = """actions: [move]\nrules: [{when: 'info["heat"] > 9', forbid: {move: 0}}]"""
    teacher = Teacher(lesson_from_text(rule), Clock().action_space)
    teacher.reset([0], {"heat": float("inf")})
    assert teacher.mask.tolist() == [False, True, True, True]
    teacher.reset([0], {"heat": float("nan")})
    with pytest.raises(LessonError, match=r"info\['heat'\] is nan"):
        bits_of(teacher.mask)


TRICKY = """\
name: no  # a comment
params: {tiny: 1e-05, big: 2e5, padded: 010}
actions: [{lamp: [on, off, y, 1e3, 0x1f]}]
start: 4:9
phases:
  4:9: {allow: {lamp: [on, 1e3]}, next: {yes: {must: steps > 1}}}
  yes: {final: True}
"""


@pytest.mark.parametrize("suffix", [".yaml", ".json"])
@pytest.mark.parametrize("origin", ["text", "edit", "data"])
def test_a_saved_lesson_reads_the_same_in_yaml_1_1(tmp_path, origin, suffix):
    lesson = lesson_from_text(TRICKY)
    if origin != "text":
        lesson = (
            edit_lesson(lesson, ("params", "tinier"), 3e-07)
            if origin == "edit"
            else lesson_from_data(lesson.to_data())
        )
    save_lesson(lesson, path := tmp_path / f"lesson{suffix}")
    assert load_lesson(path) == lesson
    data = yaml.safe_load(path.read_text())
    assert lesson_from_data(data) == lesson and data["params"] == lesson.to_data()["params"]


def test_a_saved_config_reads_the_same_in_yaml_1_1(tmp_path):
    run = train(tmp_path, ppo={"final_learning_rate": 1e-05})
    assert yaml.safe_load((run / "config.yaml").read_text())["ppo"]["final_learning_rate"] == 1e-05


def test_json_with_an_escaped_emoji():
    text = json.dumps({"name": "\U0001f9b5 \\ud83e\\uddb5", "actions": ["a"]})
    assert lesson_from_text(text).name == "\U0001f9b5 \\ud83e\\uddb5"


@pytest.mark.parametrize("refusals", [3, 10**6])
def test_a_checkpoint_waits_for_a_reader_as_on_windows(tmp_path, monkeypatch, recwarn, refusals):
    replace, left = os.replace, [0]

    def held(new, old):
        left[0] -= 1
        if left[0] >= 0:
            raise PermissionError(13, "Access is denied")
        replace(new, old)

    monkeypatch.setattr(os, "replace", held)
    monkeypatch.setattr(writing, "PATIENCE", 0.2 if refusals > 3 else 30)
    hold, free = At(34, lambda _: left.__setitem__(0, refusals)), At(36, lambda _: left.__setitem__(0, 0))
    run = train(tmp_path, observers=[hold, free], checkpoint_seconds=1e-9, validation={"stop_at": 1e9})
    assert RunFolder.open(run).snapshot("last").metadata.steps == 64
    assert any("will try again" in str(each.message) for each in recwarn) == (refusals > 3)
