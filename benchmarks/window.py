"""The teaching window: edit latency, frames a second, and training's speed with and without it.

    python benchmarks/window.py [--steps N] [--rounds N] [--edits N] [--json]

It needs a display; without one, put `xvfb-run -s "-screen 0 1366x768x24 -nolisten tcp"` in front.
Each measurement is a process of its own. The runs with and without the window have the same seed.
Edits are timed in a further run: from the moment that the form makes one, until all training envs have
the new lesson and the next step can begin.
"""

import argparse
import json
import multiprocessing
import random
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from maskteach.lesson.editable import RangeField, shifted
from maskteach.runs.folder import RunFolder
from maskteach.runs.plan import Plan, plan_run
from maskteach.training.trainer import Observer, Trainer
from maskteach.ui.window.session import Session

LONGER = 10  # runs are planned this much longer, and ended at the first update after --steps


def speed(plan: Plan) -> float:
    """Steps a second, from the first update to the last."""
    first, *_, last = (row for row in RunFolder.open(plan.out).metrics() if "validation" not in row)
    return float((last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"]))


class Hurry(Observer):
    """Stops as closing the window does, without a last validation."""

    def on_row(self, trainer: Trainer, row: dict[str, Any]) -> None:
        if row["steps"] >= trainer.config.steps / LONGER:
            trainer.stop(hurry=True)


def without_window(plan: Plan) -> dict[str, Any]:
    with Trainer(plan.config, plan.out, plan.lesson) as trainer:
        trainer.run([Hurry()])
    return {"speed": speed(plan)}


def with_window(plan: Plan, edits: int = 0) -> dict[str, Any]:
    session = Session(plan, gives_verdicts=False)
    from maskteach.ui.window.app import App

    app, rng = App(session), random.Random(0)
    gaps: list[float] = []
    latencies: list[tuple[int, float]] = []
    paint, painted, sent = app.panels["scene"].animate, None, None

    def timed_paint() -> None:
        """The view rests for a moment at the end of each episode, which is no slow frame."""
        nonlocal painted
        paint()
        if painted is not None and session.run.progress.state == "training":
            gaps.append(time.monotonic() - painted)
        painted = None if session.viewer.is_over else time.monotonic()

    def look() -> None:
        nonlocal sent
        is_done = any(row["steps"] >= plan.config.steps / LONGER for row in session.run.rows)
        if (
            is_done
            or (edits and len(latencies) >= edits)
            or session.run.progress.state not in ("ready", "training")
        ):
            app.close()
            return
        if sent is not None and session.run.taken and session.run.taken.time > sent:
            latencies.append((session.run.taken.steps, session.run.taken.time - sent))
            sent = None
        if edits and sent is None and session.run.rows:
            field = next(row.field for row in app.form.rows.values() if isinstance(row.field, RangeField))
            low, high = field.ends
            sent = time.monotonic()
            session.edit(field.key, field.written([shifted(low, 0.01), high], field.firm))
        app.root.after(rng.randint(200, 400), look)

    app.panels["scene"].animate = timed_paint  # type: ignore[method-assign]
    app.root.after(500, session.start)
    app.root.after(600, look)
    began = time.process_time(), time.monotonic()
    app.run()
    load = (time.process_time() - began[0]) / (time.monotonic() - began[1])
    session.close()
    updates = {row["steps"] for row in session.run.rows if "validation" not in row}
    return {
        "speed": None if edits else speed(plan),
        "fps": len(gaps) / sum(gaps),
        "window_cores": load,
        "collecting": [1000 * seconds for steps, seconds in latencies if steps not in updates],
        "all": [1000 * seconds for _, seconds in latencies],
    }


def apart(function: Any, steps: int, *arguments: Any) -> dict[str, Any]:
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        return dict(pool.submit(planned, function, steps, Path(folder) / "run", *arguments).result())


def planned(function: Any, steps: int, out: Path, *arguments: Any) -> Any:
    return function(plan_run("walker", None, LONGER * steps, 0, out, False), *arguments)


def spread(values: list[float]) -> dict[str, float]:
    ordered = sorted(values)
    if not ordered:
        return {"edits": 0}
    return {
        "edits": len(ordered),
        "median": round(statistics.median(ordered), 1),
        "p90": round(ordered[int(0.9 * len(ordered))], 1),
        "max": round(ordered[-1], 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=60_000, help="physics steps in each run")
    parser.add_argument("--rounds", type=int, default=2, help="pairs of runs, without and with the window")
    parser.add_argument("--edits", type=int, default=60, help="how many edits to time")
    parser.add_argument("--json", action="store_true")
    flags = parser.parse_args()
    pairs = [
        (apart(without_window, flags.steps), apart(with_window, flags.steps)) for _ in range(flags.rounds)
    ]
    edited = apart(with_window, 10 * flags.steps, flags.edits)
    result = {
        "steps_per_second_without": [round(alone["speed"]) for alone, _ in pairs],
        "steps_per_second_with": [round(shown["speed"]) for _, shown in pairs],
        "speed_kept": [round(shown["speed"] / alone["speed"], 2) for alone, shown in pairs],
        "frames_per_second": [round(shown["fps"], 1) for _, shown in pairs],
        "window_cores": [round(shown["window_cores"], 2) for _, shown in pairs],
        "edit_ms_while_collecting": spread(edited["collecting"]),
        "edit_ms_including_updates": spread(edited["all"]),
    }
    print(
        json.dumps(result) if flags.json else "\n".join(f"{name:28}{value}" for name, value in result.items())
    )


if __name__ == "__main__":
    main()
