"""What the guard beneath a wrapper costs: MaskablePPO on Taxi, with that wrapper checked and declared harmless.

python benchmarks/guards.py
"""

import statistics
import time
from typing import Any

import gymnasium as gym
import torch
from common import report
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env

from maskteach.callbacks import ActionMaskCallback

STEPS, ROUNDS = 2048, 15


class Passing(gym.Wrapper[Any, Any, Any, Any]):
    def step(self, action: Any) -> Any:
        return self.env.step(action)


class Trusted(Passing):
    keeps_actions = True


def seconds(wrapper: type[Passing]) -> float:
    model = MaskablePPO(
        "MlpPolicy", make_vec_env("Taxi-v4", 8, 0, wrapper_class=wrapper), n_steps=128, seed=0
    )
    start = time.process_time()
    model.learn(STEPS, callback=ActionMaskCallback("taxi"))
    return time.process_time() - start


if __name__ == "__main__":
    torch.set_num_threads(1)
    seconds(Passing)
    costs = [seconds(Passing) / seconds(Trusted) - 1 for _ in range(ROUNDS)]
    report({"cost, by quartile": [round(each, 3) for each in statistics.quantiles(costs)]}, False)
