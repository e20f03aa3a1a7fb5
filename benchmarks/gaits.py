"""What learning adds to a walker lesson, and whether the gait is the one that it describes.

    python benchmarks/gaits.py walk march benchmarks/drafts/timid.yaml --steps 400000 --seeds 101 102

Each lesson is trained as a user would, by `maskteach train --lesson`; a name that is only a config's goes
to `--config`. Its best model and the untrained policy then play the same 100 unseen episodes.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from math import degrees
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from common import SCORING_SEED, report

import maskteach
from maskteach.evaluation.scores import evaluate
from maskteach.lesson.loading import SHIPPED, shipped_files
from maskteach.rollout.drawing import record_gif
from maskteach.rollout.play import EnvSlot
from maskteach.runs.agent import Agent

EPISODES, MEASURED_EPISODES = 100, 5
FILMED_DECISIONS = 175


def posture(agent: Agent) -> dict[str, float]:
    """Heights in metres and angles in degrees, which tell gaits apart. A cycle runs from the first phase to it."""
    rows, phases = [], []

    def note(slot: EnvSlot) -> None:
        info = slot.episode.info
        knee = max(info["left_knee_height"], info["right_knee_height"])
        flies = not (info["left_contact"] or info["right_contact"])
        rows.append((knee, info["hip_height"], abs(degrees(slot.obs[4] - slot.obs[9])), flies))
        phases.append(slot.teacher.phase)

    seeds = range(SCORING_SEED, SCORING_SEED + MEASURED_EPISODES)
    agent.player([agent.make_env()]).play(seeds, agent.choose, note, ranges=False)
    knee, hip, apart, flies = np.transpose(rows)
    starts = [index for index in range(1, len(phases)) if phases[index] == phases[0] != phases[index - 1]]
    flights = [flies[first:stop].any() for first, stop in pairwise(starts)]
    return {
        "knee_height": np.quantile(knee, 0.9),
        "hip_height": hip.mean(),
        "hip_difference": apart.mean(),
        "time_in_flight": flies.mean(),
        "cycles_with_flight": fmean(flights or [0]),
    }


def film(agent: Agent, path: Path) -> None:
    record_gif(
        agent.player([agent.make_env("rgb_array")]), agent.choose, SCORING_SEED, path, FILMED_DECISIONS
    )


def measure(
    name: str, steps: int | None, seed: int, out: Path, gifs: Path | None, actors: int
) -> dict[str, Any]:
    is_lesson = Path(name).is_file() or name in shipped_files(SHIPPED)
    flags = ["--lesson" if is_lesson else "--config", name, "--seed", str(seed), "--out", str(out)]
    flags += ["--steps", str(steps)] if steps else []
    flags += ["--actors", str(actors)]
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "maskteach", "train", *flags], capture_output=True, check=True)
    seconds = time.perf_counter() - began
    agent = maskteach.load(out)
    if gifs:
        film(agent, gifs / f"{Path(name).stem}.gif")
    scores = evaluate(agent, EPISODES)
    untrained = evaluate(Agent.untrained(agent.config, agent.lesson), EPISODES)
    figures = {key: scores[key] or 0 for key in ("mean_return", "falls", "lead_swaps", "degrees_off")}
    figures |= {"untrained": untrained["mean_return"], "seconds": seconds} | posture(agent)
    run = {
        "lesson": name,
        "seed": seed,
        "steps": agent.config.steps,
        "model_steps": agent.snapshot.metadata.steps,
    }
    return run | {key: round(float(value), 2) for key, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=["walk", "march", "crouch", "hop"], metavar="LESSON")
    parser.add_argument("--steps", type=int, help="by default each config's")
    parser.add_argument("--seeds", nargs="+", type=int, default=[101])
    parser.add_argument("--actors", type=int, default=1, help="1 trains on one core")
    parser.add_argument("--keep", type=Path, help="a folder in which the runs stay")
    parser.add_argument("--gifs", type=Path, help="a folder for a short GIF of each lesson")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        root = args.keep or Path(scratch)
        runs = [
            measure(
                name,
                args.steps,
                seed,
                root / f"{'-'.join(Path(name).with_suffix('').parts[-2:])}-{seed}",
                args.gifs,
                args.actors,
            )
            for name in args.names
            for seed in args.seeds
        ]
    report({"runs": runs}, args.json)


if __name__ == "__main__":
    main()
