"""Bytes and time per iteration with Ray actors, and the score of the walker that they train.

    python benchmarks/ray_actors.py [--actors 2] [--seeds 0 1 2] [--steps N] [--json]

It runs itself in the sandbox: two local nodes in a network namespace that has only loopback. Figures per
iteration are medians that leave out the first, in which the actors start. The score is that of the best
model by validation, on unseen episodes.
"""

import argparse
import math
import os
import sys
import tempfile
from functools import partial
from itertools import pairwise
from statistics import median
from typing import Any

from common import SCORING_SEED, SOLVED, report

from maskteach.parallel.cluster import sandbox


def measure(given: argparse.Namespace, seed: int) -> dict[str, Any]:
    from maskteach.evaluation.scores import evaluate
    from maskteach.runs.agent import load
    from maskteach.runs.config import load_config
    from maskteach.training.distributed.on_ray import RayPool
    from maskteach.training.learner import Learner
    from maskteach.training.trainer import Trainer

    config = load_config("walker")
    config = config.changed({"seed": seed, "steps": given.steps or config.steps})
    pool = RayPool(sandbox.ADDRESS, config.envs, given.actors)
    with tempfile.TemporaryDirectory() as out:
        with Trainer(config, out, make_learner=partial(Learner, pool=pool)) as trainer:
            trainer.run()
            seconds = trainer.seconds
        rows = [row for row in trainer.folder.metrics() if "validation" not in row]
        scores = evaluate(load(out), given.episodes, SCORING_SEED)
    if len(rows) < 2:
        sys.exit("--steps: too few for two iterations")
    per_iteration = [iteration(*pair) for pair in pairwise(rows)]
    figures = {name: median(each[name] for each in per_iteration) for name in per_iteration[0]}
    return {
        "seed": seed,
        "steps": trainer.steps,
        "seconds": seconds,
        "first_iteration_seconds": rows[0]["seconds"],
        "mean_return": scores["mean_return"],
        "episodes": scores["episodes"],
        "falls": scores["falls"],
        "solved": scores["mean_return"] >= SOLVED and scores["episodes"] >= 100,
        "per_iteration": figures,
        "estimate": estimate(figures, given.actors),
    }


def iteration(before: dict[str, float], row: dict[str, float]) -> dict[str, float]:
    return {
        "steps": row["steps"] - before["steps"],
        "bytes_to_each_actor": row["ray/order_bytes"],
        "bytes_from_all_actors": row["ray/batch_bytes"],
        "collecting_seconds": row["ray/actor_seconds"],
        "exchange_seconds": row["ray/gather_seconds"] - row["ray/actor_seconds"],
        "learner_seconds": row["seconds"] - before["seconds"] - row["ray/gather_seconds"],
    }


def estimate(figures: dict[str, float], actors: int) -> dict[str, float]:
    """For the same rollout shared among more actors, if collecting divides evenly and nothing else changes."""
    serial = figures["learner_seconds"] + figures["exchange_seconds"]
    collecting = actors * figures["collecting_seconds"]
    return {
        "most_steps_per_second": figures["steps"] / serial,
        "most_speedup_over_one_actor": (serial + collecting) / serial,
        "actors_for_half_of_that": math.ceil(collecting / serial),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--actors", type=int, default=2)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--steps", type=int, help="by default, those of the shipped config")
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if not given.inside:
        launcher = [sys.executable, "-m", sandbox.MODULE, "--cpus", str(math.ceil(given.actors / 2))]
        os.execv(sys.executable, [*launcher, sys.executable, *sys.argv, "--inside"])
    sandbox.check_isolated()
    report({"actors": given.actors, "runs": [measure(given, seed) for seed in given.seeds]}, given.json)


if __name__ == "__main__":
    main()
