"""Graduates a walker, and plays the student's ONNX file on BipedalWalker-v3.

    python benchmarks/graduate.py [--run RUN] [--seeds N] [--ablate] [--json]

This process never imports maskteach: `maskteach graduate` runs in a child, which also counts how often
the student leaves the mask. Other flags are passed on to it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before onnxruntime starts, or it reports to its maker
import onnxruntime

SHIPPED = Path(__file__).resolve().parents[1] / "maskteach" / "lessons" / "trained" / "walker"
FIRST_SEED = 5_000_000  # used neither in training, nor in validation, nor by `graduate`


def play(path: Path, episodes: int) -> dict:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    frame_skip = int(session.get_modelmeta().custom_metadata_map["frame_skip"])
    returns, falls = [], 0
    for seed in range(FIRST_SEED, FIRST_SEED + episodes):
        with gym.make("BipedalWalker-v3") as env:  # a used one does not repeat a seed exactly
            obs, _ = env.reset(seed=seed)
            total, steps, done = 0.0, 0, False
            while not done:
                if steps % frame_skip == 0:
                    [[action]] = session.run(["action"], {"observation": obs[None]})
                obs, reward, terminated, truncated, _ = env.step(action)
                total, steps, done = total + float(reward), steps + 1, terminated or truncated
        returns.append(total)
        falls += bool(reward == -100)
    return {"mean_return": float(np.mean(returns)), "falls": falls, "returns": returns}


def measure(run: Path, flags: list[str], episodes: int) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        out, began = Path(folder, "student.onnx"), time.perf_counter()
        command = [sys.executable, "-m", "maskteach", "graduate", run, "--out", out, "--json", *flags]
        report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        cost = {"seconds": time.perf_counter() - began, "bytes": out.stat().st_size}
        return {key: report[key] for key in ("examples", "outside_mask")} | cost | play(out, episodes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0], allow_abbrev=False)
    parser.add_argument("--run", type=Path, default=SHIPPED, help="default: the shipped walker")
    parser.add_argument("--seeds", type=int, default=1, help="students to make of each kind")
    parser.add_argument("--test-episodes", type=int, default=100, help="episodes on BipedalWalker-v3")
    parser.add_argument("--ablate", action="store_true", help="also without the valid-action loss")
    parser.add_argument("--json", action="store_true")
    arguments, flags = parser.parse_known_args()
    students = [
        {"valid_action_loss": has_loss, "seed": seed}
        | measure(arguments.run, [*flags, *more, "--seed", str(seed)], arguments.test_episodes)
        for has_loss, more in [(True, []), (False, ["--valid-weight", "0"])][: 1 + arguments.ablate]
        for seed in range(arguments.seeds)
    ]
    if loaded := {"maskteach", "walker_env"} & sys.modules.keys():
        sys.exit(f"{', '.join(loaded)} was imported, so these scores prove nothing")
    if arguments.json:
        print(json.dumps({"episodes": arguments.test_episodes, "students": students}))
        return
    print("valid-action loss  seed  mean return  falls  outside the mask  seconds to graduate")
    for each in students:
        print(
            f"{'with' if each['valid_action_loss'] else 'without':17}  {each['seed']:4}  "
            f"{each['mean_return']:11.1f}  {each['falls']:5}  {each['outside_mask']:16.1%}  {each['seconds']:19.0f}"
        )


if __name__ == "__main__":
    main()
