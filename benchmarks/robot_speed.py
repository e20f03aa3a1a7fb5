"""Decisions a second in training on the shipped quadruped, against bare `mujoco.rollout` on the same cores.

    python benchmarks/robot_speed.py [--robots 64 1024]

The bare side steps as many robots, from states that play has reached. Start-up and validation are left out.
"""

import argparse
import time
from multiprocessing import active_children
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from common import report
from mujoco.rollout import Rollout

from maskteach.robots.env import Robot
from maskteach.runs.building import config_lesson
from maskteach.runs.config import load_config
from maskteach.runs.snapshot import Metadata
from maskteach.training.distributed.learner import make_stack
from maskteach.training.learner import Stop

DECISIONS = 24_576


def bare(robots: int, cores: int) -> float:
    envs, rng = [Robot() for _ in range(robots)], np.random.default_rng(0)
    design = envs[0].design
    for seed, env in enumerate(envs):
        env.reset(seed=seed)
    for _ in range(10):
        Robot.step_many(envs, commands := rng.normal(0, 0.25, (robots, design.model.nu)))
    states = np.array([env._state for env in envs])
    controls = np.repeat((design.middle + design.reach * commands)[:, None], design.substeps, 1)
    with Rollout(nthread=cores if cores > 1 else 0) as pool:
        scratch, began = [mujoco.MjData(design.model) for _ in range(cores)], time.perf_counter()
        for _ in range(DECISIONS // robots):
            pool.rollout(design.model, scratch, states, controls)
        return DECISIONS / (time.perf_counter() - began)


def megabytes(pid: int | str) -> float:
    """Pages that processes share count once."""
    fields = Path(f"/proc/{pid}/smaps_rollup").read_text().split()
    return int(fields[fields.index("Pss:") + 1]) / 1024


def training(robots: int, cores: int) -> dict[str, Any]:
    config = load_config("pup-trot")
    ppo = {"batch_size": config.ppo.batch_size * robots // config.envs}
    config = config.changed({"envs": robots, "actors": cores, "ppo": ppo})
    learner, marks = make_stack(config, config_lesson(config), Metadata()), []

    def after_update(_: Any) -> None:
        marks.append((time.perf_counter(), learner.steps))
        if len(marks) > 1 and learner.steps >= marks[1][1] + DECISIONS:
            raise Stop

    learner.learn(lambda _: None, after_update)
    pids = ["self", *(child.pid for child in active_children())]
    memory = sum(map(megabytes, pids))
    learner.close()
    seconds, steps = np.subtract(marks[-1], marks[1])
    return {"training": round(steps / seconds), "megabytes": round(memory)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--robots", nargs="+", type=int, default=[64, 1024])
    parser.add_argument("--json", action="store_true")
    args, rows = parser.parse_args(), []
    for robots in args.robots:
        for cores in (1, 2):
            row = {"robots": robots, "cores": cores, "bare": round(bare(robots, cores))} | training(
                robots, cores
            )
            rows.append(row | {"share": round(row["training"] / row["bare"], 2)})
    report({"rates": rows}, args.json)


if __name__ == "__main__":
    main()
