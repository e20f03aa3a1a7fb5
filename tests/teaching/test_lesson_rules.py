"""What each kind of rule allows, against masks worked out by hand. With 21 bins, command c is bin 10 + 10 c."""

import math

import pytest
from lesson_kit import allowed, bins, started

from maskteach import LessonError, MaskError
from maskteach.lesson.loading import edit_lesson, lesson_from_text
from maskteach.lesson.widening import widened
from maskteach.masks.layout import bits_of

ARM = """
signals:
  arm: obs[0]
  push: obs[1]
actions: [arm]
"""
# One command per 100 degrees, so a bin is 10 degrees.
JOINT = f"joints: {{arm: {{limits: [-180, 180], gain: {math.degrees(0.01)}, %s}}}}\n"


def arm(rules, joint="cap: 1"):
    return ARM + JOINT % joint + rules


@pytest.mark.parametrize(
    ("angle", "cap", "expected"),
    [
        (0, 1, bins(8, 14)),
        (30, 1, bins(5, 11)),
        (40, 1, bins(4, 10)),  # at the upper end: nothing drives it further
        (-20, 1, bins(10, 16)),
        (4, 1, bins(8, 14)),  # -0.24 and 0.36 round to the nearest bins
        (6, 1, bins(7, 13)),
        (-90, 1, bins(17, 20)),
        (-150, 1, [20]),
        (170, 1, [0]),
        (-90, 0.5, bins(15, 20)),
        (-150, 0.5, bins(15, 20)),
        (170, 0.5, bins(0, 5)),
        (170, 0, bins(0, 10)),
    ],
)
def test_an_angle_range_allows_what_a_spring_would_give(angle, cap, expected):
    teacher = started(arm("rules: {angles: {arm: [-20, 40]}}", f"cap: {cap}"), [21], [angle, 0])
    assert allowed(teacher) == [expected]


def test_gain_is_in_commands_per_radian():
    lesson = ARM + "joints: {arm: {limits: [-90, 90], gain: 2}}\nrules: {angles: {arm: [-10, 20]}}"
    assert allowed(started(lesson, [21], [0, 0])) == [bins(7, 17)]  # -0.349 to 0.698


@pytest.mark.parametrize(
    ("before", "now", "strength", "expected"),
    [
        (0, 0, 0.6, bins(8, 14)),
        (20, 30, 0.6, bins(5, 11)),  # 40 next, which is still inside
        (10, 30, 0.6, bins(0, 4)),  # 50 next
        (10, 30, 0.85, bins(0, 1)),
        (10, 30, 1, [0]),
        (0, -15, 0.6, bins(16, 20)),
        (70, 50, 0.6, bins(3, 9)),  # outside, but on its way back in
    ],
)
def test_a_firm_range_looks_one_decision_ahead(before, now, strength, expected):
    lesson = arm("rules: {angles: {arm: {range: [-20, 40], firm: true}}}", f"firm_command: {strength}")
    teacher = started(lesson, [21], [before, 0])
    teacher.step([10], [now, 0], {})
    assert allowed(teacher) == [expected]


def test_a_firm_joint_starts_each_episode_at_rest():
    teacher = started(arm("rules: {angles: {arm: {range: [-20, 40], firm: true}}}"), [21], [-100, 0])
    teacher.reset([30, 0], {})
    assert allowed(teacher) == [bins(5, 11)]


@pytest.mark.parametrize(
    ("span", "size", "expected"),
    [
        ("[0, 1]", 21, bins(10, 20)),
        ("[-1, -1]", 21, [0]),
        ("[-0.34, 0.26]", 21, bins(7, 13)),
        ("[0.31, 0.32]", 21, [13]),  # between two bins, yet never empty
        ("[0, 1]", 5, [2, 3, 4]),
        ("[0.1, 1]", 2, [1]),
        ("[push, 2 * push]", 21, bins(12, 14)),
        ("[-9 * push, 0]", 21, bins(0, 10)),
    ],
)
def test_a_command_range_takes_the_nearest_bins(span, size, expected):
    assert allowed(started(ARM + f"rules: {{commands: {{arm: {span}}}}}", [size], [0, 0.2])) == [expected]


@pytest.mark.parametrize(
    ("rules", "push", "expected"),
    [
        ("rules: {angles: {arm: [-20, 40]}}", 0.3, bins(11, 17)),
        ("rules: {commands: {arm: [0, 0.2]}}", -0.3, bins(7, 9)),
        ("rules: {commands: {arm: [0, 0.2]}}", 5, [20]),
        ("", 0.3, bins(3, 20)),
        ("phases: {p: {commands: {arm: [0, 0]}, reflexes: {arm: 0.2}}}", 0.3, [15]),
    ],
)
def test_reflexes_add_up_and_move_both_ends(rules, push, expected):
    assert allowed(started(arm("reflexes: {arm: push}\n" + rules), [21], [0, push])) == [expected]


