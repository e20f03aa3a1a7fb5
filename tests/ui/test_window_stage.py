"""Posing in the large view, a move on the timeline, and the tables of choices, by real mouse events."""

import math

import numpy as np
import pytest
from choice_envs import EXAMPLES
from window_rig import Window

import maskteach
from maskteach.robots.env import Robot
from maskteach.ui.window.pose_edits import PhasePose

STAGE = "app.panels['stage']"


@pytest.fixture(scope="module")
def biped():
    lesson = maskteach.load_lesson("tot-walk")
    puppet = Robot("tot").mannequin().puppet()
    puppet.sketch.view = "aslant"
    return puppet, PhasePose(lesson, lesson.first_phase, type("Numbers", (), {"value": staticmethod(float)}))


def test_a_knee_that_is_dragged_forwards_turns_the_hip_about_its_pitch_alone_within_the_servos_reach(biped):
    puppet, pose = biped
    puppet.stand({}, ["right"])
    before, (x, y) = puppet.points(), puppet.points()["left_knee"]
    puppet.reach("left_knee", (x + 400, y - 30), pose.limits)
    moved = {
        name: angle - puppet.stance[name]
        for name, angle in puppet.angles.items()
        if abs(angle - puppet.stance[name]) > 4
    }
    assert list(moved) == ["left_hip_pitch"] and moved["left_hip_pitch"] < -20
    assert puppet.angles["left_hip_pitch"] >= pose.limits["left_hip_pitch"][0] - 1e-6
    assert puppet.points()["right_toe"] == before["right_toe"]


def test_the_trunk_is_dragged_down_over_feet_that_stay_put(biped):
    puppet, pose = biped
    puppet.stand({}, [])
    before = puppet.points()
    puppet.reach("trunk", np.add(before["trunk"], (0, 12)), pose.limits)
    after = puppet.points()
    assert after["trunk"][1] == pytest.approx(before["trunk"][1] + 12, abs=0.5)
    assert all(math.dist(before[name], after[name]) < 1.5 for name in ("left_toe", "right_toe"))
    assert puppet.angles["left_knee"] > puppet.stance["left_knee"] + 10


def test_a_move_is_laid_out_and_scrubbed_and_a_drag_on_nothing_only_turns_the_view(screen, folder):
    with Window(screen, folder, "--lesson", "pup-jump", "--no-verdicts") as window:
        window.click_spot("timeline", ("key", "rise"))
        window.drag_handle("trunk", (0, -20))
        assert window.ask("session.lesson.phases['rise'].toward['height']") > 0.44
        trunk, nose = window.ask(
            f"[{STAGE}.place({STAGE}.puppet.points()[name]) for name in ('trunk', 'nose')]"
        )
        lever = nose[0] - trunk[0]
        window.drag_handle("nose", (-lever, -lever), (-2 * lever, 0), (-lever, lever))
        pitches = "[phase.toward['pitched'] for phase in session.lesson.phases.values()]"
        assert window.ask(pitches) == [0, 0, -270, -270, -270]
        window.drag_spot("stage", ("edge", "crouch"), -45)
        window.wait("0.1 < session.lesson.phases['crouch'].lasts < 0.26")

        edits = window.ask("len(session.past)")
        window.point(f"{STAGE}.canvas", 30, 120)
        window.xdotool("mousedown", 1, "mousemove_relative", 40, 20, "mouseup", 1)
        window.wait(f"{STAGE}.puppet.sketch.turn == (-20, 10)")
        left, top, right, _ = window.ask(f"{STAGE}.spots['key', 'rise'].box")
        window.click(f"{STAGE}.canvas", (left + right) / 2, top - 9)
        window.wait(f"session.scrubbed and session.posed == 'rise' and -270 < {STAGE}._trunk['pitched'] < 0")
        assert window.ask("len(session.past)") == edits
        window.click_spot("stage", "live")
        window.wait("not session.posed and viewer.now.ghost")
        window.click_spot("timeline", ("tab", "wear"))
        window.wait_for_text("wear", "time at a stop")


def test_the_table_of_choices_follows_an_edit_of_the_rule_of_thumb(screen, folder):
    flags = "--config", EXAMPLES / "knapsack" / "config.yaml", "--no-verdicts"
    first = "(t := viewer.decided.tables[0]).columns['weight'][t.allowed[0][0]]"
    with Window(screen, folder, *flags) as window:
        window.wait_for_text("choices", "room after")
        window.press("hold")
        window.type_into(("prefer", "item"), 0, "obs['weight']")
        window.wait("'weight' in session.lesson.prefer['item']")
        window.press("reset")
        window.wait(f"not viewer.slot.episode.decisions and {first} == max(viewer.slot.obs['weight'])")
