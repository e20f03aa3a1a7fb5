"""What robots cost a run, without teacher or learner: microseconds for a decision, and kilobytes for a robot.

    python benchmarks/robot_speed.py [pup go1 FILE ...] [--robots 64 1024]

The run's VecEnv plays random commands on one thread, with its resets. In turn with it, a bare `mujoco.batch` steps as
many robots on flat ground, with the same commands. Times are the processor's. It needs Linux.
With PYTHONPATH set to another checkout, it measures that one. benchmarks/whole_run.py measures training.
"""

import argparse
import os
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import report
from mujoco.batch import Batch
from published_robots import WHEELS, published

from maskteach.parallel.vec_env import RunVecEnv
from maskteach.robots import ROBOT_ID
from maskteach.runs.building import make_env
from maskteach.runs.config import Config
from maskteach.runs.robot_settings import self_contained

DECISIONS = 20_480
SPREAD = 0.25
"""That of an untrained policy's commands."""


def kilobytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1024


def measure(robot: str, count: int, has_tasks: bool) -> dict[str, Any]:
    config = self_contained(Config(env=ROBOT_ID, env_kwargs={"robot": robot}, sample_tasks=has_tasks))
    design = make_env(config).unwrapped.design
    bare = Batch(design.model, count, 1)
    bare.reset(keyframe=0)
    before = kilobytes()
    venv = RunVecEnv(partial(make_env, config), count)
    venv.seed(0)
    venv.reset()
    rng, seconds = np.random.default_rng(0), np.zeros(2)
    steps = max(DECISIONS // count, 1)
    for _ in range(steps):
        commands = rng.normal(0, SPREAD, (count, design.model.nu)).clip(-1, 1)
        began = time.process_time()
        _, _, dones, _ = venv.step(commands)
        middle = time.process_time()
        bare.ctrl, bare.qacc_warmstart = design.middle + design.reach * commands, 0
        bare.step(nstep=design.substeps)
        seconds += middle - began, time.process_time() - middle
        bare.reset(dones, keyframe=0)
    own, physics = (seconds / (steps * count) * 1e6).round(1).tolist()
    return {"microseconds": own, "bare": physics, "kilobytes": round((kilobytes() - before) / count)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=["pup"])
    parser.add_argument("--robots", nargs="+", type=int, default=[64, 1024])
    parser.add_argument("--json", action="store_true")
    args, rows = parser.parse_args(), []
    for name in args.names:
        robot = str(published(name)) if name in WHEELS else name
        for count in args.robots:
            for has_tasks in (False, True):
                with ProcessPoolExecutor(1) as process:  # whose memory no earlier case has used
                    figures = process.submit(measure, robot, count, has_tasks).result()
                rows.append({"robot": name, "robots": count, "sample_tasks": has_tasks} | figures)
    report({"costs": rows}, args.json)


if __name__ == "__main__":
    main()