def test_rules_intersect_and_hold_only_when_their_condition_does():
    lesson = arm("""
phases:
  only:
    commands: {arm: [-0.5, 0.8]}
    rules:
      - {when: steps <= 2, commands: {arm: [0, 1]}}
      - {when: push > 0, commands: {arm: {range: [-1, 0.3], when: arm > 0}}}
rules: {forbid: {arm: 12}}
""")
    teacher = started(lesson, [21], [0, 0])
    seen = [allowed(teacher)[0]]
    for obs in ([1, 0], [0, 1], [1, 1]):
        teacher.step([10], obs, {})
        seen.append(allowed(teacher)[0])
    spans = [(10, 18), (10, 18), (5, 18), (5, 13)]
    assert seen == [[choice for choice in bins(*span) if choice != 12] for span in spans]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("allow: {move: [up, Left]}", [0, 2]),
        ("allow: {move: down}", [1]),
        ("forbid: {move: [up, 3]}", [1, 2]),
        ("allow: {move: [up, down]}, forbid: {move: up}", [1]),
        ("forbid: {move: []}", [0, 1, 2, 3]),
    ],
)
def test_allow_and_forbid_take_names_and_numbers(rule, expected):
    assert allowed(started(f"actions: {{move: [up, down, left, right]}}\nrules: {{{rule}}}", [4])) == [
        expected
    ]


def test_a_numbered_choice_is_the_envs_own_number():
    assert allowed(started("actions: [a]\nrules: {allow: {a: [-1, 1]}}", [3], starts=[-1])) == [[0, 2]]


def test_a_param_is_a_number_that_an_edit_changes():
    text = ARM + "params: {top: {value: 0.2, range: [0, 1]}, low: -0.1}\nrules: {commands: {arm: [low, top]}}"
    teacher = started(text, [21], [0, 0])
    assert allowed(teacher) == [bins(9, 12)]
    teacher.set_lesson(edit_lesson(teacher.lesson, ("params", "top", "value"), 0.5))
    assert allowed(teacher) == [bins(9, 15)]
    with pytest.raises(LessonError, match="outside its range"):
        edit_lesson(teacher.lesson, ("params", "top", "value"), 2)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("angles: {arm: [-20, 40]}", bins(6, 16)),
        ("commands: {arm: [0, 0]}", bins(8, 12)),
        ("angles: {arm: {range: [-20, 40], firm: true}}", bins(8, 14)),
        ("allow: {arm: 3}", [3]),
    ],
)
def test_widening_opens_target_and_command_ranges_only(rule, expected):
    lesson = arm(f"widen: {{by: 0.4, steps: [0, 100], at: 0.5}}\nrules: {{{rule}}}")
    assert allowed(started(lesson, [21], [0, 0])) == [expected]


def test_widening_follows_its_schedule_and_never_narrows():
    lesson = lesson_from_text(arm("widen: {by: 1, steps: [100, 200]}"))
    assert [widened(lesson, steps, []).widen.at for steps in (0, 109, 135, 200, 999)] == [0, 0, 0.3, 1, 1]
    lesson = lesson_from_text(arm("widen: {by: 1, returns: [0, 10]}"))
    half = widened(lesson, 0, [4, 6])
    assert (half.widen.at, widened(half, 0, [-5]).widen.at, widened(lesson, 999, []).widen.at) == (
        0.5,
        0.5,
        0,
    )


CLASH = """rules:
  - {commands: {arm: [0.9, 1]}}
  - {name: brake, when: push > 0, commands: {arm: [-1, -0.9]}}
  - {forbid: {arm: 20}}
"""


def test_an_empty_mask_names_the_rules_that_clash():
    teacher = started(ARM + CLASH, [21], [0, 1])
    with pytest.raises(MaskError) as caught:
        allowed(teacher)
    assert "dimension 0 (arm) is empty" in str(caught.value)
    assert "rules.0.commands.arm allows [19, 20]; rules.1.commands.arm (brake) allows [0, 1]" in str(
        caught.value
    )


def test_on_empty_skip_drops_the_later_rule_and_counts_it():
    teacher = started(ARM + CLASH + "on_empty: skip", [21], [0, 1])
    assert allowed(teacher) == [[19]]
    assert teacher.batch.tally == {("skipped", "rules.1.commands.arm (brake)"): 1}


def test_rules_that_always_clash_are_refused_before_any_step():
    with pytest.raises(LessonError, match="always empty"):
        started(ARM + CLASH.replace("when: push > 0, ", ""), [21], [0, 0])


def test_a_given_rule_limits_one_action_by_an_earlier_one():
    lesson = "actions: {tool: [pen, saw], force: }\nrules: {given: {tool: pen}, commands: {force: [-1, 0]}}"
    teacher = started(lesson, [2, 3])
    assert [teacher.layout.options(bits_of(teacher.mask), 1, [tool]) for tool in (0, 1)] == [0b011, 0b111]
