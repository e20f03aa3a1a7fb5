"""Print the walker's costs in microseconds, beside Gymnasium's and Box2D's, on the same trajectories."""

import time
import timeit
from unittest.mock import patch

import numpy as np

from maskteach import teach
from walker_env import physics
from walker_env.engine import original, raw
from walker_env.interface import COMMANDS
from walker_env.walker import Walker

ENVS, DECISIONS, ROUNDS = 16, 100, 7


def record():
    """Seeds, and on them the actions of a walker that follows its lesson, as [decision, env, 5]."""
    runs = []
    for seed in range(ENVS):
        env = teach(Walker(), "walker")
        env.reset(seed=seed)
        runs.append(actions := [])
        for _ in range(DECISIONS):
            allowed = [
                part.nonzero()[0]
                for part in np.split(env.action_masks(), np.cumsum(env.action_space.nvec)[:-1])
            ]
            actions.append([choices[len(choices) // 2] for choices in allowed])
            env.step(actions[-1])
    return range(ENVS), np.stack(runs, axis=1)


def replay(make, stepper, seeds, actions):
    envs = [make() for _ in seeds]
    for env, seed in zip(envs, seeds, strict=True):
        env.reset(seed=seed)
    step, rows = stepper(envs), np.arange(len(envs))
    start = time.perf_counter()
    for batch in actions:
        step(rows, batch)
    return time.perf_counter() - start


def one_by_one(envs):
    return lambda rows, batch: [env.step(action) for env, action in zip(envs, batch, strict=True)]


def floor(seeds, actions):
    """The time inside `world.Step`, with no contact listener."""
    spent = []

    def timed(*arguments):
        start = time.perf_counter()
        raw.b2World_Step(*arguments)
        spent.append(time.perf_counter() - start)

    def without_listeners(envs):
        for env in envs:
            env.world.contactListener = None
        return one_by_one(envs)

    with patch.object(physics, "_step_world", timed):
        replay(Walker, without_listeners, seeds, actions)
    return sum(spent[len(seeds) :])  # the first steps belong to the resets


def main():
    seeds, actions = record()
    commands = COMMANDS[actions[:, :, 1:]].repeat(2, axis=0)
    cases = {
        "world.Step, twice": lambda: floor(seeds, actions),
        "batch_stepper": lambda: replay(Walker, Walker.batch_stepper, seeds, actions),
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
