"""The window's verdicts on four edits, while it trains and plays: what each says, how soon, and at what frame rate.

    xvfb-run -a -s "-screen 0 1366x768x24" python benchmarks/verdicts.py [--seeds N ...]

Each try is a process of its own. The edit is made two seconds after Start, and the verdict is watched until it is final.
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from common import report

from maskteach.runs.plan import plan_run
from maskteach.ui.window.session import Session

TIMID = str(Path(__file__).parent / "drafts" / "timid.yaml")
EDITS = {
    "mending timid": (TIMID, "lift_leg", {"swinging_hip": [30, 60], "swinging_knee": [-90, -60]}),
    "spoiling walk": ("walk", "lift", {"swinging_hip": [-46, -36]}),
    "spoiling a trot": ("pup-trot", "lift", {"planted_thigh": [-30, -10], "planted_calf": [-150, -140]}),
    "moving an end by 1 degree": ("walk", "plant", {"planted_hip": [-30, 21]}),
}


def watch(name: str, seed: int, out: Path) -> dict[str, Any]:
    lesson, phase, ranges = EDITS[name]
    session = Session(plan_run(None, lesson, None, seed, out, False))
    from maskteach.ui.window.app import App

    app, said, gaps = App(session), {}, []
    paint, painted = app.panels["scene"].animate, None

    def timed_paint() -> None:
        """The view rests for a moment at the end of each episode, which is no slow frame."""
        nonlocal painted
        paint()
        if painted is not None and session.feedback.trial:
            gaps.append(time.monotonic() - painted)
        painted = None if session.view.is_over else time.monotonic()

    def edit() -> None:
        for joint, ends in ranges.items():
            session.edit(("phases", phase, "angles", joint), ends)
        look(time.monotonic())

    def look(began: float) -> None:
        verdict, seconds = session.feedback.trial.verdict, time.monotonic() - began
        if verdict and verdict.word:
            said.setdefault(verdict.word, round(seconds, 1))
        if session.feedback.trial.fault or (verdict and verdict.is_final):
            said["final"] = round(seconds, 1)
            app.close()
        else:
            app.root.after(100, look, began)

    app.panels["scene"].animate = timed_paint
    app.root.after(300, session.start)
    app.root.after(2300, edit)
    app.run()
    session.close()
    verdict = session.feedback.trial.verdict
    rewards = [round(each.objective, 2) for each in (verdict.before, verdict.after)]
    return {
        "edit": name,
        "seed": seed,
        "verdict": verdict.word,
        "first_said_after": said,
        "reward_a_step": rewards,
        "fps": round(len(gaps) / sum(gaps), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--edits", nargs="+", default=list(EDITS), choices=list(EDITS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[101, 111, 121, 131, 141])
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    tries = []
    for name in args.edits:
        for seed in args.seeds:
            with (
                tempfile.TemporaryDirectory() as folder,
                ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
            ):
                tries.append(pool.submit(watch, name, seed, Path(folder) / "run").result())
    report({"tries": tries}, args.json)


if __name__ == "__main__":
    main()
