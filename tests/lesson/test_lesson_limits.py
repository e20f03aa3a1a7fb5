"""Each stated limit refuses what lies past it, and nothing below it."""

import oversized
import pytest
from lesson_kit import allowed, started

from maskteach import LessonError, load_lesson
from maskteach.lesson.loading import lesson_from_text

PAST = oversized.past_the_limits()


@pytest.mark.parametrize("name", PAST)
def test_past_a_limit_the_refusal_states_it(tmp_path, name):
    text, message = PAST[name]
    (tmp_path / "big.yaml").write_text(text)
    with pytest.raises(LessonError, match=rf"big\.yaml.*{message}") as caught:
        load_lesson(tmp_path / "big.yaml")
    assert len(str(caught.value)) < 500


def test_text_has_the_size_limit_of_a_file():
    with pytest.raises(LessonError, match="limit of 256 KiB"):
        lesson_from_text(PAST["file size"][0])


def test_at_the_limits_a_lesson_runs():
    deep, long = "abs(" * 50 + "steps" + ")" * 50, "1" + " " * 996 + "+ 1"
    text = f"actions: [a]\nsignals:\n  deep: {deep}\n  long: {long}\nrules: {{commands: {{a: [0, 0]}}}}\nphases:\n"
    text += oversized.entries("  p#:\n", 200)
    teacher = started(text.ljust(256 * 1024), [1001])
    assert (teacher.value("deep"), teacher.value("long"), allowed(teacher)) == (1, 2, [[500]])
