"""First drafts under the config that `init` writes, each beside no lesson under the same config.

    python benchmarks/drafts.py [walker2d-walk hopper-hop ...] [--seeds 1 2 3] [--only taught|untaught]

A file in benchmarks/first-drafts names an env or a robot, and holds the phases that replace those of its starter.
Its signals and orders, if it has any, are added.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

from common import report, training_parser
from published_robots import WHEELS, published
from ruamel.yaml import YAML

import maskteach
from maskteach.evaluation.scores import evaluate
from maskteach.runs.agent import Agent
from maskteach.runs.config import Config, load_config
from maskteach.runs.defaults import without_lesson
from maskteach.runs.starter import starter
from maskteach.training.trainer import Trainer

DRAFTS = Path(__file__).parent / "first-drafts"
EPISODES = 20
PAIRS = {
    "trot": ("front_right_down back_left_down", "front_left_down back_right_down"),
    "pace": ("front_right_down back_right_down", "front_left_down back_left_down"),
    "bound": ("front_right_down front_left_down", "back_right_down back_left_down"),
    "stand": (),
}
"""For each gait that can be ordered, the feet that it moves together. Their correlations precede metres and falls."""


def started(draft: dict[str, Any], folder: Path) -> Config:
    """What `maskteach init` writes for a draft's env, with the draft's phases."""
    source, kind = draft.pop("env"), draft.pop("kind", "gait")
    files = starter(str(published(source)) if source in WHEELS else source, kind=kind).files
    lesson = YAML().load(files["lesson.yaml"])
    added = {key: {**lesson.get(key, {}), **draft[key]} for key in ("signals", "orders") if key in draft}
    files["lesson.yaml"] = json.dumps({**lesson, **draft, **added})
    for file, text in files.items():
        (folder / file).write_text(text)
    return load_config(folder / "config.yaml")


def figures(agent: Agent, episodes: int) -> dict[str, float]:
    scores = evaluate(agent, episodes)
    found = scores | scores["diagnosis"]
    diagonals = [value for pair, value in found.get("together", {}).items() if _is_diagonal(pair)]
    found |= {"diagonal_feet": min(diagonals)} if diagonals else {}
    wear = scores.get("wear", {})
    for key in ("at_stop", "at_torque_limit") if wear else ():
        found[key] = max(joint[key] for joint in wear["joints"].values())
    found |= {"self_contact": wear["self_contact"]} if wear else {}
    names = (
        "at_stop",
        "at_torque_limit",
        "self_contact",
        "mean_return",
        "distance",
        "falls",
        "lead_swaps",
        "flight",
        "diagonal_feet",
    )
    return {name: round(found[name], 3) for name in found if name in names or name.endswith("_miss")}


def _is_diagonal(pair: str) -> bool:
    return all(word in pair for word in ("front", "back", "left", "right"))


def measure(config: Config, out: Path) -> dict[str, Any]:
    with Trainer(config, out) as trainer:
        trainer.run()
        seconds = round(trainer.seconds)
    agent = maskteach.load(out)
    untrained = figures(Agent.untrained(agent.config, agent.lesson), 5)["mean_return"]
    row = {"seconds": seconds, "untrained": untrained} | figures(agent, EPISODES)
    gaits = getattr(agent.lesson, "orders", {}).get("gait")
    for gait in gaits.choices if gaits else ():
        agent.order(gait=gait, forward=0.5)
        scores = evaluate(agent, 5)
        feet = [scores["diagnosis"]["together"][pair] for pair in PAIRS[gait]]
        row[gait] = [round(value, 2) for value in (*feet, scores["diagnosis"]["distance"], scores["falls"])]
    return row


def main() -> None:
    parser = training_parser(__doc__, actors=1)
    parser.add_argument("names", nargs="*", default=["walker2d-walk", "hopper-hop", "cheetah-bound"])
    parser.add_argument("--only", choices=["taught", "untaught"])
    parser.add_argument("--steps", type=int, help="in place of those that `init` writes")
    args, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for name in args.names:
            config = started(YAML().load(DRAFTS / f"{name}.yaml"), Path(folder))
            config = config.changed({"steps": args.steps or config.steps, "actors": args.actors})
            for kind, each in {"taught": config, "untaught": without_lesson(config)}.items():
                for seed in args.seeds if args.only in (None, kind) else ():
                    out = (args.keep or Path(folder)) / f"{name}-{kind}-{seed}"
                    row = {"draft": name, "kind": kind, "seed": seed}
                    rows.append(row | measure(each.changed({"seed": seed}), out))
    report({"runs": rows}, args.json)


if __name__ == "__main__":
    main()
