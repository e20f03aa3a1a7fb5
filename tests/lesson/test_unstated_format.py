"""A lesson with no `format:` opens where both formats mean the same, and else names the line to add."""

import shutil

import gymnasium as gym
import numpy as np
import pytest
from lesson_kit import DATA

from maskteach import LessonError, load_lesson, save_lesson, teach

JOINT = {"signals": {"torque": "obs[0]"}, "joints": {"torque": {"limits": [-90, 90]}}}
OUT_OF_ORDER = {"phases": {"a": {"choice": 1, "next": {"b": {"must": 1}}}, "b": {"choice": 0, "final": True}}}


def first_mask(keys, **options):
    env = teach(gym.make("Pendulum-v1"), {"actions": ["torque"]} | keys, **options)
    env.reset(seed=0)
    return np.flatnonzero(env.action_masks()).tolist()


def limit(low, high):
    return {"rules": [{"commands": {"torque": [low, high]}}]}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("keys", "options"),
    [
        ({"rules": [{"forbid": {"torque": [3]}}]}, {}),
        (limit(-0.5, 1), {}),
        (limit(-0.24, 0.24), {}),
        (limit(-0.26, 0.26), {"bins": 101}),
        (limit("-most", "most") | {"params": {"most": 0.3}}, {}),
        (JOINT | {"rules": [{"angles": {"torque": {"range": [-20, 20], "firm": True}}}]}, {}),
        (OUT_OF_ORDER, {}),
    ],
)
def test_it_opens_where_both_mean_the_same(keys, options):
    masks = [first_mask(keys | stated, **options) for stated in ({}, {"format": 1}, {"format": 2})]
    assert masks[0] == masks[1] == masks[2]


@pytest.mark.parametrize(
    ("keys", "options", "how"),
    [
        (limit(-0.2, 0.26), {}, "a limit of 0.26 lets 0.3 through"),
        (limit(-0.4, 1), {"bins": 5}, "a limit of -0.4 lets -0.5 through"),
        (limit(-1, "obs[0]"), {}, "nearest bin"),
        (limit(-1, 'info.get("most", 1)'), {}, "nearest bin"),
        (JOINT | {"rules": [{"angles": {"torque": [-20, 20]}}]}, {}, "a rule, not advice"),
        ({"reflexes": {"torque": 0.5}}, {}, "a reflex moves rules"),
        (limit(0, 1) | {"widen": {"by": 1, "steps": [0, 9]}}, {}, "widens rules"),
        (OUT_OF_ORDER, {"show": ["phase"]}, "another order"),
    ],
)
def test_it_stops_where_they_differ(keys, options, how):
    with pytest.raises(LessonError, match=f"{how}.* Add the line `format: 2`"):
        first_mask(keys, **options)
    assert first_mask(keys | {"format": 2}, **options)


def test_it_is_saved_with_its_format_and_its_comments(tmp_path):
    (tmp_path / "my.yaml").write_text("# mine\nactions: [move]  # one\n")
    save_lesson(load_lesson(tmp_path / "my.yaml"), tmp_path / "saved.yaml")
    assert (tmp_path / "saved.yaml").read_text() == "# mine\nformat: 2\nactions: [move]  # one\n"


@pytest.mark.parametrize("file", ["runs/unstated/lessons/000.yaml", "exports/unstated/lesson.yaml"])
def test_one_inside_a_run_or_export_keeps_its_meaning_and_a_copy_is_asked_about(file, tmp_path):
    stored = load_lesson(DATA / "2b6168a" / file)
    save_lesson(stored, tmp_path / "saved.yaml")
    assert stored.advice == "binding" and stored == load_lesson(tmp_path / "saved.yaml")
    assert "format: 1" in (tmp_path / "saved.yaml").read_text()
    with pytest.raises(LessonError, match=r"copy\.yaml:\d+: .*`format: 1`, if a model was trained"):
        load_lesson(shutil.copy(DATA / "2b6168a" / file, tmp_path / "copy.yaml"))
