"""Each part that maskteach writes by hand, against the library's way of doing the same.

    python benchmarks/own_parts.py [--rounds 3]

Training is timed in one process, by its processor time from the first update on, and the sides take turns.
"""

import argparse
import io
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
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
from maskteach.learners.ppo import CompiledPPO
from maskteach.lesson.loading import SHIPPED, shipped_files
from maskteach.policy.policy import TaughtPolicy
from maskteach.runs.adapters.base import Adapter
from maskteach.runs.building import config_lesson
from maskteach.runs.config import load_config
from maskteach.runs.snapshot import Metadata
from maskteach.training.learner import Learner
from maskteach.training.stack import Stop

STEPS = 16_000
Swap = Callable[[], AbstractContextManager[Any]]


def seconds(name: str, swap: Swap) -> float:
    config = load_config(name).changed({"actors": 0})
    with swap():
        learner = Learner(config, config_lesson(config), Metadata())

        def after_update(_: Any) -> None:
            marks.append(time.process_time())
            if learner.steps >= STEPS:
                raise Stop

        marks: list[float] = []
        learner.learn(lambda _: None, after_update)
    return marks[-1] - marks[1]


@contextmanager
def as_in_users_code(has_numpy: bool = True, optimizer: type | None = None) -> Iterator[None]:
    """MaskablePPO's own methods, with its masks of floats."""
    evaluate = TaughtPolicy.evaluate_actions
    with ExitStack() as swaps:
        swaps.enter_context(patch.object(CompiledPPO, "passes", lambda _: None))
        swaps.enter_context(
            patch.object(
                TaughtPolicy,
                "evaluate_actions",
                lambda policy, obs, actions, action_masks: evaluate(
                    policy, obs, actions, action_masks.float()
                ),
            )
        )
        if not has_numpy:
            swaps.enter_context(patch.object(TaughtPolicy, "_fuse", lambda _: None))
        if optimizer:
            swaps.enter_context(patch.object(Adapter, "_optimizer", optimizer))
        yield


def race(part: str, name: str, without: Swap, with_it: Swap, rounds: int) -> dict[str, Any]:
    ratios = [seconds(name, without) / seconds(name, with_it) for _ in range(rounds)]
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
    swaps: list[tuple[str, str, Swap, Swap]] = []
    for name in ("walk", "pup-trot"):
        swaps.append(("compiled passes", name, as_in_users_code, nullcontext))
        swaps.append(("numpy passes", name, partial(as_in_users_code, has_numpy=False), as_in_users_code))
    swaps.append(
        ("FlatAdam", "walker", partial(as_in_users_code, optimizer=torch.optim.AdamW), as_in_users_code)
    )
    yaml = {
        "lessons": len(shipped_files(SHIPPED)),
        "patching": keeps_the_rest(by_patching),
        "ruamel": keeps_the_rest(by_ruamel),
    }
    report({"parts": [race(*each, args.rounds) for each in swaps], "yaml": yaml}, args.json)


if __name__ == "__main__":
    main()
