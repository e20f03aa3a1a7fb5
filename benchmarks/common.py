"""What the benchmarks share: their report, and the tests' helpers, which some run for longer than a test can."""

import json
import os
import platform
import sys
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).parents[1] / "tests" / "helpers"))

SOLVED = 300.0
SCORING_SEED = 2_000_000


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
