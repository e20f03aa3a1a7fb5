"""The real window, worked with real mouse and key events."""

import os
import signal

import numpy as np
import pytest
from PIL import Image
from window_rig import Window
from window_runs import LESSON, command, same_weights, small_run, verdicts

from maskteach import load_lesson
from maskteach.runs.folder import RunFolder

HIP = ("phases", "lift_leg", "angles", "planted_hip")
HIP_RANGE = "session.lesson.phases['lift_leg'].angles['planted_hip'].range"


def train_on(window, steps=600):
    window.wait(
        f"session.run.progress.steps > {window.ask('max([session.run.progress.steps, *session.run.edits])') + steps}"
    )


def test_with_actors_an_edit_is_taken_up(screen, folder):
    flags, config = small_run(folder), folder / "small.yaml"
    config.write_text(config.read_text().replace("envs: 1", "envs: 2"))
    with Window(screen, folder, "--no-verdicts", "--actors", "2", *flags) as window:
        window.press("start")
        train_on(window)
        window.drag(HIP, 25, -20)
        window.wait("session.run.taken")
        train_on(window)
        window.key("ctrl+s")
        window.wait_for_text("status", "Saved")
        window.key("ctrl+q")
        assert window.ended() == 0, window.terminal
    run = RunFolder.open(folder / "run")
    assert {row["actors/actors"] for row in run.metrics() if "validation" not in row} == {2}
    assert run.snapshot("last").lesson.phases["lift_leg"].angles["planted_hip"].range == (-46, -20)


def test_drag_while_training_then_undo_save_close_and_replay(screen, folder):
    with Window(screen, folder, "--no-verdicts", *small_run(folder, diary=True)) as window:
        assert window.xdotool("search", "--name", "^maskteach$")
        window.press("start")
        train_on(window)
        window.drag(HIP, 25, -20)
        dragged = window.wait("session.run.taken").steps
        assert window.ask(HIP_RANGE) == (-46, -20)
        assert window.ask("len(session.past)") == 1
        train_on(window)
        window.key("ctrl+s")
        window.wait_for_text("status", "Saved")
        window.key("ctrl+z")
        undone = window.wait("session.run.taken.number == 2 and session.run.taken").steps
        assert window.ask(HIP_RANGE) == (-46, 25)
        train_on(window)
        assert window.ask("viewer.agent.snapshot.metadata.updates") > 0
        assert window.ask("sum(name[0] == 'edit' for name in app.panels['curve']._items)") >= 1
        window.ask("str(app.root.tk.call('after', 0, app.root.protocol('WM_DELETE_WINDOW')))")
        window.click_spot("asking", "Close without saving")
        assert window.ended() == 0, window.terminal

    saved = load_lesson(folder / "mine.yaml")
    assert saved.phases["lift_leg"].angles["planted_hip"].range == (-46, -20)
    assert "# bring the swinging leg forward, knee bent" in (folder / "mine.yaml").read_text()
    run = RunFolder.open(folder / "run")
    assert [(entry.steps, run.lesson(entry.number)) for entry in run.record.lessons] == [
        (0, load_lesson(LESSON)),
        (dragged, saved),
        (undone, load_lesson(LESSON)),
    ]
    allowed = verdicts(folder, saved)
    during = [is_allowed for step, is_allowed in allowed if dragged <= step < undone]
    assert len(during) > 200 and all(during)
    assert not all(is_allowed for step, is_allowed in allowed if step < dragged)
    assert not all(is_allowed for step, is_allowed in allowed if step >= undone)
    assert command("train", "--replay", "run", "--out", "again", "--allow-import") == 0
    assert same_weights("run", "again")


def test_narrowing_a_firm_range_narrows_the_motion(screen, folder):
    flags = small_run(folder)
    firm = "rules:\n  - angles: {left_knee: {range: [-92, -6], firm: true}}\non_empty: skip\n"
    head, phases = LESSON.read_text().split("phases:\n")
    phases = "".join(line for line in phases.splitlines(keepends=True) if "_knee: [" not in line)
    (folder / "mine.yaml").write_text(f"{head}{firm}phases:\n{phases}")
    knee = ("rules", 0, "angles", "left_knee")
    play = (
        "[(viewer.step(), viewer.value('left_knee'), viewer.slot.episode.decisions)[1:] for _ in range(400)]"
    )

    def motion():
        return np.percentile([angle for angle, step in window.ask(play) if step > 10], [5, 95])

    with Window(screen, folder, "--no-verdicts", *flags) as window:
        window.key("space")
        window.wait("session.is_held")
        wide = motion()
        window.key("Next", "Next")
        window.wait("form.scrolled")
        window.drag(knee, -92, -55)
        window.wait("len(session.past) == 1")
        window.drag(knee, -6, -40)
        window.wait("len(session.past) == 2")
        assert window.ask("session.lesson.rules[0].angles['left_knee'].range") == (-55, -40)
        narrow = motion()
    assert narrow[0] > -55 - 10 and narrow[1] < -40 + 10
    assert np.ptp(narrow) < 0.6 * np.ptp(wide)


