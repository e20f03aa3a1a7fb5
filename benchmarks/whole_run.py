"""`maskteach train` from start to finish: its seconds, memory and score, beside another checkout's.

    python benchmarks/whole_run.py pup-trot taxi [--beside CHECKOUT] [--rounds 3] [--envs 1024] [--threads 2]

The sides take turns. Start-up, validation, the play-off and the final scoring all count. It needs Linux.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

from common import report

from maskteach.runs.config import load_config

HERE = Path(__file__).parents[1]
MEMORY = {"megabytes": "Pss:", "anonymous_megabytes": "Pss_Anon:"}


def megabytes(pid: int | str) -> Counter[str]:
    """Of a process and all beneath it: all their pages, and those that are no file's. Shared ones count once."""
    with suppress(OSError, ValueError):  # it may just have ended
        fields = Path(f"/proc/{pid}/smaps_rollup").read_text().split()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        own = Counter({name: int(fields[fields.index(key) + 1]) // 1024 for name, key in MEMORY.items()})
        return sum(map(megabytes, children), own)
    return Counter()


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def train(checkout: Path, config: Path, flags: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-m",
            "maskteach",
            "train",
            "--config",
            str(config),
            "--out",
            "run",
            *flags,
        ]
        began, before, memory = time.perf_counter(), processor_seconds(), Counter[str]()
        with open(Path(folder, "printed"), "w") as printed:
            environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
            process = subprocess.Popen(command, cwd=folder, env=environment, stdout=printed, stderr=printed)
            while process.poll() is None:
                memory |= megabytes(process.pid)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(1)
        lines = Path(folder, "printed").read_text().splitlines()
    if process.returncode:
        sys.exit("\n".join(lines))
    return {
        "seconds": round(time.perf_counter() - began, 1),
        "processor_seconds": round(processor_seconds() - before, 1),
        **memory,
        "untrained_and_trained": next((line.split()[-2:] for line in lines if "mean return" in line), None),
    }


def written(name: str, envs: int | None, changes: dict[str, Any], path: Path) -> Path:
    """A file of the changed config. With other envs, it has as many minibatches in a rollout as before."""
    config = load_config(Path(name).resolve() if Path(name).is_file() else name)
    if envs:
        batch_size = max(config.ppo.batch_size * envs // config.envs, 2)
        changes = changes | {"envs": envs, "ppo": {"batch_size": batch_size}}
    data = config.changed(changes).to_data()
    del data["numbers_only"]  # no shipped config sets it, and an earlier version has no such key
    path.write_text(json.dumps(data))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("configs", nargs="+", help="shipped names, or files")
    parser.add_argument("--beside", type=Path, help="the folder of another version of maskteach")
    parser.add_argument("--rounds", type=int, default=1, help="each has a seed of its own, from 1")
    parser.add_argument("--envs", type=int, help="in place of the config's")
    parser.add_argument(
        "--threads", type=int, help="on this side, one process with so many, in place of actors"
    )
    parser.add_argument("--steps", type=int, help="in place of the config's")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    sides = {"this": HERE} | ({"other": args.beside} if args.beside else {})
    runs, ratios = [], {}
    for name in args.configs:
        with tempfile.TemporaryDirectory() as folder:
            seconds: dict[str, list[float]] = {side: [] for side in sides}
            for seed in range(1, args.rounds + 1):
                flags = ["--seed", str(seed), *(["--steps", str(args.steps)] if args.steps else [])]
                for side, checkout in sides.items():
                    changes = (
                        {"actors": 0, "threads": args.threads} if args.threads and side == "this" else {}
                    )
                    config = written(name, args.envs, changes, Path(folder, "config.yaml"))
                    runs.append({"config": name, "side": side, "seed": seed} | train(checkout, config, flags))
                    seconds[side].append(runs[-1]["seconds"])
        if args.beside:
            ratios[name] = round(median(seconds["this"]) / median(seconds["other"]), 2)
    report({"runs": runs} | ({"share_of_the_other_seconds": ratios} if ratios else {}), args.json)


if __name__ == "__main__":
    main()
