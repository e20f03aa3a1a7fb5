"""Verdicts, from given evidence and from real trials."""

from random import Random

import pytest
from run_kit import LESSON, write_config

from maskteach import load_lesson
from maskteach.evaluation.trials import (
    EARLIEST,
    SEGMENTS,
    Segment,
    judge,
    judge_nudge,
    run_trial,
    trial_config,
)
from maskteach.lesson.loading import lesson_from_text
from maskteach.runs.config import load_config


def evidence(level, count, seed):
    """A reward a step that climbs from -0.3 to this level."""
    rng = Random(seed)
    rates = (
        min(index % SEGMENTS / 8, 1) * (level + 0.3) - 0.3 + rng.gauss(0, 0.03) for index in range(count)
    )
    return [Segment(1000, 1000 * rate, [-100.0, 50.0], 1, [2.0]) for rate in rates]


@pytest.mark.parametrize(
    ("level", "count", "word", "is_final"),
    [
        (0.5, EARLIEST - 1, None, False),
        (0.5, EARLIEST, "better", False),
        (0.5, SEGMENTS, "better", True),
        (-0.1, SEGMENTS, "worse", True),
        (0.25, SEGMENTS, "too close to tell", False),
        (0.37, SEGMENTS, "too close to tell", False),
        (0.37, 2 * SEGMENTS, "better", True),
        (0.25, 3 * SEGMENTS, "too close to tell", True),
    ],
)
def test_a_verdict_waits_for_evidence_and_asks_less_of_more(level, count, word, is_final):
    verdict = judge(evidence(0.2, 99, 0), evidence(level, count, 1))
    assert (verdict.word, verdict.is_final) == (word, is_final)
    assert (verdict.after.score, verdict.after.falls, verdict.after.degrees_off) == (-25, 0.5, 2)


@pytest.mark.parametrize(
    ("levels", "word", "is_final"),
    [
        ([0.2], "too close to tell", True),
        ([0.6], "too close to tell", False),
        ([0.6, 0.6], "too close to tell", False),
        ([0.6, -0.1], "too close to tell", True),
        ([0.6, 0.6, 0.2], "too close to tell", True),
        ([0.6, 0.6, 0.6], "better", True),
        ([-0.1, -0.1, -0.1], "worse", True),
    ],
)
def test_a_nudge_gets_a_word_only_if_every_try_gives_it(levels, word, is_final):
    after = [each for seed, level in enumerate(levels) for each in evidence(level, SEGMENTS, seed + 1)]
    verdict = judge_nudge(evidence(0.2, 99, 0), after)
    assert (verdict.word, verdict.is_final) == (word, is_final)


def test_trials_take_sac_where_it_can_learn():
    assert trial_config(load_config("walk"), [load_lesson("walk")]).learner == "sac"
    assert trial_config(load_config("taxi"), [load_lesson("taxi")]).learner == "ppo"


def test_real_trials_tell_a_better_lesson_and_find_nothing_between_equals(tmp_path):
    low, high = (lesson_from_text(LESSON.replace("-0.5, 0.5", ends)) for ends in ("-1, -0.5", "0.5, 1"))
    config, sides = trial_config(load_config(write_config(tmp_path)).changed({"steps": 600}), [low, high]), []
    for lesson in (low, high, low):
        sides.append([])
        run_trial(sides[-1].append, config, lesson)
    assert [judge(*pair).word for pair in (sides[:2], sides[1:], sides[::2])] == [
        "better",
        "worse",
        "too close to tell",
    ]
