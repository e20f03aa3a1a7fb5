"""MaskableDQN on Taxi, and MaskableRecurrentPPO on a task that needs memory, each beside a learner that lacks something.

    python benchmarks/learners.py [--seeds 1 2 3] [--json]

Taxi is scored on all its 300 starts, and the other on 100 unseen episodes. Forbidden actions are counted in training by a
wrapper that knows nothing of maskteach.
"""

import argparse
from statistics import fmean
from typing import Any

import gymnasium as gym
import torch
from common import SCORING_SEED, report
from learner_envs import Recall
from lessons import NumberedStarts
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN
from stable_baselines3.common.vec_env import DummyVecEnv

from maskteach import MaskableDQN, MaskableRecurrentPPO

TAXI_STEPS, RECALL_STEPS = 60_000, 4096
TABLE = {
    "learning_rate": 0.02,
    "gamma": 0.95,
    "batch_size": 128,
    "train_freq": 1,
    "target_update_interval": 200,
    "exploration_fraction": 0.5,
}


class CountForbidden(gym.Wrapper):
    forbidden = 0

    def step(self, action: Any) -> Any:
        self.forbidden += not self.unwrapped.action_mask(self.unwrapped.s)[action]
        return self.env.step(action)


def score(model: Any, env: gym.Env, seeds: range) -> float:
    returns = []
    for seed in seeds:
        (obs, info), state, total, is_over = env.reset(seed=seed), None, 0.0, False
        while not is_over:
            masks = info["action_mask"] if "action_mask" in info else env.action_masks()
            more = {} if type(model) is DQN else {"action_masks": masks}
            action, state = model.predict(obs, state, deterministic=True, **more)
            obs, reward, terminated, truncated, info = env.step(int(action))
            total, is_over = total + reward, terminated or truncated
        returns.append(total)
    return round(fmean(returns), 2)


def taxi(kind: Any, seed: int) -> dict[str, Any]:
    envs = DummyVecEnv([lambda: CountForbidden(gym.make("Taxi-v4"))] * 8)
    model = kind("MlpPolicy", envs, seed=seed, device="cpu", policy_kwargs={"net_arch": []}, **TABLE)
    starts = NumberedStarts(gym.make("Taxi-v4"))
    untrained = score(model, starts, range(0, 300, 15))
    trained = score(model.learn(TAXI_STEPS), starts, range(300))
    return {"untrained": untrained, "trained": trained, "forbidden": sum(envs.get_attr("forbidden"))}


def recall(kind: Any, seed: int) -> dict[str, Any]:
    """The env itself raises at a forbidden action."""
    policy = "MlpPolicy" if kind is MaskablePPO else "MlpLstmPolicy"
    settings = {"n_steps": 16, "batch_size": 128, "n_epochs": 4, "learning_rate": 3e-3, "device": "cpu"}
    model, seeds = (
        kind(policy, DummyVecEnv([Recall] * 8), seed=seed, **settings),
        range(SCORING_SEED, SCORING_SEED + 100),
    )
    return {
        "untrained": score(model, Recall(), seeds),
        "trained": score(model.learn(RECALL_STEPS), Recall(), seeds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    torch.set_num_threads(1)
    trials = [(taxi, MaskableDQN), (taxi, DQN), (recall, MaskableRecurrentPPO), (recall, MaskablePPO)]
    rows = [
        {"env": trial.__name__, "learner": kind.__name__, "seed": seed} | trial(kind, seed)
        for trial, kind in trials
        for seed in args.seeds
    ]
    report({"runs": rows}, args.json)


if __name__ == "__main__":
    main()
