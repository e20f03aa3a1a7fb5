"""Inventing a gait in the real window, with real mouse and key events."""

import shutil

from window_rig import Window
from window_runs import LESSON, command, same_weights, small_run

import maskteach
from maskteach import load_lesson
from maskteach.runs.folder import TRAINED, RunFolder

HIP = ("phases", "lift_leg", "angles", "planted_hip")
HIP_RANGE = "session.lesson.phases['lift_leg'].angles['planted_hip'].range"
SHORT = "base: blank\nsteps: 3000\nenvs: 4\nppo: {batch_size: 64}\nvalidation: {every: 1500, episodes: 2, playoff: 0}\n"


def add_phase(window, name):
    window.click_spot("bar", "phase")
    window.answer("OK", typed=name)


def test_from_the_blank_lesson_to_a_verdict_a_restored_snapshot_and_a_file(screen, folder):
    (folder / "short.yaml").write_text(SHORT)
    with Window(screen, folder, "--config", "short.yaml", "--out", "run") as window:
        window.click_spot("form", (("phases", "step"), "menu"))
        window.answer("Rename…", "OK", typed="lift")
        window.pose("lift", "right_hip", 40)
        add_phase(window, "plant")
        window.pose("plant", "right_knee", -30)
        window.click_spot("bar", "formulas")
        window.type_into(("phases", "lift", "next", "plant", "must"), 0, "steps >= 7")
        window.click_spot("bar", "strict")
        window.wait("session.lesson.advice == 'strict'")
        window.press("start")
        word = window.wait("(t := session.feedback.trial) and t.verdict and t.verdict.word")
        assert word in ("better", "worse", "too close to tell", "too early to tell") and window.wait_for_text(
            "verdict", "falls"
        )
        window.click_spot("verdict", "switch")
        window.wait("session.run.progress.state == 'finished'")
        trained = window.ask("session.lesson")

        window.click_spot("bar", ("tab", "history"))
        window.click_spot("bar", "keep")
        window.answer("OK", typed="good")
        window.wait_for_text("history", "good")
        steps = window.ask("session.run.steps")
        window.click_spot("bar", ("tab", "form"))
        add_phase(window, "rest")
        window.wait("session.run.progress.state == 'ready' and len(session.models.snapshots) == 2")
        assert window.ask("list(session.lesson.phases), session.run.progress.steps") == (
            ["lift", "plant", "rest"],
            0,
        )
        window.wait_for_text("scene", f"policy of step {steps:,}")
        window.wait_for_text("curve", f"{steps:,}")

        window.click_spot("bar", ("tab", "history"))
        assert (folder / "run" / "start.npz").exists()  # the policy was carried over
        window.wait_for_text("history", "before")
        window.click_spot("history", (1, "watch"))
        window.wait_for_text("scene", "watching good")
        window.click_spot("history", (1, "overlay"))
        window.wait_for_text("curve", "good")
        window.click_spot("history", (1, "restore"))
        window.wait("session.run.progress.state == 'finished' and session.run.rows")
        assert window.ask("session.lesson") == trained
        assert same_weights("run", "run/history/1")

        window.wait_for_text("history", "the best model")
        best = maskteach.load("run").snapshot
        window.click_spot("history", (0, "restore"))
        window.wait("len(session.models.snapshots) == 4")
        assert maskteach.load("run", which="last").snapshot.metadata.steps == best.metadata.steps
        window.key("ctrl+q")
        window.answer("Save and close")
        window.answer_dialog("gait.yaml")
        assert window.ended() == 0, window.terminal
    saved = load_lesson("gait.yaml")
    assert (
        saved.name == "gait"
        and saved.phases == trained.phases
        and saved.phases["lift"].next["plant"].must == "steps >= 7"
    )
    assert (
        saved.phases["lift"].angles["swinging_hip"].range,
        saved.phases["plant"].angles["swinging_knee"].range,
    ) == ((25, 55), (-45, -15))
    assert command("train", "--replay", "run/history/1", "--out", "again") == 0


