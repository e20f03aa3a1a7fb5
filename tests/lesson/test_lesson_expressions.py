"""Expressions give Python's values, and reach nothing else."""

import math
import warnings
from contextlib import suppress
from random import Random

import fuzz_cases
import pytest
from lesson_kit import started

from maskteach import LessonError
from maskteach.lesson.expressions import parse_expression
from maskteach.lesson.loading import lesson_from_data


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2 * 3 - 4 / 8", 6.5),
        ("-7 // 2 + 7 % 4", -1),
        ("0 < obs[0] <= 2 and not obs[-1] > 0", 1),
        ("(1 > 0) + TRUE + false", 2),
        ("5 if obs[0] == 3 else 6", 6),
        ("0 and 1 / 0", 0),
        ("clip(obs[1], -1, 1) + sign(obs[0]) + abs(-4) + min(3, 1, 2) + max(0, 1)", 6),
        ("degrees(atan2(1, 1)) + cos(radians(180)) + sin(0) + sqrt(9)", 47),
        ('info.get("absent", 8)', 8),
        ('info["feet"][1]', 0.25),
        ("obs[0] \u00d7 45\u00b0 \u2212 1_0", 80),
        ("obs[0] \u2265 2 \u2260 3", 1),
        ("info[\u201cfeet\u201d][0]", 1),
        ('info["T \u2013 5\u00b0 #"]', 9),
        ("1  # one\n    + 2  # and two", 3),
    ],
)
def test_values(text, value):
    info = {"feet": [1, 0.25], "T \u2013 5\u00b0 #": 9}
    teacher = started(f"actions: [a]\nsignals:\n  x: |\n    {text}", [2], [2.0, -3.0], info)
    assert teacher.value("x") == pytest.approx(value)


@pytest.mark.parametrize(
    "text", ["min(a, 1)", "min(1, a)", "max(1, a)", "clip(a, 0, 1)", "clip(0, a, 1)", "sign(a)"]
)
def test_no_function_hides_a_nan(text):
    assert math.isnan(fuzz_cases.computed(text, math.nan))


@pytest.mark.parametrize(
    "text",
    [
        "obs.__class__",
        "info.clear()",
        "info.get('a', 0).real",
        "__import__('os')",
        "open('x')",
        "float(1)",
        "fail(0, 0, 0, 0)",
        "v['key']",
        "(v + 1)[0]",
        "abs.__self__",
        "abs(x=1)",
        "max(*obs)",
        "(lambda: 1)()",
        "[x for x in obs]",
        "(x := 1)",
        "f'{obs}'",
        "'a' * 99",
        "[0] * 99",
        "9 ** 9 ** 9",
        "1 << 99",
        "obs[0:2]",
        "obs[0.5]",
        "sum(obs[0:2][1])",
        "sum(3)",
        "since(a)",
        "last(1)",
        "quietly(1)",
        "entries(obs)",
        "1 in obs",
        "1; 2",
        "1j",
        "9" * 400,
        "3\u00b05",
        "1\0",
    ],
    ids=lambda text: ascii(text)[:30],
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match=r"^(in|cannot read) "):
        parse_expression(text)


def test_a_key_cannot_break_out_of_its_quotes():
    key = "'] + len(obs) + info['"
    assert fuzz_cases.computed(f'info["{key}"]', info={key: 5, "": 0}) == 5


def test_random_expressions_match_a_plain_evaluator():
    for seed in range(800):
        fuzz_cases.expression_case(seed)


@pytest.mark.parametrize("seed", [*range(15), 28])
def test_random_lessons_survive_load_save_load(seed):
    fuzz_cases.lesson_case(seed)


def test_a_phase_allows_what_its_rules_allow_one_by_one():
    compared = 0
    for rng in map(Random, range(60)):
        with suppress(LessonError), warnings.catch_warnings(action="ignore"):
            compared += fuzz_cases.check_masks(rng, lesson_from_data(fuzz_cases.random_lesson(rng)))
    assert compared > 300
