"""The window's logic that needs no display, `preview`, and the message where there is no display."""

import json
import sys

import pytest
from PIL import Image
from window_runs import LESSON, command, small_run

from maskteach import load_lesson
from maskteach.lesson.editable import sections, shifted
from maskteach.lesson.loading import edit_lesson
from maskteach.masks.actions import ActionCodec
from maskteach.rollout.drawing import Film
from maskteach.ui.window.curve import axis
from walker_env.interface import action_space


@pytest.mark.parametrize(
    ("end", "by", "moved"),
    [
        (0.1, 0.2, 0.3),
        ("35 + 20 * pitch", -5, "30 + 20 * pitch"),
        ("-5 - a - b", 7, "2 - a - b"),
        ("20 * pitch - 3", 5, "20 * pitch + 2"),
        ("reach + 4", -4, "reach"),
        ("reach", -4, "reach - 4"),
        ("1 if down else 2", 3, "(1 if down else 2) + 3"),
        ("35+a", 0, "35+a"),
    ],
)
def test_dragging_moves_only_the_constant_of_an_expression(end, by, moved):
    assert shifted(end, by) == moved


def test_a_joint_that_one_phase_leaves_free_can_be_given_a_range():
    key = ("phases", "plant_leg", "angles", "planted_knee")
    lesson = edit_lesson(load_lesson(LESSON), key, None)
    [field] = [
        f for each in sections(lesson, ActionCodec(action_space())) for f in each.fields if f.key == key
    ]
    assert (field.span, field.ends) == (None, (-92, -6))
    assert edit_lesson(lesson, key, field.written([-45, -10], False)) == load_lesson(LESSON)


def test_the_curve_takes_in_zero_and_the_goal_so_that_a_small_gain_looks_small():
    assert axis([-113, -85], 300, 5) == (100, range(-2, 4))
    assert axis([-113, -85], None, 3) == (50, range(-3, 1))


def test_preview_records_a_gif_and_tells_the_endings(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    small_run(tmp_path)
    text = LESSON.read_text().replace(
        "must: swinging_down or steps >= 20, swap_roles: true", "must: true, end: true"
    )
    (tmp_path / "mine.yaml").write_text(text)
    flags = ["mine.yaml", "--config", "small.yaml", "--episodes", 2]
    assert command("preview", *flags, "--json") == 0
    result = json.loads(capsys.readouterr().out)
    assert result["endings"] == ["lesson", "lesson"]
    assert result["time_per_phase"]["plant_leg"] == pytest.approx(2 / (sum(result["steps"]) / 2))
    assert result["time_per_phase"]["switch_leg"] == 0
    assert Image.open("preview.gif").n_frames == result["steps"][0] / 2 + 1
    assert command("preview", *flags, "--no-gif") == 0
    said = capsys.readouterr().out
    assert (
        f"seed 3000001: ended by the lesson at step {result['steps'][1]}, return {result['returns'][1]:.1f}"
        in said
    )
    assert command("preview", "absent.yaml") == 2
    assert "absent.yaml: no such file" in capsys.readouterr().err


@pytest.mark.parametrize("missing", ["display", "tkinter"])
def test_without_a_window_teach_points_to_train(tmp_path, monkeypatch, capsys, missing):
    if missing == "display" and sys.platform != "linux":
        pytest.skip("only X11 finds its display in the environment")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DISPLAY", raising=False)
    if missing == "tkinter":
        (tmp_path / "hidden").mkdir()
        (tmp_path / "hidden" / "tkinter.py").write_text("raise ImportError(\"No module named '_tkinter'\")")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "hidden"))
    assert command("teach", *small_run(tmp_path)) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert "`maskteach train`" in line and missing in line
    assert not (tmp_path / "run").exists()


def test_a_film_keeps_a_colour_that_comes_only_late(tmp_path):
    film = Film(25)
    for colour in ["white"] * 30 + [(200, 30, 160)]:
        film.add(Image.new("RGB", (40, 30), colour))
    film.save(tmp_path / "late.gif")
    with Image.open(tmp_path / "late.gif") as gif:
        gif.seek(gif.n_frames - 1)
        assert gif.convert("RGB").getpixel((5, 5)) == (200, 30, 160)
