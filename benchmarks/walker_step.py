"""Print the walker's costs in microseconds, beside Gymnasium's and Box2D's, on the same trajectories."""

import runpy
import time
import timeit
from pathlib import Path
from unittest.mock import patch

import numpy as np

from walker_env import physics
from walker_env.engine import original, raw
from walker_env.interface import COMMANDS
from walker_env.walker import Walker

ENVS, DECISIONS, ROUNDS = 16, 100, 7
heuristic = runpy.run_path(str(Path(__file__).parents[1] / "tests/walker/test_walker_parity.py"))["heuristic"]


def record():
    """Seeds on which the scripted walker stays up, and its actions as [decision, env, 5]."""
    env, runs = Walker(), {}
    for seed in range(1000):
        (obs, info), policy, actions = env.reset(seed=seed), heuristic(), []
        while len(actions) < DECISIONS and not info["fell"]:
            actions.append(policy(obs))
            obs, *_, info = env.step(actions[-1])
        if not info["fell"]:
            runs[seed] = actions
        if len(runs) == ENVS:
            break
    return list(runs), np.stack(list(runs.values()), axis=1)


def replay(make, step, seeds, actions):
    envs = [make() for _ in seeds]
    for env, seed in zip(envs, seeds, strict=True):
        env.reset(seed=seed)
    start = time.perf_counter()
    for batch in actions:
        step(envs, batch)
    return time.perf_counter() - start


def one_by_one(envs, batch):
    for env, action in zip(envs, batch, strict=True):
        env.step(action)


def floor(seeds, actions):
    """The time inside `world.Step`, with no contact listener."""
    spent = []

    def timed(*arguments):
        start = time.perf_counter()
        raw.b2World_Step(*arguments)
        spent.append(time.perf_counter() - start)

    def step(envs, batch):
        for env in envs:
            env.world.contactListener = None
        one_by_one(envs, batch)

    with patch.object(physics, "_step_world", timed):
        replay(Walker, step, seeds, actions)
    return sum(spent[len(seeds) :])  # the first steps belong to the resets


def main():
    seeds, actions = record()
    commands = COMMANDS[actions[:, :, 1:]].repeat(2, axis=0)
    cases = {
        "world.Step, twice": lambda: floor(seeds, actions),
        "step_many": lambda: replay(Walker, Walker.step_many, seeds, actions),
        "step": lambda: replay(Walker, one_by_one, seeds, actions),
        "Gymnasium's step, twice": lambda: replay(original.BipedalWalker, one_by_one, seeds, commands),
    }
    best = np.min([[case() for case in cases.values()] for _ in range(ROUNDS)], axis=0)
    for name, seconds in zip(cases, best, strict=True):
        print(f"{name:26}{seconds / ENVS / DECISIONS * 1e6:8.0f}")
    for name, make in (("reset", Walker), ("Gymnasium's reset", original.BipedalWalker)):
        print(f"{name:26}{min(timeit.repeat(make().reset, number=5, repeat=20)) / 5 * 1e6:8.0f}")


if __name__ == "__main__":
    main()