def test_editing_and_playing_before_start(screen, folder):
    with Window(screen, folder, "--no-verdicts", *small_run(folder)) as window:
        assert window.ask("__import__('ssl')._create_default_https_context().check_hostname")
        window.wait("viewer.slot.episode.decisions > 2")
        window.press("hold")
        window.wait("session.is_held")
        seed = window.ask("viewer.slot.episode.seed")
        window.key("r")
        window.wait(f"viewer.slot.episode.seed > {seed}")
        window.key("Right")
        window.press("step")
        window.wait("viewer.slot.episode.decisions == 2")
        window.click_spot("phases", "switch_leg")
        window.wait("viewer.teacher.phase == 'switch_leg'")
        window.key("1")
        window.wait("viewer.teacher.phase == 'lift_leg'")

        # The swinging knee is far above its range, so the strongest command upwards is forbidden.
        window.click_spot("gait", ("tab", "mask"))
        window.wait_for_text("mask", "the strongest command each way")
        _, top, right, bottom = window.ask("app.panels['mask'].spots[4].box")
        window.point("app.panels['mask'].canvas", right - 3, (top + bottom) / 2)
        assert "forbidden by\nphases.lift_leg.angles.swinging_knee" in window.wait(
            "app.panels['mask'].tip.text"
        )

        window.type_into(HIP, 0, "30")
        assert "runs from high to low" in window.wait_for_text("form", "Refused")[0]
        assert window.ask("session.refusal[0]") == HIP
        assert window.ask(HIP_RANGE) == (-46, 25)
        window.key("Escape")
        window.wait(f"not session.refusal and form.rows[{HIP!r}].entries[0].widget.get() == '-46'")
        window.type_into(HIP, 0, "70")
        assert "70 lies outside the joint's limits" in window.wait_for_text("form", "Refused")[0]
        window.type_into(HIP, 0, "-12.5")
        window.wait(f"{HIP_RANGE} == (-12.5, 25) and not session.refusal")
        window.type_into(HIP, 0, "-12")
        window.wait(f"form.rows[{HIP!r}].values[0] == -12")
        window.drag(HIP, -12, 40)
        window.wait(f"{HIP_RANGE} == (40, 50)")
        assert "Drag an end" in window.wait("session.tip") and not window.ask("form.tip.text")
        window.press("undo")
        window.wait(f"{HIP_RANGE} == (-12, 25)")
        window.press("redo")
        window.wait(f"form.rows[{HIP!r}].values == [40, 50]")
        window.drag(HIP, 50, 10)
        window.wait(f"{HIP_RANGE} == (0, 10)")
        window.type_into(HIP, 1, "25 + 0 * pitch")
        window.wait(f"{HIP_RANGE}[1] == '25 + 0 * pitch' and form.rows[{HIP!r}].field.ends[1] != 25")
        window.drag(HIP, 25, 40)
        window.wait(f"{HIP_RANGE} == (0, '40 + 0 * pitch')")
        window.click_spot("form", (HIP, "firm"))
        window.wait("session.lesson.phases['lift_leg'].angles['planted_hip'].firm")
        window.click_spot("form", ("params", "steady"))
        window.wait("9 < session.lesson.params['steady'].value < 11")

        window.key("g", "Right", "Right", "g")
        window.wait_for_text("status", "Recorded")
        assert Image.open(folder / "run" / "view-1.gif").n_frames == 3

        edited = window.ask("session.lesson")
        window.press("save_as")
        window.answer_dialog("other.yaml")
        window.wait_for_text("status", "Saved")
        assert load_lesson(folder / "other.yaml").to_data() == edited.to_data() | {
            "name": "other",
            "config": "small.yaml",
        }
        (folder / "broken.yaml").write_text("actions: [one]\nphase: {}\n")
        window.key("ctrl+o")
        window.answer_dialog("broken.yaml")
        window.wait("'broken.yaml:2' in session.note")
        window.press("open")
        window.answer_dialog("mine.yaml")
        window.wait(f"{HIP_RANGE} == (-46, 25)")
        assert window.ask("session.run.progress.steps") == 0


def test_pause_stop_and_start_again_replay_alike(screen, folder):
    with Window(screen, folder, "--no-verdicts", *small_run(folder)) as window:
        window.key("F5")
        train_on(window, 100)
        window.key("p")
        for number, value in enumerate(("-30", "-20"), 1):
            window.type_into(HIP, 0, value)
            window.wait(f"len(session.run.edits) == {number}")
        first, second = window.ask("session.run.edits")
        assert first == second > 0
        window.press("stop")
        window.wait("session.run.progress.state == 'stopped'")
        assert window.ask("session.run.progress.steps") == first
        window.wait_for_text("status", "Saved in run")
        run = RunFolder.open("run")  # which model is the best depends on the step that the key came at
        assert run.snapshot("last").lesson == window.ask("session.lesson")
        assert [row["steps"] for row in run.metrics() if "validation" in row] == [0, first]
        window.press("start")
        train_on(window, 300)
        window.close()
        assert window.ended() == 0, window.terminal
    assert command("train", "--replay", "run", "--out", "again") == 0
    assert same_weights("run", "again")


