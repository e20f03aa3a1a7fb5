"""A run's folder. docs/files.md describes its format."""

import json
import os
import platform
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from maskteach.errors import RunError
from maskteach.files.document import read_text
from maskteach.files.portable import portable
from maskteach.files.writing import plain_yaml, write_atomic, writing
from maskteach.lesson.loading import SHIPPED, lesson_from_text, names_code, saved_text
from maskteach.lesson.schema import Lesson
from maskteach.runs.config import Config, load_config
from maskteach.runs.record import LessonVersion, Record, Start, StepCount, checksum, read_record, reading
from maskteach.runs.snapshot import Metadata, Snapshot, read_snapshot

RUNS = Path("runs")
TRAINED = SHIPPED / "trained" / "walker"
MAX_METRICS = 1024**3
EARLIER = "earlier.jsonl"
_LIBRARIES = ("maskteach", "torch", "stable-baselines3", "sb3-contrib", "gymnasium", "numpy", "transitions")
_SAVED_KEYS = (
    *("format", "env", "env_kwargs", "wrappers", "bins", "lesson", "mirror", "show", "tasks", "sample_tasks"),
    *("stages", "steps", "seed", "envs", "num_workers", "timeout", "threads", "normalize", "policy", "ppo"),
    *("reward", "validation", "checkpoint_seconds", "tensorboard"),
)
"""What the config.yaml of every run has. A default in place of one of these could change the run."""
UNFINISHED = ".unfinished"
"""Marks a start's files until run.json is there. `.lock` cannot: whether it outlasts its lock depends on the system."""
_BEFORE_TRAINING = {UNFINISHED, "lessons", "config.yaml", "checkpoint.npz", "start.npz"}


def refuse_imports(config: Config, file: Path, kind: str) -> None:
    """Call before anything is made from a saved config that the user has not said they trust."""
    if config.imports():
        raise RunError(
            f"{file}: this {kind} would import {', '.join(config.imports())}, which runs that module's code; "
            "if you trust it, pass --allow-import (allow_import=True)"
        )


