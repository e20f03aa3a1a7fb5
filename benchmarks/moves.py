"""Moves and stairs under the config that `init` writes, each judged by the robot's own state and contacts.

    python benchmarks/moves.py [go1-flip g1-jump ...] [--seeds 1 2 3] [--only taught|untaught]

A file in benchmarks/moves names a robot, the kind of its starter and what counts as done, and holds the phases.
The judges below read nothing of the lesson.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from common import SCORING_SEED, report, training_parser
from drafts import started
from ruamel.yaml import YAML

import maskteach
from maskteach.evaluation.episodes import task_env
from maskteach.evaluation.scores import evaluate
from maskteach.runs.agent import Agent
from maskteach.runs.defaults import without_lesson
from maskteach.training.trainer import Trainer

MOVES = Path(__file__).parent / "moves"
EPISODES = 20
Trace = dict[str, np.ndarray]


def played(agent: Agent, seed: int, task: dict[str, Any], orders: Callable[[int], dict[str, Any]]) -> Trace:
    """Each number of the info at each step, with `clearance`: the height of the lowest point of the feet."""
    env, rows = task_env(agent, task), []
    robot, (obs, info), is_over = env.unwrapped, env.reset(seed=seed), False
    feet = [geom for leg in robot.anatomy.legs for geom in leg.foot]
    agent.reset()
    while not is_over:
        agent.order(**orders(len(rows)))
        action = agent.act(obs, info)
        obs, _, terminated, truncated, info = env.step(action)
        gaps = (
            [0.0]
            if task
            else [mujoco.mj_geomDistance(robot.model, robot.data, 0, each, 1, None) for each in feet]
        )
        speeds = [abs(info[f"{name}_speed"]) for name in robot.anatomy.names]
        down = all(info[leg.contact] for leg in robot.anatomy.legs)
        rows.append(info | {"clearance": min(gaps), "joint_speed": np.mean(speeds), "all_down": down})
        is_over = terminated or truncated
    return {key: np.array([row[key] for row in rows]) for key in rows[0] if key not in ("task", "ground")}


def stands(trace: Trace) -> bool:
    return bool(
        trace["tilt"][-1] < 20
        and not trace["touch"][-1]
        and trace["height"][-1] > 0.6 * trace["height"].clip(0, 0.3).max()
    )


JUDGES: dict[str, Callable[[Trace], Any]] = {
    "backflip": lambda t: abs(t["pitched"][-1] + 360) < 45 and stands(t) and not t["fell"].any(),
    "sideflip": lambda t: abs(t["rolled"][-1] - 360) < 45 and stands(t) and not t["fell"].any(),
    "jump": lambda t: t["clearance"].max() >= 0.1 and stands(t) and not t["fell"].any(),
    "up": lambda t: stands(t) and t["all_down"][-25:].mean() > 0.9 and t["joint_speed"][-50:].mean() < 30,
    "course": lambda t: t["is_success"][-1],
    "trot-flip-trot": lambda t: (
        abs(t["pitched"][-1] + 360) < 45
        and not t["fell"].any()
        and min(t["speed"][30:60].mean(), t["speed"][-60:].mean()) > 0.35
    ),
}


def judged(agent: Agent, draft: dict[str, Any], episodes: int) -> dict[str, Any]:
    def orders(step: int) -> dict[str, Any]:
        return {"forward": 0.5, "do": "flip" if 60 <= step < 80 else "trot"} if "orders" in draft else {}

    traces = [played(agent, SCORING_SEED + at, draft.get("task", {}), orders) for at in range(episodes)]
    return {
        "done": int(sum(bool(JUDGES[draft["judge"]](each)) for each in traces)),
        "clearance": round(float(np.median([each["clearance"].max() for each in traces])), 2),
        "joint_speed": round(float(np.mean([each["joint_speed"].mean() for each in traces]))),
    }


def main() -> None:
    parser = training_parser(__doc__, actors=1)
    parser.add_argument("names", nargs="*", default=sorted(each.stem for each in MOVES.glob("*.yaml")))
    parser.add_argument("--only", choices=["taught", "untaught"])
    parser.add_argument("--steps", type=int, help="in place of those that `init` writes")
    args, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for name in args.names:
            draft = YAML().load(MOVES / f"{name}.yaml")
            config = started({key: draft[key] for key in draft if key not in ("judge", "task")}, Path(folder))
            config = config.changed({"steps": args.steps or config.steps, "actors": args.actors})
            for kind, each in {"taught": config, "untaught": without_lesson(config)}.items():
                for seed in args.seeds if args.only in (None, kind) else ():
                    out = (args.keep or Path(folder)) / f"{name}-{kind}-{seed}"
                    with Trainer(each.changed({"seed": seed}), out) as trainer:
                        trainer.run()
                        row = {"move": name, "kind": kind, "seed": seed, "seconds": round(trainer.seconds)}
                    agent = maskteach.load(out)
                    own = evaluate(agent, EPISODES) if agent.snapshot.lesson.has_path else {}
                    row |= {key: own[key] for key in ("moves_clean", "move_failures") if key in own}
                    row["untrained_of_3"] = judged(Agent.untrained(agent.config, agent.lesson), draft, 3)[
                        "done"
                    ]
                    rows.append(row | judged(agent, draft, EPISODES))
    report({"runs": rows}, args.json)


if __name__ == "__main__":
    main()
