"""Steps to each shipped lesson's mark, with the lesson and without it, each arm tuned alike.

    python benchmarks/lessons.py [taxi lunar-lander pendulum] [--seeds 1 2 3] [--json]

Deterministic actions are scored on validation seeds each time the steps have grown by 15%. A model
that reaches the mark there must reach it again on 100 seeds that no model has seen; else training
goes on. Taxi is scored on all of its 300 starts, and keeps its own mask in both arms.

Each arm first tries every one of SETTINGS on a seed of its own, and goes on with the quickest.
"""

import argparse
import json
import sys
import time
from statistics import fmean, median
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from maskteach.runs.agent import Agent
from maskteach.runs.building import config_lesson
from maskteach.runs.config import Config, load_config
from maskteach.runs.defaults import without_lesson
from maskteach.runs.snapshot import Metadata
from maskteach.training.learner import Learner
from maskteach.training.stack import Stop

MARKS = {"taxi": 7.5, "lunar-lander": 200.0, "pendulum": -200.0}
GROWTH = 1.15
FRESH_SEED = 2_000_000
TUNING_SEED, TUNING_SECONDS = 0, 70
_NORMED = {"policy": {"layer_norm": True, "critic_layers": [128, 128]}}
_SOAP = {"optimizer": "soap", "n_epochs": 4, "learning_rate": 3e-3, "clip_range": 0.3, "weight_decay": 0.1}
SETTINGS: dict[str, dict[str, Any]] = {
    "soap, short rollouts": _NORMED | {"ppo": _SOAP | {"n_steps": 32, "batch_size": 128, "gae_lambda": 0.8}},
    "soap": _NORMED | {"ppo": _SOAP},
    "soap, more entropy": _NORMED | {"ppo": _SOAP | {"n_steps": 32, "gae_lambda": 0.9, "ent_coef": 0.03}},
    "adam, short rollouts": _NORMED | {"ppo": {"n_steps": 32, "batch_size": 128, "gae_lambda": 0.8}},
    "shipped": {},
}
"""Changes to the lesson's shipped config."""
_TABLE = {"normalize": False, "policy": {"layers": []}}
TABLES: dict[str, dict[str, Any]] = {
    f"a table, rate {rate}, entropy {entropy}": _TABLE
    | {"ppo": {"n_steps": 32, "n_epochs": 6, "learning_rate": rate, "ent_coef": entropy}}
    for rate in (0.05, 0.15)
    for entropy in (0.01, 0.03)
}
"""More for Taxi. On a Discrete observation, a network without hidden layers is a table."""


