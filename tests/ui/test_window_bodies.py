"""Teaching a robot in the real window, with mouse and keys alone."""

from pathlib import Path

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
        window.click_spot("form", ("pose", "lift"))
        before = window.ask(f"{LIFT}.angles['swinging_calf'].range")
        window.drag_handle("front_right_foot", (0, -15))
        window.click_spot("stage", "live")
        condition = ("phases", "lift", "next", "plant", "must")
        window.click_spot("form", (condition, 0, "add"))
        window.click_spot("form", (condition, 1, "signal"))
        window.answer("planted down")
        window.click_spot("form", (condition, 1, "remove"))
        window.wait(f"{LIFT}.next['plant'].must == 'seconds >= 0.12'")
        assert "seconds >= 0.12 and planted_down" in window.ask("str(session.past)")

        window.press("start")
        window.wait("session.run.progress.steps > 0")
        window.press("hold")
        shown = window.wait("session.is_held and session.orders_on_show")
        window.key("Up")
        steered = window.wait("session.orders")
        assert 0.05 <= steered.pop("forward")[0] - shown.pop("forward")[0] <= 0.15 and steered == shown
        window.press("hold")
        window.wait_for_text("orders", "   real")
        window.key("p")
        frames = window.wait("session.is_paused and app.frames")
        window.wait(f"app.frames > {frames} + 3")
        window.key("ctrl+s")
        window.wait("session.is_saved")
        window.close()
        assert window.ended() == 0, window.terminal
    lift = load_lesson("pup/lesson.yaml").phases["lift"]
    assert lift.angles["swinging_calf"].range[0] < before[0]
    assert (lift.goals["swinging_down"].flag, lift.goals["planted_down"].flag) == (False, True)
    config = Path("pup/config.yaml")
    config.write_text(config.read_text().replace("episodes: 20", "episodes: 1"))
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
