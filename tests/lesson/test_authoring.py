"""Adding, copying, renaming, moving and removing parts keeps a lesson whole, with its comments and its meaning."""

from random import Random

import gymnasium as gym
import pytest

import walker_env  # noqa: F401
from maskteach import LessonError, load_lesson, teach
from maskteach.lesson import authoring
from maskteach.lesson.check import static_findings
from maskteach.lesson.loading import is_same, lesson_from_text, lesson_text
from maskteach.masks.layout import bits_of

TEXT = """\
format: 2
signals:
  x: obs[0]  # first
  # second
  y: x + info.get("x", 0)
actions: [pick, move]
selector: pick
phases:
  one:  # third
    goals: {x: [0, 1]}
    next:
      two: {may: x > 0}  # fourth
      three: {must: y > 5}
  # fifth
  two:
    allow: {pick: [two, three]}
    next: {three: {may: true}}
  three:
    next: {one: {must: steps >= 2}}
rules:
  - {when: x < 0, forbid: {move: [0]}}  # sixth
  - when: y < 0  # seventh
    forbid: {move: [1]}
"""
LESSON = lesson_from_text(TEXT)
COMMENTS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh"]


@pytest.mark.parametrize(
    ("change", "arguments", "written"),
    [
        ("renamed", [("signals", "x"), "Far Out"], 'far_out + info.get("x", 0)'),
        ("renamed", [("phases", "two"), "second"], "allow: {pick: [second, three]}"),
        ("renamed", [("rules", 1), "low"], "name: low"),
        ("moved", [("signals", "y"), -1], "signals:\n  # second\n  y:"),
        ("moved", [("phases", "two"), -1], "phases:\n  # fifth\n  two:"),
        ("moved", [("phases", "one", "next", "two"), 1], "{must: y > 5}\n      two: {may: x > 0}  # fourth"),
        ("moved", [("rules", 0), 1], "rules:\n  - when: y < 0  # seventh"),
        ("copied", [("rules", 0)], "# sixth\n  - {"),
        ("copied", [("phases", "three"), "four"], "four:"),
        ("added", [("rules",)], "  - {}"),
        ("added", [("reflexes",), "move"], "move: 0"),
        ("added", [("phases", "three", "next"), "two"], "steps >= 10"),
    ],
)
def test_an_edit_keeps_every_comment(change, arguments, written):
    edited = getattr(authoring, change)(LESSON, *arguments)
    text = lesson_text(edited)
    assert written in text and all(f"# {word}" in text for word in COMMENTS), text
    assert is_same(lesson_from_text(text), edited) and not is_same(edited, LESSON)


def test_a_new_phase_is_wired_in_and_a_deleted_one_is_bridged():
    walk = load_lesson("walk")
    longer = authoring.with_phase(walk, "rest")
    assert [list(phase.next) for phase in longer.phases.values()] == [["plant"], ["rest"], ["lift"]]
    assert static_findings(longer) == []
    assert authoring.removed(longer, ("phases", "rest")).phases["plant"].next["lift"].swap_roles
    with pytest.raises(LessonError, match="there is a 'lift' already"):
        authoring.with_phase(walk, "Lift")


def test_the_first_may_brings_a_selector():
    lesson = lesson_from_text("actions: [move]\nphases: {a: {next: {b: {must: steps > 9}}}, b: {}}")
    edited = authoring.with_exit(lesson, ("phases", "a", "next", "b", "may"), "steps > 1")
    assert teach(gym.make("CartPole-v1"), edited).action_space.nvec.tolist() == [2, 2]


def test_reordering_and_renaming_change_nothing_for_a_policy():
    lesson = authoring.with_phase(authoring.with_phase(load_lesson("march"), "four"), "five")
    lesson = authoring.with_exit(lesson, ("phases", "four", "next", "five", "may"), "true")
    kept, edited = (teach(gym.make("maskteach/Walker-v0"), lesson, show=["phase"]) for _ in range(2))
    kept.reset(seed=0), edited.reset(seed=0)
    rng = Random(0)
    for step in range(120):
        key = ("phases", rng.choice(list(lesson.phases)))
        lesson = (
            authoring.moved(lesson, key, rng.choice([-1, 1]))
            if step % 4
            else authoring.renamed(lesson, key, f"p{step}")
        )
        edited.set_lesson(lesson)
        assert (kept.action_masks() == edited.action_masks()).all()
        action = [
            rng.choice(kept.action_masks()[:3].nonzero()[0]),
            *kept.teacher.layout.nearest(bits_of(kept.teacher.mask), [10] * 5)[1:],
        ]
        (first, *_), (second, *_) = kept.step(action), edited.step(action)
        assert (first == second).all()
    assert len([key for key in kept.teacher.batch.tally if key[0] == "phase"]) == 5
    assert (
        teach(gym.make("maskteach/Walker-v0"), lesson, show=["phase"]).reset(seed=0)[0]
        == kept.reset(seed=0)[0]
    ).all()


def test_random_edits_are_written_as_they_were_made():
    made = 0
    for rng in map(Random, range(25)):
        lesson = LESSON
        for step in range(5):
            tables = [
                ("signals",),
                ("phases",),
                ("rules",),
                *(("phases", name, "next") for name in lesson.phases),
            ]
            table = rng.choice([each for each in tables if authoring.keys_in(lesson, each)])
            key, name = (
                (*table, rng.choice(authoring.keys_in(lesson, table))),
                rng.choice([f"n{step}", "on", *lesson.phases]),
            )
            change, more = rng.choice(
                [("moved", [1]), ("moved", [-1]), ("renamed", [name]), ("copied", [name]), ("removed", [])]
            )
            try:
                lesson = getattr(authoring, change)(lesson, key, *more)
            except LessonError:
                continue
            made += 1
            assert lesson_from_text(lesson_text(lesson)) == lesson
    assert made > 70
