"""What the benchmarks share: their report, and the tests' helpers, which some run for longer than a test can."""

import argparse
import json
import os
import platform
import sys
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).parents[1] / "tests" / "helpers"))

SOLVED = 300.0
SCORING_SEED = 2_000_000


def training_parser(doc: str | None, actors: int) -> argparse.ArgumentParser:
    """With the flags of a benchmark that trains on some seeds."""
    parser = argparse.ArgumentParser(description=doc, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--actors", type=int, default=actors, help="1 trains on one core")
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    parser.add_argument("--json", action="store_true")
    return parser


def machine() -> str:
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if "model name" in line] if info.exists() else []
    return f"{os.cpu_count()} x {names[0].partition(': ')[2] if names else platform.processor()}"


def report(result: dict[str, Any], as_json: bool) -> None:
    result = result | {"machine": machine()}
    if as_json:
        print(json.dumps(result))
        return
    for name, value in result.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            print(name, *(f"  {json.dumps(row)}" for row in value), sep="\n")
        else:
            print(f"{name}: {value}")
