"""The memory of the default run, over all its processes, and the longest time between checkpoints.

    python benchmarks/memory.py --steps 2000000 --json

Memory is anonymous PSS, swap included: a page that the processes share counts once, and mapped libraries,
whose share moves as other programs come and go, do not count. Linux only.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from statistics import median

import psutil


def megabytes(root: psutil.Process) -> float:
    texts = [
        Path(f"/proc/{each.pid}/smaps_rollup").read_text() for each in [root, *root.children(recursive=True)]
    ]
    return sum(map(int, re.findall(r"(?:Pss_Anon|SwapPss): +(\d+)", "".join(texts)))) * 1024 / 1e6


def measure(steps: int, run: Path) -> dict[str, object]:
    command = [
        sys.executable,
        "-m",
        "maskteach",
        "train",
        "--config",
        "walker",
        "--steps",
        str(steps),
        "--out",
        str(run),
    ]
    samples, saves = [], set()
    with run.with_suffix(".log").open("w") as log, psutil.Popen(command, stdout=log, stderr=log) as trainer:
        while trainer.poll() is None:
            with suppress(psutil.Error, OSError):
                saves.add((run / "checkpoint.npz").stat().st_mtime)
                samples.append(megabytes(trainer))
            time.sleep(0.5)
    if trainer.returncode:
        sys.stderr.write(run.with_suffix(".log").read_text())
        raise subprocess.CalledProcessError(trainer.returncode, command)
    count = min(10, len(samples))
    parts = [samples[len(samples) * n // count : len(samples) * (n + 1) // count] for n in range(count)]
    medians = [round(median(part), 1) for part in parts]
    return {
        "steps": steps,
        "peak_mb": round(max(samples), 1),
        "median_mb_by_tenth_of_the_time": medians,
        "growth_mb_from_second_tenth_to_last": round(medians[-1] - medians[min(1, count - 1)], 1),
        "longest_checkpoint_gap_s": round(max((b - a for a, b in pairwise(sorted(saves))), default=0), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2_000_000)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        result = measure(options.steps, Path(folder) / "run")
    print(json.dumps(result) if options.json else "\n".join(f"{k:36} {v}" for k, v in result.items()))


if __name__ == "__main__":
    main()
