"""The config that `init` writes for classic control and small discrete envs, with no lesson; and for Pendulums
that pay a hundred times more or less, with a goal.

    python benchmarks/small_envs.py [CartPole-v1 ... scales] [--seeds 1 2 3]
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import gymnasium as gym
from common import report

import maskteach
from maskteach.evaluation.scores import evaluate
from maskteach.runs.agent import Agent
from maskteach.runs.config import load_config
from maskteach.runs.starter import starter
from maskteach.training.trainer import Trainer

ENVS = ("CartPole-v1", "Pendulum-v1", "Acrobot-v1", "LunarLander-v3", "FrozenLake-v1", "Taxi-v4")
FACTORS = (0.01, 1, 100)
GOAL = "format: 2\nsignals: {spin: 'obs[2]'}\nactions: [torque]\nrules: [{goals: {spin: [-2, 2]}}]\n"


def paying(factor: float) -> str:
    def make(**kwargs: Any) -> gym.Env[Any, Any]:
        return gym.wrappers.TransformReward(
            gym.make("Pendulum-v1", **kwargs), lambda reward: factor * float(reward)
        )

    gym.register(name := f"Pendulum{FACTORS.index(factor)}-v1", make)
    return name


def measure(env: str, seed: int, lesson: str = "", factor: float = 1) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in (starter(env).files | ({"lesson.yaml": lesson} if lesson else {})).items():
            (Path(folder) / name).write_text(text)
        config = load_config(Path(folder) / "config.yaml").changed({"seed": seed})
        with Trainer(config, Path(folder) / "run") as trainer:
            trainer.run()
            seconds = round(trainer.seconds)
        agent = maskteach.load(trainer.folder.path)
    scores, untrained = (evaluate(each, 50) for each in (agent, Agent.untrained(agent.config, agent.lesson)))
    row = {"untrained": untrained["mean_return"] / factor, "trained": scores["mean_return"] / factor}
    for goal in scores["ranges"]:
        row["in_goal"] = 1 - goal["below"] - goal["above"]
    return {"seed": seed, "seconds": seconds} | {name: round(value, 3) for name, value in row.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=[*ENVS, "scales"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    rows = [{"env": env} | measure(env, seed) for env in args.names if env != "scales" for seed in args.seeds]
    for factor in FACTORS if "scales" in args.names else ():
        env = paying(factor)
        rows += [{"env": f"Pendulum x {factor:g}"} | measure(env, seed, GOAL, factor) for seed in args.seeds]
    report({"runs": rows}, args.json)


if __name__ == "__main__":
    main()
