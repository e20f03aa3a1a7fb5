"""Named snapshots of a run. Each is a whole run folder, under `history/` in the run that it was taken of."""

import os
import shutil
import tempfile
from contextlib import ExitStack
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
    "earlier.jsonl",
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
    """Copies the run as it is saved now. A failure leaves no part of the copy."""
    with writing(run), tempfile.TemporaryDirectory(dir=run, prefix=".") as scratch:
        copy = Path(scratch, "copy")
        copy.mkdir()
        copy_run(run, copy)
        write_atomic(copy / NAME, name.encode(errors="replace"))
        (run / FOLDER).mkdir(exist_ok=True)
        taken = [int(each.name) for each in (run / FOLDER).glob("*") if each.name.isdecimal()]
        return Entry(copy.rename(run / FOLDER / str(max(taken, default=0) + 1)), name)


def copy_run(source: Path, target: Path) -> None:
    """Into an empty folder, and without its history."""
    with writing(target):
        for name in _PARTS:
            part = source / name
            if part.is_dir():
                shutil.copytree(part, target / name, ignore=_links)
            elif part.is_file():
                write_atomic(target / name, part.read_bytes())


def _links(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if os.path.islink(Path(folder, name))]


def swap_runs(new: Path, run: Path) -> None:
    """Makes `run` the run that `new` is, and leaves what it was inside `new`. Its history stays.

    It only renames, so it needs no room on the disk. After a failure, `run` is as it was.
    """
    with writing(run), ExitStack() as undo:
        old = new / ".replaced"
        old.mkdir()
        for name in _PARTS:
            for source, target in ((run / name, old / name), (new / name, run / name)):
                if os.path.lexists(source):
                    source.rename(target)
                    undo.callback(target.rename, source)
        undo.pop_all()
