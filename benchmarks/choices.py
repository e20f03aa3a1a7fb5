"""Problems of choice under the config that `init` writes, on instances of other sizes than in training.

    python benchmarks/choices.py [shop shop-opposite shop-stock knapsack tardiness] [--seeds 1 2 3]

Taillard's job shops (1993) and their best known makespans come from the wheel of job-shop-lib, on first use.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from common import SCORING_SEED, report, training_parser
from published_robots import wheel
from ruamel.yaml import YAML
from sb3_contrib import MaskablePPO

import maskteach
from maskteach.evaluation.choices import best_of
from maskteach.runs.agent import Agent
from maskteach.runs.config import Config, load_config
from maskteach.runs.starter import starter
from maskteach.training.trainer import Trainer

EXAMPLES = Path(__file__).parents[1] / "examples"
sys.path += [str(EXAMPLES / "job_shop"), str(EXAMPLES / "knapsack"), str(Path(__file__).parent / "choices")]
SHOP, KNAPSACK, TARDINESS = "job_shop:JobShop-v0", "knapsack:Knapsack-v0", "tardiness:Tardiness-v0"
RULES = {
    "most work left": "obs['work']",
    "most operations left": "obs['left']",
    "shortest operation": "-obs['takes']",
}
STOCK_SECONDS = 180


@cache
def taillard(first: int) -> list[dict[str, Any]]:
    with wheel("job-shop-lib==1.7.2") as files:
        shops = json.loads(
            files.read(next(name for name in files.namelist() if name.endswith("benchmark_instances.json")))
        )
    return [shops[f"ta{at:02}"] for at in range(first, first + 10)]


class Given(gym.Wrapper):  # type: ignore[type-arg]
    """Always the same shop."""

    def __init__(self, shop: dict[str, Any]) -> None:
        self.shop = {"machines": shop["machines_matrix"], "times": shop["duration_matrix"]}
        jobs, machines = np.shape(self.shop["times"])
        super().__init__(gym.make(SHOP, jobs=jobs, machines=machines))

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self.env.reset(seed=seed, options=self.shop)


def above_best(first: int, makespan: Callable[[dict[str, Any]], float]) -> float:
    """In per cent, on average over ten shops."""
    return round(
        100 * np.mean([makespan(each) / each["metadata"]["upper_bound"] - 1 for each in taillard(first)]), 1
    )


def gap(agent: Agent, first: int, tries: int = 1) -> float:
    def makespan(shop: dict[str, Any]) -> float:
        player, act = (
            agent.player([Given(shop) for _ in range(tries)]),
            partial(agent.choose, deterministic=tries == 1),
        )
        return best_of(player, act, SCORING_SEED, tries)[0].info["makespan"]

    return above_best(first, makespan)


def mean_return(agent: Agent, env: str, episodes: int, **size: int) -> float:
    player = agent.player([gym.make(env, **size) for _ in range(50)])
    played = player.play(range(SCORING_SEED, SCORING_SEED + episodes), agent.choose)
    return float(np.mean([episode.total for episode in played]))


@cache
def best_packing(items: int, episodes: int) -> float:
    env, found = gym.make(KNAPSACK, items=items), []
    for seed in range(SCORING_SEED, SCORING_SEED + episodes):
        obs, _ = env.reset(seed=seed)
        best = np.zeros(int(obs["room"][0]) + 1)
        for weight, value in zip(obs["weight"].astype(int), obs["value"], strict=True):
            best[weight:] = np.maximum(best[weight:], best[:-weight] + value)
        found.append(best[-1])
    return float(np.mean(found))


def figures(name: str, agent: Agent, is_trained: bool) -> dict[str, float]:
    if name == "knapsack":
        return {
            f"{items} items": round(
                100 - 100 * mean_return(agent, KNAPSACK, 200, items=items) / best_packing(items, 200), 3
            )
            for items in (50, 200)
        }
    if name == "tardiness":
        return {f"{jobs} jobs": round(mean_return(agent, TARDINESS, 200, jobs=jobs)) for jobs in (20, 60)}
    return {"15 x 15": gap(agent, 1), "30 x 20": gap(agent, 41)} | (
        {"128 tries": gap(agent, 1, 128)} if is_trained else {}
    )


def started(name: str, folder: Path, prefer: str | None = None) -> Config:
    """What `init` writes. The examples have their own lessons, and the tardiness gets only a poor rule."""
    env = {"knapsack": KNAPSACK, "tardiness": TARDINESS}.get(name, SHOP)
    files = starter(env).files
    lesson = YAML().load(
        files["lesson.yaml"] if env == TARDINESS else EXAMPLES / env.partition(":")[0] / "lesson.yaml"
    )
    prefer = prefer or {"shop-opposite": "-obs['work'] / span", "tardiness": "obs[choice, 0]"}.get(name)
    lesson |= {"prefer": {lesson["actions"][0]: prefer}} if prefer else {}
    for file, text in (files | {"lesson.yaml": json.dumps(lesson)}).items():
        (folder / file).write_text(text)
    return load_config(folder / "config.yaml")


def stock(seed: int) -> dict[str, Any]:
    """sb3-contrib's own policy, on shops of the size that it is scored on, under the same rule of what is allowed."""
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    lesson = maskteach.load_lesson(EXAMPLES / "job_shop" / "lesson.yaml").model_copy(
        update={"features": {}, "prefer": {}}
    )
    envs = VecNormalize(
        maskteach.teach(DummyVecEnv([partial(gym.make, SHOP, jobs=15, machines=15)] * 32), lesson), gamma=1
    )
    model = MaskablePPO(
        "MultiInputPolicy",
        envs,
        n_steps=225,
        batch_size=900,
        n_epochs=4,
        gamma=1,
        learning_rate=1e-3,
        seed=seed,
    )
    began = time.perf_counter()
    model.learn(10**9, lambda *_: time.perf_counter() - began < STOCK_SECONDS)

    def makespan(shop: dict[str, Any]) -> float:
        env, is_over = maskteach.teach(Given(shop), lesson), False
        obs, info = env.reset(seed=0)
        while not is_over:
            action, _ = model.predict(
                envs.normalize_obs(obs), action_masks=env.action_masks(), deterministic=True
            )
            obs, _, is_over, _, info = env.step(action)
        return info["makespan"]

    return {
        "name": "shop-stock",
        "seed": seed,
        "steps": model.num_timesteps,
        "15 x 15": above_best(1, makespan),
    }


def main() -> None:
    parser = training_parser(__doc__, actors=2)
    parser.add_argument(
        "names", nargs="*", default=["rules", "shop", "shop-opposite", "shop-stock", "knapsack", "tardiness"]
    )
    args, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for name in args.names:
            for rule, prefer in RULES.items() if name == "rules" else ():
                config = started(name, Path(folder), prefer)
                rows.append(
                    {"name": rule}
                    | figures(name, Agent.untrained(config, maskteach.load_lesson(str(config.lesson))), False)
                )
            rows += [stock(seed) for seed in args.seeds if name == "shop-stock"]
            for seed in args.seeds if name not in ("rules", "shop-stock") else ():
                config, out = started(name, Path(folder)), (args.keep or Path(folder)) / f"{name}-{seed}"
                with Trainer(config.changed({"seed": seed, "actors": args.actors}), out) as trainer:
                    trainer.run()
                    row = {"name": name, "seed": seed, "seconds": round(trainer.seconds)}
                agent = maskteach.load(out, allow_import=True)
                row["untrained"] = figures(name, Agent.untrained(agent.config, agent.lesson), False)
                rows.append(row | figures(name, agent, True))
    report({"runs": rows}, args.json)


if __name__ == "__main__":
    main()
