"""First drafts as a user meets them: on how many seeds each succeeds, the worst score and the median.

    python benchmarks/seeds.py [hopper-bounce walker2d-walk walker sac pendulum] [--seeds 1 2 3] [--untaught] [--wrong | --without]

`walker` takes the Box2D walker's drafts in turn, one for each seed.
With `--wrong`, two of a draft's ranges, which the seed draws, are moved to the far end of their joints' travel. `--without` leaves those two out.
`arm-low` is the example of pick-place, with a flaw that makes it fail in most episodes. It needs Meta-World.
"""

import argparse
import random
import sys
import tempfile
from pathlib import Path
from statistics import fmean, median
from typing import Any

from common import SCORING_SEED, SOLVED, report
from drafts import DRAFTS, started
from ruamel.yaml import YAML

import maskteach
from maskteach.evaluation.scores import evaluate
from maskteach.lesson.loading import edit_lesson, save_lesson
from maskteach.lesson.names import Names
from maskteach.runs.agent import Agent
from maskteach.runs.config import Config, load_config
from maskteach.runs.defaults import without_lesson
from maskteach.runs.starter import starter
from maskteach.training.coach import notes
from maskteach.training.trainer import Trainer

WALKERS = sorted((Path(__file__).parent / "drafts").glob("*.yaml"))
ARM = Path(__file__).parents[1] / "examples" / "pick_place"
FLAWS = {"arm-low": ("obs[38] - obs[2]", "obs[38] - obs[2] - 0.04")}
SPIN = "format: 2\nactions: [torque]\norders: {spin: {range: [-7, 7]}}\nreward: -abs(obs[2] - spin)\n"


def config_for(name: str, seed: int, folder: Path) -> Config:
    if name == "sac":
        return load_config("walk-sac")
    if name == "pendulum":
        (folder / "config.yaml").write_text(starter("Pendulum-v1").files["config.yaml"])
        (folder / "lesson.yaml").write_text(SPIN)
        return load_config(folder / "config.yaml")
    if name in FLAWS:
        (folder / "config.yaml").write_text((ARM / "config.yaml").read_text())
        (folder / "lesson.yaml").write_text((ARM / "lesson.yaml").read_text().replace(*FLAWS[name]))
        return load_config(folder / "config.yaml")
    if name != "walker":
        return started(YAML().load(DRAFTS / f"{name}.yaml"), folder)
    (folder / "lesson.yaml").write_text(WALKERS[seed % len(WALKERS)].read_text())
    return load_config("walk").changed({"steps": 400_000, "lesson": str(folder / "lesson.yaml")})


def spoil(path: Path, seed: int, leaves_out: bool) -> dict[str, list[int]]:
    """Each of the two new ranges is the seventh of its joint's travel that lies farthest from the old one."""
    lesson, wrong = maskteach.load_lesson(path), {}
    spans = [(name, *each) for name, phase in lesson.phases.items() for each in phase.angles.items()]
    for phase, joint, span in random.Random(seed).sample(spans, 2):
        key = ("phases", phase, "angles", joint)
        low, high = Names(lesson).joint(joint, key).limits
        width = (high - low) / 7
        ends = (low, low + width) if sum(span.range) > low + high else (high - width, high)
        wrong[f"{phase}.{joint}"] = [int(end) for end in ends]
        lesson = edit_lesson(lesson, key, None if leaves_out else wrong[f"{phase}.{joint}"])
    save_lesson(lesson, path)
    return wrong


def spins(agent: Any, order: float) -> float:
    """The mean speed over the second halves of four episodes."""
    env, speeds = agent.make_env(), []
    agent.order(spin=order)
    for seed in range(SCORING_SEED, SCORING_SEED + 4):
        obs, info = env.reset(seed=seed)
        agent.reset()
        for step in range(200):
            obs, *_, info = env.step(agent.act(obs, info))
            speeds += [float(obs[2])] * (step >= 100)
    return round(fmean(speeds), 1)


def judged(name: str, agent: Any) -> dict[str, Any]:
    scores = evaluate(agent, 100 if name in ("walker", "sac") else 20)
    found = scores | scores["diagnosis"]
    row = {
        key: round(found[key], 2)
        for key in ("mean_return", "distance", "lead_swaps", "flight", "degrees_off")
        if found.get(key) is not None
    }
    if name in FLAWS:
        untrained = evaluate(Agent.untrained(agent.config, agent.lesson), 20)
        row |= {
            "successes": scores["successes"],
            "untrained": [round(untrained["mean_return"]), untrained["successes"]],
        }
        return row | {"succeeds": row["successes"] >= 18}
    if name == "pendulum":
        row["speeds"] = speeds = [spins(agent, order) for order in (6, -6)]
        return row | {"succeeds": abs(speeds[0] - 6) < 1.5 and abs(speeds[1] + 6) < 1.5}
    if name.startswith("hopper"):
        return row | {"succeeds": row["distance"] >= 10}
    mark = 3000 if name.startswith("walker2d") else 310 if name == "sac" else SOLVED
    return row | {"succeeds": row["mean_return"] >= mark and row["lead_swaps"] >= 10}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "names", nargs="*", default=["hopper-bounce", "walker2d-walk", "walker", "sac", "pendulum"]
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(11, 21)))
    parser.add_argument("--untaught", action="store_true", help="train with no lesson")
    parser.add_argument("--wrong", action="store_true", help="make two ranges plainly wrong")
    parser.add_argument("--without", action="store_true", help="leave out the two ranges of --wrong")
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    parser.add_argument("--json", action="store_true")
    args, rows, totals = parser.parse_args(), [], []
    with tempfile.TemporaryDirectory() as folder:
        for name in args.names:
            for seed in args.seeds:
                config = config_for(name, seed, Path(folder)).changed({"seed": seed, "actors": 1})
                lesson, is_spoilt = Path(folder) / "lesson.yaml", args.wrong or args.without
                wrong = {"ranges": spoil(lesson, seed, args.without)} if is_spoilt else {}
                out = (args.keep or Path(folder)) / f"{name}-{seed}"
                with Trainer(without_lesson(config) if args.untaught else config, out) as trainer:
                    trainer.run()
                    row = {"name": name, "seed": seed, "seconds": round(trainer.seconds)} | wrong
                rows.append(
                    row
                    | judged(name, maskteach.load(out, allow_import=True))
                    | {"coach": notes(trainer.folder.metrics())}
                )
                print(rows[-1], file=sys.stderr, flush=True)
            own = rows[-len(args.seeds) :]
            scores = [row["mean_return"] for row in own]
            totals.append(
                {
                    "name": name,
                    "succeed": sum(row["succeeds"] for row in own),
                    "of": len(own),
                    "worst": min(scores),
                    "median": median(scores),
                }
            )
    report({"runs": rows, "totals": totals}, args.json)


if __name__ == "__main__":
    main()
