"""By mouse, from the quadruped's file to a trot that takes orders; and the view's frame rate while bodies train.

python benchmarks/window_robot.py [FOLDER_FOR_SCREENSHOTS]
"""

import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from common import report
from PIL import ImageGrab
from window_rig import QUADRUPED, Window, virtual_screen

import maskteach
from maskteach.evaluation.scores import evaluate

SECONDS = 15


def frames_a_second(window: Window) -> float:
    """While an episode plays. The view rests for a moment after each."""
    window.wait("session.run.progress.steps > 0")
    looks = []
    for _ in range(5 * SECONDS):
        looks.append(
            (*window.ask("app.frames, viewer.slot.episode.decisions, viewer.is_over"), time.monotonic())
        )
        time.sleep(0.2)
    spans = [(b[0] - a[0], b[3] - a[3]) for a, b in pairwise(looks) if b[1] >= a[1] and not (a[2] or b[2])]
    return round(float(sum(frames for frames, _ in spans) / sum(seconds for _, seconds in spans)), 1)


def quadruped(screen: str, folder: Path, pictures: Path) -> dict[str, float]:
    window, start = Window(screen, folder), time.monotonic()
    window.click_start_page(*QUADRUPED, until="pup")
    with window:
        window.click_spot("verdict", "switch")
        window.click_spot("bar", ("tab", "footfalls"))
        window.click_spot("footfalls", ("gait", "trot"))
        window.click_spot("bar", ("tab", "form"))
        window.pose_body("lift", "front_right_calf", -125)
        window.press("start")
        while window.ask("session.run.progress.steps") < 200_000:
            time.sleep(1)
        rate = frames_a_second(window)
        while window.ask("session.run.progress.state") != "finished":
            time.sleep(1)
        seconds = round(time.monotonic() - start)
        window.key("Up", "Up", "Up", "Up", "Up", "Left", "r")
        window.click_spot("bar", ("tab", "footfalls"))
        time.sleep(3)
        ImageGrab.grab(xdisplay=screen).save(pictures / "window-robot.png")
    scores = evaluate(maskteach.load(folder / "runs" / "run-1"), 20)
    figures = {name: value for name, value in scores.items() if name.endswith(("_miss", "falls"))}
    return {"seconds": seconds, "frames a second": rate} | figures | scores["diagnosis"]["together"]


if __name__ == "__main__":
    with virtual_screen() as screen, tempfile.TemporaryDirectory() as scratch:
        result = quadruped(screen, Path(scratch), Path(sys.argv[1] if sys.argv[1:] else scratch))
        with Window(screen, Path(scratch), "--lesson", "humanoid-walk", "--no-verdicts") as window:
            window.press("start")
            report(result | {"Humanoid's frames a second": frames_a_second(window)}, False)
