"""Scores after 100,000 steps of the env, under the config that `init --learner sac` writes.

    python benchmarks/few_steps.py [hopper-hop walker2d-run cheetah-bound ant-walk] [--seeds 21 22 23]

Each of the gallery's lessons stands beside no lesson under the same settings. The last model is scored.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from common import report

import maskteach
from maskteach.evaluation.scores import evaluate
from maskteach.runs.agent import Agent
from maskteach.runs.config import Config, load_config
from maskteach.runs.defaults import without_lesson
from maskteach.runs.starter import starter, write_starter
from maskteach.training.trainer import Trainer

STEPS = 100_000
EPISODES = 10


def measure(config: Config, out: Path) -> dict[str, Any]:
    with Trainer(config, out) as trainer:
        trainer.run()
        row = {"steps": trainer.steps, "seconds": round(trainer.seconds)}
    agent = maskteach.load(out, which="last")
    scores, untrained = evaluate(agent, EPISODES), evaluate(Agent.untrained(agent.config, agent.lesson), 2)
    found = {name: round(scores[name]) for name in ("mean_return", "falls", "lead_swaps") if name in scores}
    return row | found | {"untrained": round(untrained["mean_return"])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "names", nargs="*", default=["hopper-hop", "walker2d-run", "cheetah-bound", "ant-walk"]
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[21, 22, 23])
    parser.add_argument("--only", choices=["taught", "untaught"])
    parser.add_argument("--json", action="store_true")
    args, rows = parser.parse_args(), []
    for name in args.names:
        with tempfile.TemporaryDirectory() as scratch:
            write_starter(starter(maskteach.load_lesson(name).env, learner="sac"), folder := Path(scratch))
            changes = {
                "lesson": name,
                "steps": STEPS,
                "validation": {"every": STEPS, "episodes": 1, "playoff": 0},
            }
            config = load_config(folder / "config.yaml").changed(changes)
            for kind, each in {"taught": config, "untaught": without_lesson(config)}.items():
                for seed in args.seeds if args.only in (None, kind) else ():
                    row = measure(each.changed({"seed": seed}), folder / f"{kind}-{seed}")
                    rows.append({"lesson": name, "kind": kind, "seed": seed} | row)
    report({"runs": rows}, args.json)


if __name__ == "__main__":
    main()
