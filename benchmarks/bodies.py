"""Lessons for two MuJoCo bodies against tuned runs with none, and whether each moves in the gait that it names.

    python benchmarks/bodies.py [ant-trot ant-untaught swimmer-wave swimmer-untaught] [--seeds 1 2 3]

The shipped lessons are the drafts in benchmarks/bodies after these searches, whose steps count as the lesson's:

    maskteach tune benchmarks/bodies/ant-trot.yaml --config ant-untaught --steps 20000
    maskteach tune benchmarks/bodies/swimmer-wave.yaml --config swimmer-untaught --steps 30000 --horizon 400
"""

import argparse
import tempfile
from typing import Any

import numpy as np
import torch
from common import SCORING_SEED, report

import maskteach
from maskteach.evaluation.scores import evaluate
from maskteach.runs.agent import Agent
from maskteach.runs.config import load_config
from maskteach.training.trainer import Trainer

EPISODES = 20


def gait(agent: Agent) -> dict[str, float]:
    """Correlations in one episode. A trot has its diagonal hips together, and a wave has the tail behind the neck."""
    rows = []
    agent.player([agent.make_env()]).play(
        [SCORING_SEED], agent.choose, lambda slot: rows.append(slot.obs), ranges=False
    )
    obs = np.array(rows).T
    if agent.config.env.startswith("Ant"):
        pairs = {"diagonal_hips": (-obs[5], obs[9]), "front_hips": (-obs[5], obs[11])}
    else:
        pairs = {"tail_follows_neck": (obs[1], obs[7])}
    return {name: np.corrcoef(*pair)[0, 1] for name, pair in pairs.items()}


def measure(name: str, seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as out:
        with Trainer(load_config(name).changed({"seed": seed}), out) as trainer:
            trainer.run()
        agent = maskteach.load(out)
        curve = {
            row["steps"] // 1000: round(row["validation"]["mean_return"])
            for row in trainer.folder.validations()
        }
    scores = evaluate(agent, EPISODES, info=["x_velocity"])
    figures = {
        "untrained": evaluate(Agent.untrained(agent.config, agent.lesson), EPISODES // 2)["mean_return"],
        "trained": scores["mean_return"],
        "length": scores["mean_steps"],
        "speed": scores["info"]["x_velocity"]["mean"],
    } | gait(agent)
    return (
        {"config": name, "seed": seed}
        | {key: round(float(value), 2) for key, value in figures.items()}
        | {"curve": curve}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "names", nargs="*", default=["ant-trot", "ant-untaught", "swimmer-wave", "swimmer-untaught"]
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    torch.set_num_threads(1)
    report({"runs": [measure(name, seed) for name in args.names for seed in args.seeds]}, args.json)


if __name__ == "__main__":
    main()
