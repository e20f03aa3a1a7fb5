"""An edit changes a file's text only where its value stands."""

import pytest

from maskteach.lesson.loading import edit_lesson, lesson_from_text, lesson_text

TEXT = """\
# H\u00fcfte \U0001f9b5
format: 2
actions: [arm, leg]   # two
phases:
  Up:                 # first
    commands: &both
      arm: [0,   1]   # forward
      leg: [-1, 0]
    next: {down: {must: steps > 3}}
  down:
rules:
- forbid: {leg: 0}    # never
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("key", "value", "before", "after"),
    [
        (("phases", "up", "commands", "arm"), [0.5, 1], "[0,   1]", "[0.5,   1]"),
        (("phases", "up", "commands", "arm"), None, "      arm: [0,   1]   # forward\n", ""),
        (("phases", "up", "next", "down", "must"), "min(steps, 9) > 3", "steps > 3", "'min(steps, 9) > 3'"),
        (("phases", "down", "final"), True, "  down:\n", "  down: {final: true}\n"),
        (("phases", "up", "final"), True, "[-1, 0]\n", "[-1, 0]\n    final: true\n"),
        (("params", "k"), 2, "actions:", "params:\n  k: 2\nactions:"),
        (("rules", 0, "forbid", "leg"), [0, 1], "{leg: 0}", "{leg: [0, 1]}"),
    ],
)
def test_only_the_edited_value_changes(newline, key, value, before, after):
    edited = edit_lesson(lesson_from_text(TEXT.replace("\n", newline)), key, value)
    assert lesson_text(edited) == TEXT.replace(before, after).replace("\n", newline)


@pytest.mark.parametrize("use", ["commands: *both", "commands: {<<: *both}"])
def test_an_alias_keeps_the_value_that_its_anchor_had(use):
    lesson = lesson_from_text(TEXT.replace("  down:\n", f"  down:\n    {use}\n"))
    saved = lesson_from_text(lesson_text(edit_lesson(lesson, ("phases", "up", "commands", "leg"), [0, 0])))
    assert [phase.commands["leg"].range for phase in saved.phases.values()] == [(0, 0), (-1, 0)]
