"""Time and memory where there are many choices, beside stock MaskablePPO.

    python benchmarks/many_choices.py

Each case runs in a process of its own. Memory is the rise of its peak, from just before the model is built. Linux only.
"""

import json
import resource
import subprocess
import sys
import time
import timeit
from typing import Any

import gymnasium as gym
import numpy as np


class Choices(gym.Env):
    observation_space = gym.spaces.Box(0, 1, (4,))

    def __init__(self, sizes: list[int]) -> None:
        self.action_space = gym.spaces.MultiDiscrete(sizes)
        self.flags = np.arange(sum(sizes)) % 7 != 3

    def action_masks(self) -> np.ndarray:
        return self.flags

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        return np.zeros(4, np.float32), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        return self.np_random.random(4, np.float32), float(action[0] == 1), False, False, {}


def training(case: str, side: str) -> Any:
    import torch
    from sb3_contrib import MaskablePPO

    from maskteach import TaughtPolicy
    from maskteach.callbacks import ActionMaskCallback
    from maskteach.lesson.loading import lesson_from_data

    torch.set_num_threads(1)
    MaskablePPO("MlpPolicy", Choices([2]), n_steps=8, batch_size=8).learn(8)  # imports what training needs
    sizes, steps = ([2] * 199 + [5000], 64) if case == "uneven" else ([300, 300], 256)
    rules = [{"given": {"piece": [choice]}, "forbid": {"square": [choice]}} for choice in range(300)]
    lesson = (
        lesson_from_data({"actions": ["piece", "square"], "rules": rules}) if case == "dependent" else None
    )
    policy, callback = ("MlpPolicy", None) if side == "stock" else (TaughtPolicy, ActionMaskCallback(lesson))
    return lambda: MaskablePPO(policy, Choices(sizes), n_steps=steps, ent_coef=0.01).learn(steps, callback)


def checking(size: int) -> Any:
    from maskteach.lesson.loading import lesson_from_data
    from maskteach.rollout.random_play import rollout_findings
    from maskteach.teaching import Options

    lesson = lesson_from_data({"actions": ["item"], "rules": [{"forbid": {"item": [0]}}]})
    return lambda: rollout_findings(lesson, Choices([size]), Options(), [0], 200)


class Knapsack(gym.Env):
    def __init__(self, size: int) -> None:
        self.action_space = gym.spaces.Discrete(size)
        self.observation_space = gym.spaces.Dict(
            weight=gym.spaces.Box(0, 1, (size,)), room=gym.spaces.Box(0, 1, (1,))
        )
        self.obs = {"weight": np.linspace(0, 1, size, dtype=np.float32), "room": np.float32([0.5])}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        return self.obs, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        return self.obs, 0.0, False, False, {}


def only_against_numpy(size: int) -> list[float]:
    """Microseconds for a step and its mask, under an `only` and under a numpy function."""
    from maskteach import teach

    lesson = {"actions": ["item"], "rules": [{"only": {"item": 'obs["weight"][choice] <= obs["room"][0]'}}]}
    times = []
    for teacher in (lesson, lambda obs, info: obs["weight"] <= obs["room"][0]):
        (env := teach(Knapsack(size), teacher)).reset()
        rounds = timeit.repeat(lambda env=env: (env.action_masks(), env.step(0)), number=1000, repeat=7)
        times.append(1000 * min(rounds))
    return times


def main() -> None:
    if len(sys.argv) == 3:
        case, side = sys.argv[1:]
        work = checking(int(side)) if case == "check" else training(case, side)
        before, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
        work()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(json.dumps([time.process_time() - began, (peak - before) / 1024]))
        return
    print("| Case | Side, or choices | Seconds | MB |\n|---|---|---|---|")
    cases = [("uneven", "stock"), ("uneven", "maskteach"), ("dependent", "maskteach")]
    for case, side in cases + [("check", str(size)) for size in (1000, 10_000, 100_000)]:
        seconds, memory = json.loads(subprocess.check_output([sys.executable, __file__, case, side]))
        print(f"| {case} | {side} | {seconds:.2f} | {memory:.0f} |")
    for size in (300, 3000):
        print(
            "{} choices: `only` {:.0f} microseconds a step, numpy {:.0f}".format(
                size, *only_against_numpy(size)
            )
        )


if __name__ == "__main__":
    main()
