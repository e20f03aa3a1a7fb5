"""SAC's updates a second: ours, SB3's and, if `sbx-rl` is installed, SBX's.

    python benchmarks/sac_speed.py [--json]

All learn the walker with the networks, minibatch and envs of the config walk-sac, at 0.19 updates per decision and at SB3's
default of 1. All update the
actor as often as the critics, since SB3 has no other way. Collecting counts towards the time; a first stretch, in which
SBX compiles, does not. The sides take turns, so that a change in the machine's speed meets them alike.
"""

import argparse
import time
from collections.abc import Callable
from importlib.util import find_spec
from statistics import median
from typing import Any

import gymnasium as gym
import torch
from common import report
from stable_baselines3 import SAC
from stable_baselines3.common.vec_env import DummyVecEnv

import maskteach
from maskteach.runs.building import config_lesson, make_env
from maskteach.runs.config import Config, load_config
from maskteach.runs.snapshot import Metadata
from maskteach.training.learner import Learner
from maskteach.training.stack import Stop

UPDATES = 384


def ours(config: Config) -> Callable[[], None]:
    learner = Learner(config, config_lesson(config), Metadata())

    def after_step(_: bool) -> None:
        if learner.model.num_timesteps > UPDATES / config.sac.updates:
            raise Stop

    return lambda: learner.learn(after_step, lambda _: None)


def peer(kind: Any, config: Config) -> Callable[[], None]:
    def make() -> gym.Env:
        return maskteach.teach(
            make_env(config), config.lesson, mirror=True, show=config.show, continuous=True
        )

    model = kind(
        "MlpPolicy",
        DummyVecEnv([make] * config.envs),
        batch_size=config.sac.batch_size,
        gradient_steps=round(config.sac.updates * config.envs),
        learning_starts=0,
        policy_kwargs={
            "net_arch": {"pi": list(config.policy.layers), "qf": list(config.policy.critic_layers)}
        },
        seed=0,
        device="cpu",
    )
    return lambda: model.learn(round(UPDATES / config.sac.updates))


def race(shipped: Config, rounds: int) -> list[dict[str, Any]]:
    config = shipped.changed({"sac": {"actor_every": 1}})
    sides = {"maskteach": ours(config), "maskteach, as shipped": ours(shipped), "SB3": peer(SAC, config)}
    if find_spec("sbx"):
        import sbx

        sides["SBX"] = peer(sbx.SAC, config)
    speeds: dict[str, list[int]] = {name: [] for name in sides}
    for _ in range(rounds + 1):
        for name, learn in sides.items():
            began = time.perf_counter()
            learn()
            speeds[name].append(round(UPDATES / (time.perf_counter() - began)))
    return [
        {
            "updates": config.sac.updates,
            "side": name,
            "updates_per_second": median(each[1:]),
            "rounds": each[1:],
        }
        for name, each in speeds.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    torch.set_num_threads(1)
    shipped = load_config("walk-sac")
    configs = [
        shipped.changed({"sac": {"learning_starts": 0, "updates": each, "optimizer": "adam"}})
        for each in (0.1875, 1)
    ]
    report({"sides": [row for config in configs for row in race(config, args.rounds)]}, args.json)


if __name__ == "__main__":
    main()
