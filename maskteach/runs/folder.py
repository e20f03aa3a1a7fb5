"""A run's folder. docs/files.md describes its format."""

import json
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, NonNegativeInt, ValidationError

from maskteach.errors import RunError
from maskteach.lesson.files import SHIPPED, lesson_text, load_lesson
from maskteach.lesson.schema import Lesson
from maskteach.lesson.writing import plain_yaml, write_atomic
from maskteach.runs.config import Config, load_config, names_code
from maskteach.runs.snapshot import Snapshot, read_snapshot

FORMAT = 1
RUNS = Path("runs")
TRAINED = SHIPPED / "trained" / "walker"
_LIBRARIES = ("maskteach", "torch", "stable-baselines3", "sb3-contrib", "gymnasium", "numpy", "transitions")


class Moment(BaseModel):
    """A point between two steps. At a rollout's end, `updates` tells before the update from after it."""

    steps: NonNegativeInt
    updates: NonNegativeInt

    @property
    def clock(self) -> tuple[int, int]:
        return self.steps, self.updates


class LessonVersion(Moment):
    number: NonNegativeInt
    cause: Literal["start", "edit", "widen", "stage"]


class Start(Moment):
    """Training began or resumed here, aiming at `total` steps."""

    total: NonNegativeInt
    versions: dict[str, str] = {}


