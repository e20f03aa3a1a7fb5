"""Named snapshots of a run. Each is a whole run folder, under `history/` in the run that it was taken of."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from maskteach.files.writing import write_atomic, writing

FOLDER = "history"
NAME = "name.txt"
_PARTS = (
    "config.yaml",
    "checkpoint.npz",
    "best.npz",
    "start.npz",
    "metrics.jsonl",
    "fitted.yaml",
    "lessons",
    "replay",
    "run.json",
)
"""run.json comes last, as when a run is made."""


@dataclass(frozen=True)
class Entry:
    path: Path
    name: str


def entries(run: Path) -> list[Entry]:
    """Oldest first."""
    named = [
        file for file in (run / FOLDER).glob(f"*/{NAME}") if file.parent.name.isdecimal() and file.is_file()
    ]
    return [
        Entry(file.parent, " ".join(file.read_text("utf-8", "replace").split())[:100])
        for file in sorted(named, key=lambda file: int(file.parent.name))
    ]


def keep(run: Path, name: str) -> Entry:
    """Copies the run as it is saved now."""
    with writing(run):
        taken = [int(each.name) for each in (run / FOLDER).glob("*") if each.name.isdecimal()]
        (path := run / FOLDER / str(max(taken, default=0) + 1)).mkdir(parents=True)
        copy_run(run, path)
        write_atomic(path / NAME, name.encode(errors="replace"))
    return Entry(path, name)


def copy_run(source: Path, target: Path) -> None:
    """Makes `target` the run that `source` is. Its history stays."""
    with writing(target):
        for name in _PARTS:
            own, other = target / name, source / name
            if own.is_dir():
                shutil.rmtree(own)
            if other.is_dir():
                shutil.copytree(
                    other,
                    own,
                    ignore=lambda folder, names: [
                        each for each in names if os.path.islink(Path(folder, each))
                    ],
                )
            elif other.is_file():
                write_atomic(own, other.read_bytes())
            else:
                own.unlink(missing_ok=True)
