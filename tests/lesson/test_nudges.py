"""Which edits count as nudges."""

import pytest

from maskteach import load_lesson
from maskteach.lesson.loading import lesson_from_text
from maskteach.lesson.nudges import is_nudge

TEXT = """
format: 2
signals: {angle: "obs[20]"}
actions: [push, item]
phases:
  only_one:
    commands: {push: [0, 0.5]}
    allow: {item: [0, 40]}
    next: {only_one: {must: angle > 30}}
"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("[0, 0.5]", "[0.04, 0.46]", True),
        ("[0, 0.5]", "[0.1, 0.5]", False),
        ("> 30", "> 32.5", True),
        ("> 30", "> 40", False),
        ("> 30", "< 30", False),
        ("obs[20]", "obs[21]", False),
        ("[0, 40]", "[0, 41]", False),
        ("commands: {push: [0, 0.5]}", "", False),
    ],
)
def test_a_nudge_moves_numbers_a_little_and_changes_nothing_else(old, new, expected):
    assert is_nudge(lesson_from_text(TEXT), lesson_from_text(TEXT.replace(old, new))) == expected


def test_another_gait_is_no_nudge():
    assert not is_nudge(load_lesson("walk"), load_lesson("march"))
