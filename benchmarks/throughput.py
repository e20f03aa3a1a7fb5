"""Physics steps per second of training: maskteach against stock MaskablePPO with ActionMasker.

Both sides take the env count, frame skip, network, minibatch and epochs of a shipped walker config,
and normalise observations. Each is timed at several thread and process settings, and its best counts.
The stock side's mask is a constant, which costs it nothing. Start-up and validation are left out.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from common import report
from sb3_contrib import MaskablePPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

from maskteach.lesson.loading import lesson_from_data, load_lesson
from maskteach.lesson.schema import Lesson
from maskteach.parallel.processes import CONTEXT
from maskteach.runs.config import Config, load_config
from maskteach.runs.snapshot import Metadata
from maskteach.training.learner import Learner
from maskteach.training.stack import Stop

SIZES = [3, 21, 21, 21, 21]
ROLLOUTS = 10


class Binned(gym.Wrapper[Any, Any, Any, Any]):
    """What a user would write around BipedalWalker-v3."""

    def __init__(self, frame_skip: int) -> None:
        super().__init__(gym.make("BipedalWalker-v3"))
        self.action_space = gym.spaces.MultiDiscrete(SIZES)
        self.frame_skip = frame_skip

    def step(self, action: Any) -> Any:
        commands, total = (action[1:].astype(np.float32) - 10) / 10, 0.0
        for _ in range(self.frame_skip):
            obs, reward, terminated, truncated, info = self.env.step(commands)
            total += float(reward)
            if terminated or truncated:
                break
        return obs, total, terminated, truncated, info


def stock(config: Config, threads: int, processes: bool, rollouts: int) -> float:
    torch.set_num_threads(threads)
    skip, mask = config.env_kwargs["frame_skip"], np.ones(sum(SIZES), bool)
    makers: Any = [lambda: ActionMasker(Binned(skip), lambda env: mask)] * config.envs
    venv = SubprocVecEnv(makers, CONTEXT.get_start_method()) if processes else DummyVecEnv(makers)
    layers = config.policy.layers
    model = MaskablePPO(
        "MlpPolicy",
        VecNormalize(venv, norm_reward=False),
        policy_kwargs={"net_arch": {"pi": list(layers), "vf": list(config.policy.critic_layers or layers)}},
        seed=0,
        device="cpu",
        **config.ppo.model_dump(include={"n_steps", "batch_size", "n_epochs"}),
    )
    decisions = config.envs * config.ppo.n_steps
    model.learn(decisions)
    began = time.perf_counter()
    model.learn(rollouts * decisions, reset_num_timesteps=False)
    seconds = time.perf_counter() - began
    venv.close()
    return float(rollouts * decisions * skip / seconds)


def _timed(owner: Any, name: str, add: Callable[[float], None]) -> None:
    method = getattr(owner, name)

    def timed(*args: Any, **kwargs: Any) -> Any:
        began = time.perf_counter()
        result = method(*args, **kwargs)
        add(time.perf_counter() - began)
        return result

    setattr(owner, name, timed)


def ours(config: Config, lesson: Lesson, rollouts: int) -> dict[str, Any]:
    """The teacher's time is all that is spent in its VecEnv wrapper, less the envs beneath it."""
    learner = Learner(config, lesson, Metadata())
    spent = {"teacher": 0.0, "envs": 0.0, "update": 0.0}

    def adder(name: str) -> Callable[[float], None]:
        return lambda seconds: spent.__setitem__(name, spent[name] + seconds)

    for name in ("step_async", "step_wait"):
        _timed(learner.envs, name, adder("envs"))
    for name in ("step_async", "step_wait", "env_method"):
        _timed(learner.taught, name, adder("teacher"))
    _timed(learner.model, "train", adder("update"))
    marks = []

    def after_update(_: Any) -> None:
        if learner.updates == 1:
            spent.update(dict.fromkeys(spent, 0.0))
        marks.append((time.perf_counter(), learner.steps))
        if learner.updates > rollouts:
            raise Stop

    learner.learn(lambda _: None, after_update)
    learner.close()
    seconds, steps = np.subtract(marks[-1], marks[1])
    spent["teacher"] -= spent["envs"]
    shares = {f"{name}_share": round(value / seconds, 3) for name, value in spent.items()}
    return {
        "envs": config.envs,
        "actors": config.actors,
        "workers": config.num_workers,
        "steps_per_second": round(steps / seconds),
    } | ({} if config.actors else shares)


def tenfold(lesson: Lesson) -> Lesson:
    """Ten copies of the phases in one ring, and ten times the signals."""
    data = lesson.to_data()
    choices, phases = lesson.phase_choices(), data["phases"]

    def exits(name: str, copy: int) -> dict[str, Any]:
        return {
            f"{to}_{(copy + (to == lesson.first_phase)) % 10}": how
            for to, how in phases[name]["next"].items()
        }

    data["phases"] = {
        f"{name}_{copy}": phase | {"choice": choices[name], "next": exits(name, copy)}
        for copy in range(10)
        for name, phase in phases.items()
    }
    data["signals"] |= {f"{name}_{copy}": text for copy in range(9) for name, text in data["signals"].items()}
    return lesson_from_data(data | {"start": f"{lesson.first_phase}_0"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--config", choices=["walker", "walk"], default="walker")
    parser.add_argument(
        "--scaling", action="store_true", help="1, 16 and 160 envs, and a lesson ten times the size"
    )
    parser.add_argument("--envs", type=int, help="in place of the config's, with rollouts of the same size")
    arguments = parser.parse_args()
    config, lesson = load_config(arguments.config).changed({"actors": 0}), load_lesson(arguments.config)
    if envs := arguments.envs:
        config = config.changed({"envs": envs, "ppo": {"n_steps": config.envs * config.ppo.n_steps // envs}})
    if arguments.scaling:
        sizes = [
            {"envs": envs, "ppo": {"n_steps": steps}}
            for envs, steps in ((1, 1024), (16, 64), (32, 32), (160, 32))
        ]
        rows = [ours(config.changed(size), lesson, 5) for size in sizes]
        rows.append(ours(config, tenfold(lesson), 10) | {"lesson": "ten times the size"})
        report({"scaling": rows}, arguments.json)
        return
    own = [ours(config.changed(each), lesson, ROLLOUTS) for each in ({}, {"num_workers": 2}, {"actors": 2})]
    peers = [
        {
            "threads": threads,
            "processes": many,
            "steps_per_second": round(stock(config, threads, many, ROLLOUTS)),
        }
        for many in (True, False)
        for threads in (1, 2)
    ]
    best, peer = (max(rows, key=lambda row: row["steps_per_second"]) for rows in (own, peers))
    speeds = {"ours": best["steps_per_second"], "stock": peer["steps_per_second"]}
    summary = {"ratio": round(speeds["ours"] / speeds["stock"], 2), "teacher_share": own[0]["teacher_share"]}
    report(speeds | summary | {"our_settings": own, "stock_settings": peers}, arguments.json)


if __name__ == "__main__":
    main()