class Earlier(NamedTuple):
    """The metrics of the runs from which the window has carried a policy over. The last row marks their end."""

    rows: list[dict[str, Any]]

    @property
    def steps(self) -> int:
        return self.rows[-1]["steps"] if self.rows else 0

    def followed_by(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """With the steps of these counted on."""
        return (
            [*self.rows, *(row | {"steps": self.steps + row["steps"]} for row in rows)] if self.rows else rows
        )

    def with_run(self, rows: list[dict[str, Any]], steps: int) -> "Earlier":
        return Earlier(self.followed_by([*rows, {"steps": steps}]))


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.record = Record()
        self._lock = FileLock(self.path / ".lock", thread_local=False)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "RunFolder":
        folder = cls(path)
        file = folder.path / "run.json"
        if not os.path.isdir(path):
            raise RunError(f"{path}: no such run folder; make one with `maskteach train --out {path}`")
        if not os.path.isfile(file):
            raise RunError(
                f"{file}: this file is missing, so {path} is no run folder; name one made by train"
            )
        folder.record = read_record(file)
        return folder

    def config(self, allow_import: bool = False) -> Config:
        file = self.path / "config.yaml"
        if not file.is_file():
            raise RunError(f"{file}: this file is missing; copy the whole run folder")
        config = load_config(file, is_saved=True)
        if missing := [key for key in _SAVED_KEYS if not config.states(key)]:
            raise RunError(
                f"{file}: a run lists every setting, but {missing[0]} is missing; copy this file again"
            )
        if not allow_import:
            refuse_imports(config, file, "run")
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
        """The best model by validation, or the last. Until a trained model is validated, they are the same."""
        if which not in ("best", "last"):
            raise RunError(f"which is {which!r}; choose from best, last")
        best = self.kept() if which == "best" else None
        if best and (best.metadata.steps or any(row["steps"] for row in self.validations())):
            return best
        return self._read("checkpoint.npz")

    def kept(self) -> Snapshot | None:
        """The best model by validation so far, which may be the untrained one."""
        return self._read("best.npz") if (self.path / "best.npz").exists() or self.validations() else None

    def start(self) -> Snapshot | None:
        """The policy that it began with, if that came from another run."""
        return self._read("start.npz") if (self.path / "start.npz").exists() else None

    def validations(self) -> list[dict[str, Any]]:
        return [row for row in self.metrics() if "validation" in row]

    def _read(self, name: str) -> Snapshot:
        file = self.path / name
        snapshot, config = read_snapshot(file), self.config(allow_import=True)  # reading imports nothing
        if snapshot.metadata.stage >= max(len(config.stages), 1):
            message = f"{file.name} has reached stage {snapshot.metadata.stage + 1}; restore the run's config"
            raise config.error(("stages",), message)
        # Checked before a policy is built, which a few lines of config could make gigabytes large.
        saved = sum(array.size for array in snapshot.weights.values())
        for key, layers in (("layers", config.policy.layers), ("critic_layers", config.policy.critic_layers)):
            if sum(before * after for before, after in pairwise(layers or ())) > saved:
                message = (
                    f"the saved model in {file.name} does not fit these layers; restore the run's config"
                )
                raise config.error(("policy", key), message)
        return snapshot

    def lesson(self, number: int) -> Lesson:
        return self._lesson(f"{number:03d}.yaml")

    def stage_lesson(self, stage: int) -> Lesson:
        return self._lesson(f"stage-{stage}.yaml")

    def _lesson(self, name: str) -> Lesson:
        file = self.path / "lessons" / name
        if not file.is_file():
            raise RunError(f"{file}: this file is missing; copy the whole run folder")
        text = read_text(file, RunError)
        if self.record.checksums.get(name, checksum(text)) != checksum(text):
            raise RunError(
                f"{file}: this file is cut off or changed; copy it again (to change a run's lesson, "
                "edit a copy and pass that with --lesson)"
            )
        return lesson_from_text(text, str(file))

    def check_lessons(self, config: Config) -> None:
        """Refuses now a file that a later stage would fail on."""
        for index, stage in enumerate(config.stages):
            if stage.lesson and not names_code(stage.lesson):
                self.stage_lesson(index)

    def metrics(self) -> list[dict[str, Any]]:
        """One row per update, and one per validation. A last line that a crash cut off is left out."""
        return self._rows(self.path / "metrics.jsonl")

    def earlier(self) -> Earlier:
        return Earlier(self._rows(self.path / EARLIER))

    def write_rows(self, name: str, rows: list[dict[str, Any]]) -> None:
        self.write(name, "".join(json.dumps(row) + "\n" for row in rows))

    def _rows(self, file: Path) -> list[dict[str, Any]]:
        if not file.exists():
            return []
        with reading(file, MAX_METRICS, "copy it again, or delete it"), file.open("rb") as lines:
            rows: list[dict[str, Any]] = [json.loads(line) for line in lines if line.endswith(b"\n")]
            for row in rows:
                StepCount(steps=row["steps"], updates=row.get("updates", 0))
                if "validation" in row:
                    scored = {"stage": row.get("stage", 0), "score": row["validation"]["mean_return"] + 0.0}
                    Metadata.model_validate(scored, strict=True)
        return rows

    def check_free(self) -> None:
        """Refuses a folder that holds anything but the remains of a start that never got to train."""
        with writing(self.path):
            if self.path.exists() and not self.path.is_dir():
                raise RunError(f"{self.path}: this is not an empty folder; choose another --out")
            found = set(os.listdir(self.path)) - {".lock"} if self.path.exists() else set()
        if "run.json" in found:
            raise RunError(f"{self.path}: there is a run here already; add --resume, or choose another --out")
        if found & {"metrics.jsonl", "best.npz"}:
            raise RunError(f"{self.path}: a run is here, but its run.json is missing; choose another --out")
        others = [name for name in found - _BEFORE_TRAINING if not name.endswith(".partial")]
        if others or (UNFINISHED not in found and found & _BEFORE_TRAINING):
            raise RunError(f"{self.path}: this is not an empty folder; choose another --out")

    def lock(self) -> None:
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            self._check_no_links()
            try:
                self._lock.acquire(timeout=2)
            except Timeout:
                raise RunError(f"{self.path}: another trainer is using this folder; stop it first") from None

    def _check_no_links(self) -> None:
        """Other files are replaced whole. Through these, a write could reach outside the folder."""
        for name in (".lock", "metrics.jsonl", "lessons", "replay", "history", "tensorboard"):
            path = self.path / name
            if path.is_symlink() or (path.exists() and not (path.is_file() or path.is_dir())):
                raise RunError(f"{path}: training writes to no link or device; replace it with a plain copy")

    def unlock(self) -> None:
        self._lock.release()

    def write(self, name: str, text: str) -> None:
        with writing(self.path):
            (self.path / name).parent.mkdir(exist_ok=True)
            write_atomic(self.path / name, text.encode())

    def remove(self, name: str) -> None:
        with writing(self.path):
            (self.path / name).unlink(missing_ok=True)

    def write_config(self, config: Config) -> None:
        data = config.changed(self._own_lessons(config, Path())).to_data()
        self.write("config.yaml", portable(plain_yaml(data), data))

    def write_record(self) -> None:
        """run.json is written last when a run is made: a folder that has it can be resumed."""
        self.write("run.json", self.record.model_dump_json(indent=1) + "\n")

    def write_lesson(self, name: str, lesson: Lesson) -> None:
        text = saved_text(lesson)
        self.write(f"lessons/{name}", text)
        self.record.checksums[name] = checksum(text)

    def add_lesson(self, lesson: Lesson, step_count: StepCount, cause: Any) -> None:
        number = max((entry.number for entry in self.record.lessons), default=-1) + 1
        self.write_lesson(f"{number:03d}.yaml", lesson)
        self.record.lessons.append(LessonVersion(**step_count.model_dump(), number=number, cause=cause))

    def add_start(self, step_count: StepCount, total: int) -> None:
        versions = {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
        self.record.starts.append(Start(**step_count.model_dump(), total=total, versions=versions))

    def save(self, snapshot: Snapshot, name: str) -> None:
        with writing(self.path):
            snapshot.save(self.path / f"{name}.npz")

    def log(self, row: dict[str, Any]) -> None:
        with writing(self.path), (self.path / "metrics.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps(row) + "\n")

    def rewind(self, step_count: StepCount) -> None:
        """Forgets what followed the checkpoint, except a person's edits, which now take effect there."""
        self.record.lessons = [
            entry if entry.clock <= step_count.clock else entry.model_copy(update=step_count.model_dump())
            for entry in self.record.lessons
            if entry.clock <= step_count.clock or entry.cause == "edit"
        ]
        rows = [row for row in self.metrics() if (row["steps"], row.get("updates", 0)) <= step_count.clock]
        self.write_record()  # before a forgotten lesson's number is used again
        self.write_rows("metrics.jsonl", rows)


def recent_runs(root: Path = RUNS, trained: bool = False) -> list[Path]:
    """Those under `runs/`, the one that was saved last first. `trained` passes over those that never began to train."""
    saved = [path.parent for path in root.glob("*/checkpoint.npz") if path.is_file()]
    saved = [path for path in saved if (path / "run.json").exists()] or saved
    if trained:
        saved = [path for path in saved if (path / "metrics.jsonl").exists() or (path / "best.npz").exists()]
    return sorted(saved, key=lambda path: -(path / "checkpoint.npz").stat().st_mtime)


def newest_run(root: Path = RUNS, trained: bool = False) -> Path | None:
    return next(iter(recent_runs(root, trained)), None)


def fresh_path(root: Path = RUNS) -> Path:
    number = 1 + max(
        (int(path.name[4:]) for path in root.glob("run-*") if path.name[4:].isdecimal()), default=0
    )
    return root / f"run-{number}"
