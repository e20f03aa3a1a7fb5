"""Teaching a robot in the real window, with mouse and keys alone."""

import pytest
from window_rig import QUADRUPED, Window
from window_runs import command

from maskteach import load_lesson

LIFT = "session.lesson.phases['lift']"


def test_from_the_quadrupeds_file_to_a_trot_that_is_posed_trained_steered_and_saved(screen, folder):
    window = Window(screen, folder)
    window.click_start_page(*QUADRUPED, until="pup")
    with window:
        window.click_spot("verdict", "switch")
        window.click_spot("bar", ("tab", "footfalls"))
        window.click_spot("footfalls", ("gait", "trot"))
        window.wait("list(session.lesson.phases) == ['lift', 'plant']")
        window.click_spot("footfalls", (1, "front_right_down"))
        window.wait("session.lesson.phases['plant'].goals['swinging_down'].flag is False")
        window.press("undo")
        window.wait("session.lesson.phases['plant'].goals['swinging_down'].flag is True")
        window.drag_spot("footfalls", ("edge", 0), 26)
        window.wait(f"{LIFT}.next['plant'].must == 'seconds >= 0.12'")

        window.click_spot("bar", ("tab", "form"))
        window.pose_body("lift", "front_right_calf", -135)
        condition = ("phases", "lift", "next", "plant", "must")
        window.click_spot("form", (condition, 0, "add"))
        window.click_spot("form", (condition, 1, "signal"))
        window.answer("planted down")
        window.click_spot("form", (condition, 1, "remove"))
        window.wait(f"{LIFT}.next['plant'].must == 'seconds >= 0.12'")
        assert "seconds >= 0.12 and planted_down" in window.ask("str(session.past)")

        window.press("start")
        window.wait("session.run.progress.steps > 0")
        window.key("Up", "Up", "Left")
        window.wait("session.orders == {'forward': [0.2], 'turn': [0.2]}")
        window.wait_for_text("orders", "0.20   real")
        window.key("p")
        frames = window.wait("session.is_paused and app.frames")
        window.wait(f"app.frames > {frames} + 3")
        window.key("ctrl+s")
        window.wait("session.is_saved")
        window.close()
        assert window.ended() == 0, window.terminal
    lift = load_lesson("pup/lesson.yaml").phases["lift"]
    assert sum(lift.angles["swinging_calf"].range) / 2 == pytest.approx(-135, abs=6)
    assert (lift.goals["swinging_down"].flag, lift.goals["planted_down"].flag) == (False, True)
    assert command("train", "--lesson", "pup/lesson.yaml", "--steps", 512, "--out", "again") == 0


def test_a_lesson_plays_beside_no_lesson_on_one_seed(screen, folder):
    with Window(screen, folder, "--lesson", "hopper-hop", "--no-verdicts") as window:
        window.click_spot("bar", ("tab", "history"))
        window.click_spot("bar", "untaught")
        seeds = window.wait(
            "(b := session.models.rival) and b.slot.episode.decisions > 2 "
            "and (b.slot.episode.seed, session.view.slot.episode.seed)"
        )
        assert seeds[0] == seeds[1]
        window.wait_for_text("scene", "no lesson")