class NumberedStarts(gym.Wrapper):
    """Taxi, where seed i gives start i of the 300."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        _, info = self.env.reset(seed=seed)
        taxi = self.unwrapped
        taxi.s = int(np.flatnonzero(taxi.initial_state_distrib)[seed])
        return taxi.s, info | {"action_mask": taxi.action_mask(taxi.s)}


class Judge:
    def __init__(self, name: str, agent: Agent) -> None:
        self.agent, self.mark, self.is_taxi = agent, MARKS[name], name == "taxi"
        wrap = NumberedStarts if self.is_taxi else lambda env: env
        self.player = agent.player([wrap(agent.make_env()) for _ in range(20)])
        self.confirmations = 0
        self.latest = float("nan")

    def score(self, seeds: range, deterministic: bool = True) -> float:
        episodes = self.player.play(
            seeds, lambda obs, masks: self.agent.choose(obs, masks, deterministic), ranges=False
        )
        self.latest = fmean(episode.total for episode in episodes)
        return self.latest

    def fresh_seeds(self) -> range:
        start = FRESH_SEED + 100 * self.confirmations
        return range(300) if self.is_taxi else range(start, start + 100)

    def passes(self) -> bool:
        if self.is_taxi:
            # One start in 15 comes first: an episode that never ends puts the mark out of reach.
            return self.score(range(0, 300, 15)) > 0 and self.score(range(300)) >= self.mark
        first = self.agent.config.validation.seed
        # Four episodes are enough to tell a model that is far off.
        if (
            self.score(range(first, first + 4)) < self.mark - 100
            or self.score(range(first, first + 20)) < self.mark
        ):
            return False
        seeds = self.fresh_seeds()
        self.confirmations += 1
        return self.score(seeds) >= self.mark


def untrained(name: str, config: Config) -> dict[str, float]:
    torch.manual_seed(config.seed)
    judge = Judge(name, Agent.untrained(config, config_lesson(config)))
    return {
        kind: judge.score(judge.fresh_seeds(), kind == "deterministic")
        for kind in ("sampled", "deterministic")
    }


def steps_to_mark(name: str, config: Config, most_seconds: float, most_steps: float) -> dict[str, Any]:
    """If `reached` is false, `steps` is a lower bound. Only training counts towards `seconds`."""
    learner = Learner(config.changed({"actors": 0}), config_lesson(config), Metadata())
    judge = Judge(name, Agent(learner.config, learner.snapshot()))
    result: dict[str, Any] = {"seed": config.seed, "reached": False, "steps": 0, "curve": []}
    began = time.process_time()

    def after_update(log: dict[str, float]) -> None:
        nonlocal began
        seconds = time.process_time() - began
        is_over = seconds >= most_seconds or learner.steps >= most_steps
        if not log or not (is_over or learner.steps >= GROWTH * result["steps"]):
            return
        judge.agent.update(learner.snapshot())
        result.update(reached=judge.passes(), steps=learner.steps, seconds=round(seconds, 1))
        result["curve"].append((learner.steps, round(judge.latest, 2)))
        began = time.process_time() - seconds
        if result["reached"] or is_over:
            raise Stop

    try:
        learner.learn(lambda _: None, after_update)
    finally:
        learner.close()
    return result | {"score": judge.latest, "confirmations": judge.confirmations}


def arm(name: str, config: Config, seeds: list[int], seconds: float, steps: float) -> dict[str, Any]:
    runs = []
    for seed in seeds:
        runs.append(run := steps_to_mark(name, config.changed({"seed": seed}), seconds, steps))
        outcome = "reached" if run["reached"] else "not reached"
        print(
            f"{name}, lesson {config.lesson}, seed {seed}: {outcome} at {run['steps']:,} steps, "
            f"score {run['score']:.2f}, {run['seconds']} s",
            file=sys.stderr,
        )
    middle = median(run["steps"] for run in runs)
    is_bound = any(not run["reached"] and run["steps"] <= middle for run in runs)
    return {"median_steps": middle, "is_lower_bound": is_bound, "runs": runs}


def tuned(name: str, config: Config, seeds: list[int], seconds: float) -> dict[str, Any]:
    """A try is stopped once it has taken as many steps as the best so far. If none gets there, "shipped" stays."""
    best, least = "shipped", float("inf")
    settings = (TABLES if name == "taxi" else {}) | SETTINGS
    for label, changes in settings.items():
        tried = arm(name, config.changed(changes), [TUNING_SEED], TUNING_SECONDS, least)
        if not tried["is_lower_bound"] and tried["median_steps"] < least:
            best, least = label, tried["median_steps"]
    return {"settings": best} | arm(name, config.changed(settings[best]), seeds, seconds, float("inf"))


def measure(name: str, seeds: list[int], seconds: float) -> dict[str, Any]:
    config = load_config(name)
    return {
        "mark": MARKS[name],
        "untrained": [untrained(name, config.changed({"seed": seed})) for seed in seeds],
        "lesson": tuned(name, config, seeds, seconds),
        "no_lesson": tuned(name, without_lesson(config), seeds, seconds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(MARKS), metavar="LESSON")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--seconds", type=float, default=300, help="the cap on a run's CPU time")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    if unknown := set(args.names) - set(MARKS):
        parser.error(f"no mark for {', '.join(unknown)}; choose from {', '.join(MARKS)}")
    torch.set_num_threads(1)
    results = {name: measure(name, args.seeds, args.seconds) for name in args.names}
    if args.json:
        print(json.dumps(results))
        return
    print("| Lesson | Mark | Untrained: sampled | deterministic | Steps with the lesson | without |")
    print("|---|---|---|---|---|---|")
    for name, result in results.items():
        scores = [
            f"{median(s[kind] for s in result['untrained']):.1f}" for kind in ("sampled", "deterministic")
        ]
        steps = [
            f"{'over ' * result[key]['is_lower_bound']}{result[key]['median_steps']:,.0f} ({result[key]['settings']})"
            for key in ("lesson", "no_lesson")
        ]
        print("| " + " | ".join([name, f"{result['mark']:g}", *scores, *steps]) + " |")


if __name__ == "__main__":
    main()