def test_an_edit_that_fails_later_is_taken_back(screen, folder):
    with Window(screen, folder, "--no-verdicts", *small_run(folder)) as window:
        window.key("space", "r")
        window.wait("session.is_held and viewer.slot.episode.decisions == 0")
        window.type_into(HIP, 0, "-46 + 40 * (episode_steps - 1)")
        window.wait("session.run.taken")
        window.press("start")
        assert "is empty" in window.wait_for_text("form", "Refused")[0]
        assert window.ask(HIP_RANGE) == (-46, 25)
        train_on(window, 300)


def test_choices_of_another_env(screen, folder):
    (folder / "lake.yaml").write_text(
        "format: 1\nenv: FrozenLake-v1\nactions: [{move: [left, down, right, up]}]\n"
        "phases:\n  cross: {allow: {move: [down, right]}}\n"
    )
    key = ("phases", "cross", "allow", "move")
    with Window(screen, folder, "--no-verdicts", "--lesson", "lake.yaml") as window:
        window.key("space", "r")
        assert window.wait("session.is_held and viewer.now.allowed") == [0b0110]
        window.click_spot("form", (key, 1))
        window.wait("viewer.now.allowed == [0b0100] and viewer.now.probabilities == [[0, 0, 1, 0]]")
        window.click_spot("form", (key, 2))
        window.wait_for_text("form", "Refused")
        assert window.ask("session.lesson.phases['cross'].allow") == {"move": ("right",)}


@pytest.mark.parametrize(
    ("kill", "number", "code"),
    [(os.killpg, signal.SIGINT, 130), (os.kill, signal.SIGKILL, -9)],
    ids=["ctrl-c", "killed"],
)
def test_a_sudden_end_leaves_a_run_to_resume(screen, folder, kill, number, code):
    with Window(screen, folder, "--no-verdicts", *small_run(folder), "--num-workers", 1) as window:
        window.key("F5")
        train_on(window, 100)
        window.key("ctrl+o")
        window.wait_for_dialog()
        seen = window.ask("session.run.progress.steps")
        assert len(window.processes()) >= 3
        kill(window.process.pid, number)
        assert window.ended() == code
        assert "Traceback" not in window.terminal
    steps = RunFolder.open("run").snapshot("last").metadata.steps
    assert steps >= seen
    assert command("train", "--resume", "--out", "run", "--steps", steps + 50) == 0
    assert RunFolder.open("run").snapshot("last").metadata.steps >= steps + 50


def test_the_lesson_can_be_saved_after_training_died(screen, folder):
    with Window(screen, folder, "--no-verdicts", *small_run(folder)) as window:
        window.key("F5")
        train_on(window, 100)
        os.kill(window.ask("session.run.process.pid"), signal.SIGKILL)
        window.wait_for_text("curve", "killed by signal 9")
        window.drag(HIP, 25, 10)
        window.wait("session.past")
        window.press("save")
        window.wait_for_text("status", "Saved")
        window.close()
        assert window.ended() == 1
    assert load_lesson(folder / "mine.yaml").phases["lift_leg"].angles["planted_hip"].range == (-46, 10)


@pytest.mark.parametrize("start", ["", ", at: 0.2"])
def test_the_window_says_when_ranges_widen_and_saves_them_as_they_began(screen, folder, start):
    flags = small_run(folder)
    with (folder / "mine.yaml").open("a") as file:
        file.write(f"widen: {{by: 0.25, steps: [0, 10]{start}}}\n")
    before = (folder / "mine.yaml").read_text()
    with Window(screen, folder, "--no-verdicts", *flags) as window:
        window.key("F5")
        window.wait_for_text("status", "ends out by 0.25")
        window.press("save")
        window.wait_for_text("status", "Saved mine")
    assert (folder / "mine.yaml").read_text() == before


@pytest.mark.parametrize("learner", ["sac", "dqn", "recurrent"])
def test_another_learner_trains_in_the_window_and_follows_an_edit(screen, folder, learner):
    flags = small_run(folder, diary=True)
    quick = "{updates: 0.05, learning_starts: 100}"
    (folder / "small.yaml").write_text((folder / "small.yaml").read_text() + f"sac: {quick}\ndqn: {quick}\n")
    with Window(screen, folder, "--no-verdicts", *flags, "--learner", learner) as window:
        window.press("start")
        train_on(window, 300)
        window.drag(HIP, 25, -20)
        dragged = window.wait("session.run.taken").steps
        train_on(window, 300)
        window.wait("viewer.agent.snapshot.metadata.updates > 0")
        assert window.ask("viewer.fault") == "" and window.ask("viewer.agent.config.learner") == learner
        window.close()
        assert window.ended() == 0, window.terminal
    edited = RunFolder.open(folder / "run").snapshot("last").lesson
    after = [is_allowed for step, is_allowed in verdicts(folder, edited) if step >= dragged]
    assert len(after) > 100 and all(after)
