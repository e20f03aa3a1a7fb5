"""Hardcore under walk-hardcore (advice, SAC) and walker-hardcore (format 1, PPO), each beside the same run with no lesson.

All are scored on 100 unseen episodes of Gymnasium's own BipedalWalkerHardcore-v3.
"""

import argparse
from collections import Counter
from pathlib import Path
from typing import Any

import torch
from common import SCORING_SEED, report

import maskteach
from maskteach.evaluation.scores import on_stock_env
from maskteach.rollout.play import summarize
from maskteach.runs.config import Config, load_config
from maskteach.runs.defaults import without_lesson
from maskteach.training.trainer import Trainer


def measure(config: Config, out: Path) -> dict[str, Any]:
    if not out.exists():
        with Trainer(config, out) as trainer:
            trainer.run()
    agent, last = on_stock_env(maskteach.load(out)), maskteach.load(out, which="last").snapshot.metadata
    envs = [agent.make_env() for _ in range(20)]
    episodes = agent.player(envs).play(range(SCORING_SEED, SCORING_SEED + 100), agent.choose)
    endings = Counter(
        "finished" if each.info["is_success"] else each.info["obstacle"] or "open ground" for each in episodes
    )
    scores = summarize(episodes, envs[0])
    return (
        {"run": out.name, "steps": last.steps, "seconds": round(last.seconds), "stage": last.stage + 1}
        | {name: round(scores[name], 1) for name in ("mean_return", "falls", "lead_swaps")}
        | {"endings": dict(endings.most_common())}
    )


def main() -> None:
    sac, ppo = load_config("walk-hardcore"), load_config("walker-hardcore")
    sides = {"sac": sac, "sac-no-lesson": without_lesson(sac), "lesson": ppo}
    sides["no-lesson"] = without_lesson(ppo).changed({"policy": {"spread": 0.6}})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sides", nargs="+", choices=list(sides), default=list(sides))
    parser.add_argument("--steps", type=int, help="by default each config's")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--out", type=Path, default=Path("runs/hardcore"), help="runs found here are only scored"
    )
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    torch.set_num_threads(1)
    changes = {"seed": given.seed} | ({"steps": given.steps} if given.steps else {})
    report(
        {"runs": [measure(sides[side].changed(changes), given.out / side) for side in given.sides]},
        given.json,
    )


if __name__ == "__main__":
    main()
