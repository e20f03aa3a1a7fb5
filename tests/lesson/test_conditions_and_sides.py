import numpy as np
import pytest

import maskteach
from maskteach.lesson.check import static_findings
from maskteach.lesson.conditions import clauses, joined
from maskteach.lesson.loading import lesson_from_data
from maskteach.lesson.unfolding import unfolded
from maskteach.runs.building import make_env
from maskteach.runs.config import load_config
from maskteach.teaching import mark_of, marks_of


@pytest.mark.parametrize(
    "text", ["a > 1 and not b or c", "(a or b) and c", "not (a and b)", "0 < a < 2 or (b if c else a) == 1"]
)
def test_a_condition_means_the_same_once_it_has_been_split_and_joined(text):
    for a, b, c in np.ndindex(3, 2, 2):
        names = {"a": a, "b": b, "c": c}
        assert bool(eval(joined(clauses(text)), names)) == bool(eval(text, names))


@pytest.mark.parametrize(
    ("second", "is_shadowed"),
    [("steps>=3", True), ("obs[0] > 0 and steps >= 3", True), ("obs[0] > 0 or steps >= 3", False)],
)
def test_check_finds_a_transition_that_an_earlier_one_always_beats(second, is_shadowed):
    back = {"next": {"a": {"must": "steps >= 1"}}}
    phases = {"a": {"next": {"b": {"must": "steps >= 3"}, "c": {"must": second}}}, "b": back, "c": back}
    found = static_findings(lesson_from_data({"format": 2, "actions": ["move"], "phases": phases}))
    assert any("never fires" in each.message for each in found) == is_shadowed


@pytest.mark.parametrize("name", ["walk", "pup-trot", "ant-walk"])
def test_a_lesson_written_out_for_both_sides_advises_the_same(name):
    lesson, phases = maskteach.load_lesson(name), set()
    envs = [
        maskteach.teach(make_env(load_config(name)), each, mirror=False)
        for each in (lesson, unfolded(lesson))
    ]
    for env in envs:
        env.reset(seed=0)
    for _ in range(50):
        masks = [np.split(env.action_masks(), np.cumsum(env.action_space.nvec)[:-1]) for env in envs]
        joints = slice(bool(lesson.selector), None)  # the selector has a value for each phase
        np.testing.assert_array_equal(masks[0][joints], masks[1][joints])
        first, second = (
            env.step(np.array([int(np.median(np.flatnonzero(each))) for each in own]))[1]
            for env, own in zip(envs, masks, strict=True)
        )
        assert first == pytest.approx(second)
        phases.add(envs[1].teacher.phase)
    assert len(phases) > len(lesson.phases)


def test_models_marked_with_the_walk_of_the_second_release_still_know_it():
    walk = maskteach.load_lesson("walk")
    released = lesson_from_data({key: value for key, value in walk.to_data().items() if key != "rules"})
    assert mark_of(released) in marks_of(walk) and mark_of(released) != mark_of(walk)
