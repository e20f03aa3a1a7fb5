"""A lesson of format 1 is format 2 once it is loaded, and its file stays as it was."""

import json

import pytest

from maskteach import LessonError, load_lesson, save_lesson
from maskteach.lesson.loading import edit_lesson

OLD = """\
format: 1  # as trained
actions: [push, turn]
signals: {speed: "obs[0]"}
rules:
  - commands:
      push: [0, 0.26]  # gently
      turn: {range: [-0.5, 0.5], when: speed > 1}
"""
PUSH = ("rules", 0, "commands", "push")


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old.yaml").write_text(OLD)
    return load_lesson(tmp_path / "old.yaml")


def saved(lesson, path):
    save_lesson(lesson, path)
    assert load_lesson(path) == lesson
    return path.read_text()


def test_its_ranges_bind(old):
    assert old.format == 2
    assert [old.strictness(kind, span) for kind, _, span in old.rules[0].ranges()] == ["binding", "binding"]
    assert load_lesson(old.to_data()) == old


def test_an_edit_changes_only_its_own_line(old, tmp_path):
    assert saved(old, tmp_path / "same.yaml") == OLD
    edited = edit_lesson(old, (*PUSH, "range"), [0, 0.5])
    assert saved(edited, tmp_path / "edited.yaml") == OLD.replace("0.26", "0.5")
    assert json.loads(saved(edited, tmp_path / "edited.json"))["format"] == 1


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ((*PUSH, "advice"), "loose"),
        ((*PUSH, "advice"), None),
        (("advice",), "strict"),
        (("rules", 0, "goals"), {"speed": [0, 1]}),
    ],
)
def test_an_edit_that_format_1_cannot_say_upgrades_the_file(old, key, value, tmp_path):
    text = saved(edit_lesson(old, key, value), tmp_path / "edited.yaml")
    assert "format: 2  # as trained" in text and "# gently" in text


def test_its_phase_flags_keep_their_order():
    phases = {"a": {"choice": 1, "next": {"b": {"must": 1}}}, "b": {"choice": 0, "final": True}}
    keys = {"actions": ["push"], "phases": phases}
    assert load_lesson(keys | {"format": 1}).numbered_phases == ["a", "b"]
    assert load_lesson(keys | {"format": 2}).numbered_phases == ["b", "a"]


def test_a_goal_does_not_bind():
    keys = {"format": 2, "actions": ["push"], "signals": {"speed": "obs[0]"}, "advice": "binding"}
    lesson = load_lesson(keys | {"rules": [{"goals": {"speed": [0, 1]}}]})
    assert lesson.strictness("goals", lesson.rules[0].goals["speed"]) == "normal"
    with pytest.raises(LessonError, match="a goal masks no action"):
        load_lesson(keys | {"rules": [{"goals": {"speed": {"range": [0, 1], "advice": "binding"}}}]})


def test_format_1_has_no_binding_of_its_own():
    with pytest.raises(LessonError, match="format 1 has no advice"):
        load_lesson({"format": 1, "actions": ["push"], "advice": "binding"})
