"""Each part that maskteach writes by hand, against the library's way of doing the same.

    python benchmarks/own_parts.py [--rounds 3]

Training is timed in one process, by its processor time, and the sides take turns.
"""

import argparse
import io
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from statistics import median
from typing import Any
from unittest.mock import patch

import torch
from common import report
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from maskteach.files.document import parse
from maskteach.files.editing import edited_yaml
from maskteach.lesson.loading import SHIPPED, shipped_files
from maskteach.policy.policy import TaughtPolicy
from maskteach.runs.adapters.base import Adapter
from maskteach.runs.building import config_lesson
from maskteach.runs.config import load_config
from maskteach.runs.snapshot import Metadata
from maskteach.training.learner import Stop, TrainingStack

STEPS = 16_000
Swap = Callable[[], AbstractContextManager[Any]]


def seconds(name: str, swap: Swap) -> float:
    config = load_config(name).changed({"actors": 0})
    with swap():
        learner = TrainingStack(config, config_lesson(config), Metadata())

        def after_update(_: Any) -> None:
            if learner.steps >= STEPS:
                raise Stop

        began = time.process_time()
        learner.learn(lambda _: None, after_update)
    return time.process_time() - began


def evaluate_by_torch(policy: TaughtPolicy, obs: Any, actions: Any, action_masks: Any) -> Any:
    return policy._evaluate(obs, actions, action_masks)


def race(part: str, name: str, swap: Swap, rounds: int) -> dict[str, Any]:
    ratios = [seconds(name, swap) / seconds(name, nullcontext) for _ in range(rounds)]
    return {"part": part, "config": name, "library_takes": round(median(ratios), 2)}


def by_ruamel(text: str) -> str:
    yaml, stream = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    data = yaml.load(text)
    data["name"] = "renamed"
    yaml.dump(data, stream)
    return stream.getvalue()


def by_patching(text: str) -> str:
    data = parse(text, "", ValueError)[0]
    return edited_yaml(text, data, data | {"name": "renamed"})


def keeps_the_rest(edit: Callable[[str], str]) -> int:
    """Of the shipped lessons, in how many a new name changes no other line."""
    count = 0
    for path in shipped_files(SHIPPED).values():
        try:
            count += len(set((text := path.read_text()).splitlines()) - set(edit(text).splitlines())) <= 1
        except YAMLError:
            continue
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    by_torch = {
        "numpy, both passes": ("_fuse", lambda _: None),
        "numpy, backward": ("evaluate_actions", evaluate_by_torch),
    }
    swaps: list[tuple[str, str, Swap]] = [
        (part, name, partial(patch.object, TaughtPolicy, *swap))
        for part, swap in by_torch.items()
        for name in ("walk", "walker")
    ]
    swaps.append(("FlatAdam", "walker", lambda: patch.object(Adapter, "_optimizer", torch.optim.AdamW)))
    yaml = {
        "lessons": len(shipped_files(SHIPPED)),
        "patching": keeps_the_rest(by_patching),
        "ruamel": keeps_the_rest(by_ruamel),
    }
    report({"parts": [race(*each, args.rounds) for each in swaps], "yaml": yaml}, args.json)


if __name__ == "__main__":
    main()