def test_menus_author_rules_reflexes_signals_and_strictness(screen, folder):
    with Window(screen, folder, "--lesson", "walk", "--no-verdicts") as window:
        lift, rule = ("phases", "lift"), ("phases", "lift", "rules", 0)
        window.click_spot("form", ((*lift, "angles", "swinging_hip"), "menu"))
        window.answer("Advice, strict")
        window.click_spot("form", (lift, "add"))
        window.answer("Reflex on…", "planted hip")
        window.type_into((*lift, "reflexes", "planted_hip"), 0, "obs[0]")
        window.click_spot("form", (lift, "add"))
        window.answer("Rule")
        window.type_into((*rule, "when"), 0, "steps < 3")
        window.drag((*rule, "angles", "planted_knee"), -92, -50)
        window.wait("session.lesson.phases['lift'].rules[0].angles")
        window.click_spot("form", (("phases", "plant"), "menu"))
        window.answer("Move up")
        window.click_spot("form", ((), "add"))
        window.answer("Rule")
        window.wait("len(session.lesson.rules) == 2")
        window.click_spot("form", (("signals",), "add"))
        window.answer("OK", typed="pitch")
        window.click_spot("form", (("signals", "pitch"), "menu"))
        window.key("Escape")
        lesson = window.wait("not session.question and 'pitch' in session.lesson.signals and session.lesson")
    phase = lesson.phases["lift"]
    assert (list(lesson.phases), lesson.first_phase, lesson.phase_choices()) == (
        ["plant", "lift"],
        "lift",
        {"lift": 0, "plant": 1},
    )
    assert (phase.angles["swinging_hip"].advice, phase.reflexes) == ("strict", {"planted_hip": "obs[0]"})
    assert (phase.rules[0].when, phase.rules[0].angles["planted_knee"].range) == ("steps < 3", (-50, -6))


def test_changes_by_an_editor_are_never_lost_and_resume_keeps_undo(screen, folder):
    flags, file = [*small_run(folder), "--no-verdicts"], folder / "mine.yaml"

    def save_outside(high):
        file.write_text(
            LESSON.read_text().replace("planted_hip: [-46, 25]", f"planted_hip: [-46, {high}]", 1)
        )

    with Window(screen, folder, *flags) as window:
        save_outside(20)
        window.wait(f"{HIP_RANGE} == (-46, 20) and session.is_saved")
        window.type_into(HIP, 1, "10")
        window.wait("not session.is_saved")
        save_outside(15)
        window.answer("Keep mine")
        window.key("ctrl+s")
        window.wait_for_text("status", "not saved") and window.wait("'Overwrite it' in app.asking.spots")
        window.answer("Cancel")
        assert "[-46, 15]" in file.read_text()
        window.key("ctrl+s")
        window.answer("Overwrite it")
        window.wait("session.is_saved")
        window.close()
        assert window.ended() == 0
    with Window(screen, folder, "--resume", "--out", "run", "--no-verdicts") as window:
        assert window.wait_for_text("status", "mine.yaml") == ["mine.yaml"]
        window.press("undo")
        window.wait(f"{HIP_RANGE} == (-46, 20)")
        window.press("save")
        window.wait("session.is_saved")
    assert "[-46, 20]" in file.read_text()


def test_a_hint_is_a_ghost_range_that_one_click_accepts_and_the_view_goes_back(screen, folder):
    shutil.copytree(TRAINED, "run")
    with Window(screen, folder, "--resume", "--out", "run", "--no-verdicts") as window:
        hint = window.wait("next(iter(session.feedback.hints.values()), None)")
        assert hint.side == ("above" if hint.fitted[1] > hint.asked[1] else "below")
        window.click_spot("form", (hint.key, "hint"))
        window.wait(
            f"form.rows[{hint.key!r}].field.ends == {hint.fitted} and ({hint.key!r}, 'hint') not in form.spots"
        )

        window.key("space", "r", "Right", "Right", "Left")
        window.wait("session.is_held and viewer.back == 1 and viewer.now.episode.decisions == 1")
        window.click_spot("gait", ("tab", "signals"))
        window.wait_for_text("signals", "advice: lift.angles.swinging_hip")
        window.point("app.panels['scene'].canvas", 300, 100)
        window.xdotool("mousedown", 1, "mousemove_relative", "--", -200, 0, "mouseup", 1)
        window.wait("viewer.back == 0")
        window.key("Right")
        window.wait("viewer.slot.episode.decisions == 3")
        assert window.ask("viewer.env.unwrapped.hull.linearVelocity.x") < -1


def test_a_starter_for_another_env_can_be_edited_and_tuned(screen, folder):
    assert command("init", "Acrobot-v1") == 0
    with Window(screen, folder, "--config", "config.yaml", "--no-verdicts") as window:
        window.click_spot("form", (("phases", "opening", "forbid", "action_0"), 1))
        window.wait("session.lesson.phases['opening'].forbid == {'action_0': (1,)}")
        window.click_spot("bar", "formulas")
        window.click_spot("form", (("params",), "add"))
        window.answer("OK", typed="gain")
        window.click_spot("bar", "tune")
        window.wait("session.feedback.tuning")
        window.click_spot("bar", "tune")
        window.wait("session.feedback.tuning is None")


def test_a_bare_teach_offers_the_gallery_and_recent_runs(screen, folder):
    shutil.copytree(TRAINED, "runs/earlier")
    window = Window(screen, folder)
    window.click_start_page(360, 200, until="runs/run-1")
    with window:
        assert RunFolder.open("runs/run-1").lesson(0) == load_lesson("march") == window.ask("session.lesson")
