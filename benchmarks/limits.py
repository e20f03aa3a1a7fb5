"""How soon a lesson past a limit is refused, and what lessons below the limits cost.

    python benchmarks/limits.py --json

Times are CPU seconds. Memory is the peak of Python's allocations, measured in a second pass.
"""

import argparse
import copy
import json
import tempfile
import time
import tracemalloc
from pathlib import Path
from typing import Any

import common  # noqa: F401 (puts the helpers of the tests on the path)
import numpy as np
from gymnasium import spaces
from oversized import entries, past_the_limits

from maskteach import LessonError, Teacher, load_lesson
from maskteach.files.writing import plain_yaml
from maskteach.lesson.expressions import parse_expression

START = "actions: [a]\n"
WALKER_ACTIONS = spaces.MultiDiscrete([3, 21, 21, 21, 21])


def walker_times(factor: int) -> str:
    """The walker's lesson with so many times its phases, signals and params."""
    data = load_lesson("walker").to_data()
    phases, signals, params = (copy.deepcopy(data[part]) for part in ("phases", "signals", "params"))
    for number in range(1, factor):
        data["signals"] |= {f"{name}_{number}": value for name, value in signals.items()}
        data["params"] |= {f"{name}_{number}": value for name, value in params.items()}
        for choice, (name, phase) in enumerate(phases.items()):
            exits = {f"{target}_{number}": step for target, step in phase["next"].items()}
            data["phases"][f"{name}_{number}"] = phase | {"choice": choice, "next": exits}
    return plain_yaml(data)


def below_the_limits() -> dict[str, str]:
    """The walker's lesson scaled up, and the costliest lessons that we could write."""
    head = "actions: [gait, a, b, c, d]\nroles: {up: left, down: right}\n"
    phases = "phases:\n" + entries("  p#:\n", 200)
    exits = "  p#: {next: {" + entries("p#: {must: steps}, ", 40) + "}}\n"
    return {
        "walker": walker_times(1),
        "walker x 10": walker_times(10),
        "walker x 60": walker_times(60),
        "most signals": head + "signals:\n" + entries("  s#: steps\n", 15_000),
        "most transitions": head + "phases:\n" + entries(exits, 200),
        "most rules times phases": head
        + phases
        + "reflexes: {a: steps}\nrules:\n"
        + "- {when: steps}\n" * 300,
    }


def use(path: Path) -> dict[str, float]:
    parse_expression.cache_clear()
    began = time.process_time()
    lesson = load_lesson(path)
    loaded = time.process_time()
    teacher = Teacher(lesson, WALKER_ACTIONS)
    obs, info = np.zeros(24), {"left_contact": False, "right_contact": False, "hip_height": 2.0}
    teacher.reset(obs, info)
    bound = time.process_time()
    for _ in range(100):
        teacher.step([0] * 5, obs, info)
    step = (time.process_time() - bound) / 100
    return {
        "load_s": round(loaded - began, 4),
        "bind_s": round(bound - loaded, 4),
        "step_us": round(step * 1e6),
    }


def measure(path: Path, memory: bool) -> dict[str, Any]:
    path.write_text(walker_times(1))
    use(path)  # builds pydantic's validators
    result: dict[str, Any] = {"refusal_s": {}, "cost": {}}
    for name, (text, message) in past_the_limits().items():
        path.write_text(text)
        began = time.process_time()
        try:
            load_lesson(path)
        except LessonError as error:
            if message not in str(error):
                raise
            result["refusal_s"][name] = round(time.process_time() - began, 4)
        else:
            raise SystemExit(f"{name}: not refused")
    for name, text in below_the_limits().items():
        path.write_text(text)
        result["cost"][name] = {"bytes": len(text)} | use(path)
        if memory or name.startswith("walker"):
            tracemalloc.start()
            use(path)
            result["cost"][name]["peak_mb"] = round(tracemalloc.get_traced_memory()[1] / 1e6, 2)
            tracemalloc.stop()
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all-memory", action="store_true", help="also for the costliest lessons (slow)")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        result = measure(Path(folder) / "lesson.yaml", options.all_memory)
    print(json.dumps(result) if options.json else plain_yaml(result))


if __name__ == "__main__":
    main()
