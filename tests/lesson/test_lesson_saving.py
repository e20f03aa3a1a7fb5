"""Editing and saving keep a lesson's meaning, its comments, and the old file if writing fails."""

import json
import os

import pytest
import yaml
from lesson_kit import WALKER

from maskteach import LessonError, load_lesson, save_lesson
from maskteach.lesson.loading import edit_lesson, lesson_from_data, lesson_from_text, lesson_text

SHARED = """\
actions: [arm]  # the only one
phases:
  Lift-Up:
    commands: &both
      arm: [0, 1]  # forward
  rest:
    commands: *both
"""


def test_an_unchanged_lesson_is_saved_as_it_was_written(tmp_path):
    save_lesson(lesson_from_text(WALKER), tmp_path / "a.yaml")
    assert (tmp_path / "a.yaml").read_bytes() == WALKER.encode()


@pytest.mark.parametrize(("edited", "other"), [("lift_up", "rest"), ("rest", "lift_up")])
def test_an_edit_keeps_the_comments_and_leaves_aliases_alone(edited, other):
    text = lesson_text(
        edit_lesson(lesson_from_text(SHARED), ("phases", edited, "commands", "arm"), [-1, 0.5])
    )
    phases = lesson_from_text(text).phases
    assert (phases[edited].commands["arm"].range, phases[other].commands["arm"].range) == ((-1, 0.5), (0, 1))
    assert all(kept in text for kept in ("# the only one", "# forward", "Lift-Up:"))


def test_a_bad_edit_is_refused():
    lesson = lesson_from_text(SHARED)
    with pytest.raises(LessonError, match="high to low"):
        edit_lesson(lesson, ("phases", "rest", "commands", "arm"), [1, 0])
    with pytest.raises(LessonError, match="no such place"):
        edit_lesson(lesson, ("actions", 5, "name"), "x")


def test_a_json_file_gets_json(tmp_path):
    save_lesson(lesson := lesson_from_text(WALKER), tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_text())["joints"]["hip"]["limits"] == [-46, 63]
    assert load_lesson(tmp_path / "a.json") == lesson


@pytest.mark.parametrize("name", ["5\u00b0", "1.50", "007", "1e3", "<<", "4:9", "null", "? x"])
def test_names_that_look_like_something_else_keep_their_spelling(name):
    data = {"name": name, "actions": [name], "start": name, "phases": {"first": {}, name: {}}}
    again = lesson_from_text(lesson_text(lesson_from_data(data)))
    assert (again.name, again.actions[0].name, again.start, list(again.phases)[1]) == (name,) * 4


@pytest.mark.parametrize("name", ["5\u00b0", "1.50", "007", "1e3", "\u0645\u06cc\u200c\u0631\u0648"])
def test_an_unquoted_name_keeps_its_spelling(name):
    assert lesson_from_text(f"name: {name}\nactions: [a]").name == name


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "a.yaml").write_text(SHARED)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(LessonError, match=r"a\.yaml: cannot be written: No space left"):
        save_lesson(lesson_from_text(WALKER), path)
    assert (path.read_text(), os.listdir(tmp_path)) == (SHARED, ["a.yaml"])


def test_saving_keeps_a_link_and_the_files_mode(tmp_path):
    (real := tmp_path / "real.yaml").write_text(SHARED)
    real.chmod(0o600)
    (tmp_path / "link.yaml").symlink_to(real)
    save_lesson(lesson_from_text(WALKER), tmp_path / "link.yaml")
    assert (real.read_text(encoding="utf-8"), real.stat().st_mode & 0o777) == (WALKER, 0o600)


def test_no_lesson_is_saved_that_could_not_be_loaded(tmp_path):
    signals = {f"s{index}": "1" + " " * 900 + "+ 1" for index in range(300)}
    with pytest.raises(LessonError, match="larger than the limit"):
        save_lesson(lesson_from_data({"actions": ["a"], "signals": signals}), tmp_path / "a.yaml")
    assert not os.listdir(tmp_path)


def test_a_lookup_needs_no_quotes_inside_braces_and_is_saved_with_them(tmp_path):
    typed = """actions: [item]  # see obs[0]
memory: {keys: {start: 0, next: keys + info["found"]}}
rules: [{only: {item: obs["w"][obs['at'][choice]] <= min(obs["room"][:, 0])}, commands: {item: [obs[0], obs[1]]}}]
"""
    lesson = lesson_from_text(typed)
    assert lesson.rules[0].commands["item"].range == ("obs[0]", "obs[1]")
    save_lesson(edit_lesson(lesson, ("memory", "keys", "start"), 1), tmp_path / "a.yaml")
    data = yaml.safe_load(saved := (tmp_path / "a.yaml").read_text())
    assert (data["memory"], "# see obs[0]" in saved) == (
        {"keys": {"start": 1, "next": 'keys + info["found"]'}},
        True,
    )
    assert data["rules"][0]["only"] == lesson.rules[0].only
