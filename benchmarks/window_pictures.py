"""The docs' pictures of the window; and with a folder, one of every tab and dialog for four kinds of lesson.

python benchmarks/window_pictures.py [--every-tab FOLDER] [--size 1920x1080]
"""

import argparse
import tempfile
import time
from pathlib import Path

from common import report
from PIL import ImageGrab
from published_robots import published
from window_rig import Window, virtual_screen

from maskteach.runs.starter import starter, write_starter

ROOT = Path(__file__).parents[1]
IMAGES = ROOT / "docs" / "images"
FLAWS: dict[str, None] = {}


def shoot(window: Window, path: Path) -> None:
    window.xdotool("mousemove", 0, 0)
    time.sleep(0.7)
    left, top, width, height = window.ask(
        "[(r := app.root).winfo_rootx(), r.winfo_rooty(), r.winfo_width(), r.winfo_height()]"
    )
    ImageGrab.grab((left, top, left + width, top + height), xdisplay=window.display).save(path, optimize=True)
    FLAWS.update({f"{path.stem}: {flaw}": None for flaw in window.flaws()})


def train(window: Window, steps: int) -> None:
    window.press("start")
    while window.ask(f"session.run.progress.steps < {steps} and session.run.progress.state != 'finished'"):
        time.sleep(1)


def for_the_docs(screen: str, folder: Path) -> None:
    with Window(screen, folder, "--lesson", "walk", "--no-verdicts") as window:
        train(window, 130_000)
        window.wait("150 < viewer.slot.episode.decisions")
        shoot(window, IMAGES / "window.png")
    with Window(screen, folder, "--lesson", "pup-flip", "--no-verdicts") as window:
        window.click_spot("timeline", ("key", "leap"))
        shoot(window, IMAGES / "window-move.png")
    with Window(screen, folder, "--lesson", "pup-trot", "--no-verdicts") as window:
        train(window, 100_000)
        window.click_spot("bar", ("tab", "footfalls"))
        time.sleep(2)
        shoot(window, IMAGES / "window-robot.png")


def every_tab(screen: str, folder: Path, out: Path) -> None:
    write_starter(starter(str(published("g1"))), folder / "g1")
    write_starter(starter("classic/connect_four-v3"), folder / "four")
    flags = {
        "walker": ["--lesson", "walk"],
        "g1": ["--config", "g1/config.yaml"],
        "shop": ["--config", ROOT / "examples" / "job_shop" / "config.yaml"],
        "four": [
            "--config",
            "four/config.yaml",
            "--lesson",
            ROOT / "examples" / "connect_four" / "tactics.yaml",
        ],
    }
    for name, given in flags.items():
        with Window(screen, folder, *given, "--no-verdicts") as window:
            if name == "g1":
                window.click_spot("bar", ("tab", "footfalls"))
                window.click_spot("footfalls", ("gait", "walk"))
            train(window, 8000)
            window.press("pause")
            tabs = (
                "[name[1] for name in app.panels[{}].spots if isinstance(name, tuple) and name[0] == 'tab']"
            )
            sides = window.ask(tabs.format("'bar'"))
            for index, tab in enumerate(window.ask(tabs.format("session.tabs['detail']"))):
                window.click_spot(window.ask("session.tabs['detail']"), ("tab", tab))
                window.click_spot("bar", ("tab", sides[index % len(sides)]))
                shoot(window, out / f"{name}-{tab}.png")
            window.click_spot("bar", ("tab", "form"))
            if name == "g1":
                window.click_spot("scene", "pose")
            every_dialog(window, out / name)


def every_dialog(window: Window, stem: Path) -> None:
    def shown(name: str) -> None:
        window.wait("bool(app.asking.question)")
        shoot(window, stem.with_name(f"{stem.name}-dialog-{name}.png"))
        window.key("Escape")
        window.wait("not app.asking.question")

    spots = window.ask(
        "[each for each in form.spots if isinstance(each, tuple) and each[-1] in ('menu', 'add')]"
    )
    kinds = {f"{spot[-1]}-{len(spot[0])}": spot for spot in reversed(spots) if len(spot) == 2}
    for kind, spot in kinds.items():
        window.click_spot("form", spot)
        shown(kind)
    window.click_spot("bar", "phase")
    shown("phase")
    window.click_spot("bar", "phase")
    window.answer("OK")
    window.click_spot("bar", ("tab", "history"))
    window.click_spot("bar", "keep")
    shown("snapshot")
    window.key("ctrl+q")
    shown("close")
    window.press("save_as")
    window.wait_for_dialog()
    shoot(window, stem.with_name(f"{stem.name}-dialog-save.png"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--every-tab", type=Path, metavar="FOLDER")
    parser.add_argument("--size", default="1366x768")
    args = parser.parse_args()
    with virtual_screen(args.size) as screen, tempfile.TemporaryDirectory() as scratch:
        if args.every_tab:
            args.every_tab.mkdir(exist_ok=True)
            every_tab(screen, Path(scratch), args.every_tab)
        else:
            for_the_docs(screen, Path(scratch))
    report({"pictures": str(args.every_tab or IMAGES)}, False)
    print(*FLAWS, sep="\n")
