"""By mouse alone: from the quadruped's file to a backflip, and from the G1's URDF to a walk; and the frame rate of posing.

python benchmarks/window_robot.py [flip g1] [--size 1920x1080] [--keep FOLDER]
"""

import argparse
import math
import tempfile
import time
from pathlib import Path
from typing import Any

from common import report
from published_robots import published
from window_rig import A_MOVE, QUADRUPED, Window, virtual_screen

import maskteach
from maskteach.evaluation.scores import evaluate

STAGE = "app.panels['stage']"
FLIP = [
    (0.2, 0, 0.11),
    (0.16, -50, 0.21),
    (0.1, -110, 0.35),
    (0.24, -290, 0.35),
    (0.12, -360, 0.2),
    (0.2, -360, 0.19),
]
"""Each keyframe's seconds, pitch and height, as a person would aim at them."""


class Counted(Window):
    clicks = 0

    def xdotool(self, *words: Any) -> Any:
        self.clicks += "click" in words or "mousedown" in words
        return super().xdotool(*words)


def lay_out(window: Window, seconds: float, pitch: float, height: float) -> None:
    """The keyframe that is on the stage."""
    name = window.wait(f"({STAGE}._followed or ())[:2] == (session.shown, session.posed) and session.posed")
    now, scale = window.ask(f"{STAGE}._trunk, {STAGE}._scale * {STAGE}.puppet.sketch._scale")
    if abs(rise := height - now["height"]) > 0.015:
        window.drag_handle("trunk", (0, -rise * scale))
    if (start := now.get("pitched", 0)) != pitch:
        turns = [math.radians(start + (pitch - start) * share / 3) for share in range(4)]
        lever = scale * 0.35 * window.ask(f"{STAGE}.puppet.sketch.span")
        window.drag_handle(
            "nose",
            *(
                (lever * (math.cos(each) - math.cos(turns[0])), lever * (math.sin(each) - math.sin(turns[0])))
                for each in turns[1:]
            ),
        )
    (left, _, right, _), lasts = window.ask(
        f"{STAGE}.spots['key', {name!r}].box, session.lesson.phases[{name!r}].lasts"
    )
    if abs(seconds - lasts) > 0.03:
        window.drag_spot("stage", ("edge", name), round((right + 2 - left) * (seconds / lasts - 1)))
        window.wait(f"session.lesson.phases[{name!r}].lasts != {lasts}")


def flip(window: Counted) -> dict[str, Any]:
    window.click_start_page(*A_MOVE)
    window.click_start_page(*QUADRUPED, until="pup")
    window.clicks = 2
    with window:
        window.click_spot("verdict", "switch")
        window.click_spot("timeline", ("key", "crouch"))
        for index, keyframe in enumerate(FLIP):
            if index:
                before = window.ask("session.posed")
                window.click_spot("stage", ("key", "stand") if index == 1 else "add key")
                window.wait(f"session.posed != {before!r}")
            lay_out(window, *keyframe)
        window.click_spot("stage", "live")
        return trained(window, ("moves_clean", "moves_tried"))


def g1(window: Counted) -> dict[str, Any]:
    window.open_robot(published("g1"))
    with window:
        window.click_spot("verdict", "switch")
        window.click_spot("bar", ("tab", "footfalls"))
        window.click_spot("footfalls", ("gait", "walk"))
        window.click_spot("scene", "pose")
        window.click_spot("stage", ("key", "lift"))
        left, top, right, bottom = window.wait(
            f"session.posed == 'lift' and (s := {STAGE}.spots.get(('handle', 'left_knee'))) and s.box"
        )
        window.point(f"{STAGE}.canvas", (left + right) / 2, (top + bottom) / 2)
        window.xdotool("mousedown", 1)
        began, first = time.monotonic(), window.ask("session.posed_frames")
        window.xdotool(
            *(
                word
                for at in range(400)
                for word in ("mousemove_relative", "--", 1 if at % 100 < 50 else -1, 0, "sleep", 0.008)
            )
        )
        rate = (window.ask("session.posed_frames") - first) / (time.monotonic() - began)
        window.xdotool("mouseup", 1)
        window.drag_handle("right_hand", (10, -2), (20, -5))
        window.click_spot("stage", "live")
        return {"frames a second while posed": round(rate, 1)} | trained(
            window, ("mean_return", "falls", "forward_miss", "turn_miss")
        )


def trained(window: Counted, names: tuple[str, ...]) -> dict[str, Any]:
    window.press("start")
    window.press("hold")
    while window.ask("session.run.progress.state") != "finished":
        time.sleep(1)
    scores = evaluate(maskteach.load(window.folder / "runs" / "run-1"), 20)
    return {"drags and clicks": window.clicks} | {name: round(scores[name], 2) for name in names}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=["flip", "g1"])
    parser.add_argument("--size", default="1366x768")
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    args, rows = parser.parse_args(), []
    with virtual_screen(args.size) as screen, tempfile.TemporaryDirectory() as scratch:
        for name in args.names:
            (folder := (args.keep or Path(scratch)) / name).mkdir(parents=True)
            began = time.monotonic()
            rows.append({"name": name} | {"flip": flip, "g1": g1}[name](Counted(screen, folder)))
            rows[-1]["seconds"] = round(time.monotonic() - began)
    report({"runs": rows}, False)