class Record(BaseModel):
    format: int = FORMAT
    starts: list[Start] = []
    lessons: list[LessonVersion] = []


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.record = Record()
        self._lock = FileLock(self.path / ".lock")

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "RunFolder":
        folder = cls(path)
        file = folder.path / "run.json"
        if not folder.path.is_dir():
            raise RunError(f"{path}: no such run folder; make one with `maskteach train --out {path}`")
        if not file.is_file():
            raise RunError(
                f"{file}: this file is missing, so {path} is no run folder; name one made by train"
            )
        try:
            data = json.loads(file.read_bytes())
            if isinstance(data, dict) and isinstance(newer := data.get("format"), int) and newer > FORMAT:
                raise RunError(
                    f"{file}: format {newer} is newer than this maskteach reads ({FORMAT}); upgrade it"
                )
            folder.record = Record.model_validate(data)
        except RunError:
            raise
        except (ValueError, OSError, RecursionError) as cause:
            detail = cause.errors()[0]["msg"] if isinstance(cause, ValidationError) else cause
            raise RunError(f"{file}: this file is cut off or damaged ({detail}); copy it again") from None
        return folder

    def config(self, allow_import: bool = False) -> Config:
        file = self.path / "config.yaml"
        if not file.is_file():
            raise RunError(f"{file}: this file is missing; copy the whole run folder")
        config = load_config(file)
        if ("tensorboard",) not in config._source.lines:  # the last key that format 1 writes
            raise RunError(f"{file}: this file is cut off: its last settings are missing; copy it again")
        if config.imports() and not allow_import:
            raise RunError(
                f"{file}: this run would import {', '.join(config.imports())}, which runs that module's code; "
                "if you trust it, pass --allow-import (allow_import=True)"
            )
        return config.changed(self._own_lessons(config, self.path))

    def _own_lessons(self, config: Config, root: Path) -> dict[str, Any]:
        """A run reads lessons only from files of fixed names in its own folder."""

        def own(name: str | None, file: str) -> str | None:
            return name if name is None or names_code(name) else (root / "lessons" / file).as_posix()

        stages = [
            s.model_dump() | {"lesson": own(s.lesson, f"stage-{i}.yaml")} for i, s in enumerate(config.stages)
        ]
        return {"lesson": own(config.lesson, "000.yaml"), "stages": stages}

    def snapshot(self, which: str = "best") -> Snapshot:
        """The best model by validation, or the last. Before the first validation, they are the same."""
        if which not in ("best", "last"):
            raise RunError(f"which is {which!r}; choose from best, last")
        was_validated = (self.path / "best.npz").exists() or any(
            "validation" in row for row in self.metrics()
        )
        return read_snapshot(
            self.path / ("best.npz" if which == "best" and was_validated else "checkpoint.npz")
        )

    def lesson(self, number: int) -> Lesson:
        file = self.path / "lessons" / f"{number:03d}.yaml"
        if not file.is_file():
            raise RunError(f"{file}: this file is missing; copy the whole run folder")
        return load_lesson(file)

    def metrics(self) -> list[dict[str, Any]]:
        """One row per update, and one per validation. A last line that a crash cut off is left out."""
        file = self.path / "metrics.jsonl"
        lines = file.read_bytes().split(b"\n")[:-1] if file.is_file() else []
        try:
            return [{"steps": 0} | json.loads(line) for line in lines]
        except (ValueError, TypeError) as cause:
            raise RunError(f"{file}: this file is damaged ({cause}); copy it again, or delete it") from None

    def check_free(self) -> None:
        """Refuses a folder that holds anything but the remains of a start that never got to train."""
        if (self.path / "run.json").exists():
            raise RunError(f"{self.path}: there is a run here already; add --resume, or choose another --out")
        if self.path.exists() and not (self.path / ".lock").exists():
            if not self.path.is_dir() or any(self.path.iterdir()):
                raise RunError(f"{self.path}: this is not an empty folder; choose another --out")
        elif (self.path / "metrics.jsonl").exists() or (self.path / "best.npz").exists():
            raise RunError(f"{self.path}: a run is here, but its run.json is missing; choose another --out")

    def lock(self) -> None:
        with self._writing():
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire(timeout=2)
            except Timeout:
                raise RunError(f"{self.path}: another trainer is using this folder; stop it first") from None

    def unlock(self) -> None:
        self._lock.release()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as cause:
            raise RunError(f"{self.path}: cannot write here: {cause.strerror or cause}") from None

    def write(self, name: str, text: str) -> None:
        with self._writing():
            (self.path / name).parent.mkdir(exist_ok=True)
            write_atomic(self.path / name, text.encode())

    def write_config(self, config: Config) -> None:
        self.write("config.yaml", plain_yaml(config.changed(self._own_lessons(config, Path())).to_data()))

    def write_record(self) -> None:
        """run.json is written last when a run is made: a folder that has it can be resumed."""
        self.write("run.json", self.record.model_dump_json(indent=1) + "\n")

    def add_lesson(self, lesson: Lesson, moment: Moment, cause: Any) -> None:
        number = max((entry.number for entry in self.record.lessons), default=-1) + 1
        self.write(f"lessons/{number:03d}.yaml", lesson_text(lesson))
        self.record.lessons.append(LessonVersion(**moment.model_dump(), number=number, cause=cause))

    def add_start(self, moment: Moment, total: int) -> None:
        versions = {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
        self.record.starts.append(Start(**moment.model_dump(), total=total, versions=versions))

    def save(self, snapshot: Snapshot, name: str) -> None:
        with self._writing():
            snapshot.save(self.path / f"{name}.npz")

    def log(self, row: dict[str, Any]) -> None:
        with self._writing(), (self.path / "metrics.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps(row) + "\n")

    def rewind(self, moment: Moment) -> None:
        """Forgets what followed the checkpoint, except a person's edits, which now take effect there."""
        self.record.lessons = [
            entry if entry.clock <= moment.clock else entry.model_copy(update=moment.model_dump())
            for entry in self.record.lessons
            if entry.clock <= moment.clock or entry.cause == "edit"
        ]
        rows = [row for row in self.metrics() if row["steps"] <= moment.steps]
        self.write("metrics.jsonl", "".join(json.dumps(row) + "\n" for row in rows))


def newest_run(root: Path = RUNS) -> Path | None:
    """The run under `runs/` that was saved last."""
    saved = [path.parent for path in root.glob("*/checkpoint.npz")]
    return max(saved, key=lambda path: (path / "checkpoint.npz").stat().st_mtime, default=None)


def fresh_path(root: Path = RUNS) -> Path:
    number = 1 + max(
        (int(path.name[4:]) for path in root.glob("run-*") if path.name[4:].isdecimal()), default=0
    )
    return root / f"run-{number}"
