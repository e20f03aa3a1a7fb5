"""What each part of the walker's lesson and policy brings, through `maskteach compare`.

Flags go on to that command, as in: python benchmarks/ablations.py --steps 100000 --seeds 3 --num-workers 2
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

from maskteach import load_lesson, save_lesson
from maskteach.files.writing import plain_yaml
from maskteach.lesson.loading import lesson_from_data
from maskteach.runs.config import load_config
from maskteach.ui.cli import main

UNTAUGHT = load_config("walker-untaught")


def without(*keys: str) -> dict[str, Any]:
    """The walker's lesson less these keys, at the top and in each phase."""
    data = load_lesson("walker").to_data()
    for block in (data, *data["phases"].values()):
        for key in keys:
            block.pop(key, None)
    return data


def write_variants(folder: Path) -> list[Path]:
    walker, plain = load_config("walker"), load_config("walker-plain")
    # A weaker variant takes the wider search that was tuned for no lesson, or for a rough one.
    searching = {key: UNTAUGHT.to_data()[key] for key in ("envs", "policy", "ppo", "reward")}
    rough = {key: plain.to_data()[key] for key in searching}
    for name, keys in {"phases": ("angles", "reflexes", "widen"), "ranges": ("reflexes",)}.items():
        save_lesson(lesson_from_data(without(*keys)), folder / f"{name}.lesson.yaml")
    variants = {
        "everything": walker,
        "stock-policy": walker.changed(rough | {"policy": {"kind": "stock"}}),
        "no-reflexes": walker.changed({"lesson": "ranges.lesson.yaml"} | rough),
        "phases-only": walker.changed({"lesson": "phases.lesson.yaml"} | searching),
        "no-lesson": UNTAUGHT,
        "walker-plain": plain,
        "walker-classic": load_config("walker-classic"),
    }
    for name, config in variants.items():
        (folder / f"{name}.yaml").write_text(plain_yaml(config.to_data()))
    return [folder / f"{name}.yaml" for name in variants]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        flags = [flag for path in write_variants(Path(scratch)) for flag in ("--config", str(path))]
        main(["compare", *flags, "--steps", "100000", "--seed", "101", "--mark", "300", *sys.argv[1:]])
