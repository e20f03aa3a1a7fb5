"""The run's history as the window has it: the best model and the snapshots, and which of them are on show."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from maskteach.errors import InputError
from maskteach.runs import history
from maskteach.runs.config import Config
from maskteach.runs.snapshot import Metadata, Snapshot, read_snapshot
from maskteach.training.restarting import open_snapshot
from maskteach.ui.window.run import Run
from maskteach.ui.window.viewer import Viewer

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Item:
    name: str
    path: Path
    which: str
    steps: int
    score: float | None
    """That of this very policy in validation, if it has had one."""
    rows: Rows
    trusted: Config

    def open(self) -> tuple[Config, Snapshot]:
        folder = open_snapshot(self.path, self.trusted)
        return folder.config(allow_import=True), folder.snapshot(self.which)


class SavedModels:
    def __init__(self, run: Path, config: Config) -> None:
        self._run, self._config = run, config
        self.snapshots: dict[Path, Item] = {}
        self.overlaid: set[Path] = set()
        self.watched: Item | None = None
        self.viewer: Viewer | None = None
        self.rival: Viewer | None = None
        """What plays beside the view, on the same seed."""
        self.rival_name = ""
        self._stamp = 0
        self._metadata: Metadata | None = None
        self.refresh()

    def refresh(self) -> None:
        for entry in history.entries(self._run):
            if entry.path not in self.snapshots:
                with suppress(InputError):  # `maskteach evaluate` on its folder says what is wrong with it
                    folder = open_snapshot(entry.path, self._config)
                    rows, steps = folder.metrics(), folder.snapshot("last").metadata.steps
                    own = [row for row in rows if "validation" in row and row["steps"] == steps]
                    score = own[-1]["validation"]["mean_return"] if own else None
                    earlier = folder.earlier()
                    self.snapshots[entry.path] = Item(
                        entry.name,
                        entry.path,
                        "last",
                        earlier.steps + steps,
                        score,
                        earlier.followed_by(rows),
                        self._config,
                    )

    def items(self, run: Run) -> list[Item]:
        """The best model, if a trained one has been validated; then the snapshots, newest first."""
        found = list(reversed(self.snapshots.values()))
        checks = [row for row in run.rows if "validation" in row]
        if any(row["steps"] for row in checks):
            best = self._best()
            found[:0] = (
                [
                    Item(
                        "the best model",
                        self._run,
                        "best",
                        run.earlier.steps + best.steps,
                        best.score,
                        [],
                        self._config,
                    )
                ]
                if best
                else []
            )
        return found

    def _best(self) -> Metadata | None:
        with suppress(OSError, InputError):
            if (stamp := (self._run / "best.npz").stat().st_mtime_ns) != self._stamp:
                self._stamp, self._metadata = stamp, read_snapshot(self._run / "best.npz").metadata
        return self._metadata

    def toggle_overlay(self, item: Item) -> None:
        self.overlaid ^= {item.path}

    def toggle_watching(self, item: Item) -> None:
        was_watched = self.watched is not None and self.watched.path == item.path
        self.stop_watching()
        if not was_watched:
            self.viewer, self.watched = Viewer(*item.open()), item
            self.restart_rival(self.viewer)

    def toggle_rival(self, name: str, open_it: Callable[[], tuple[Config, Snapshot]], view: Viewer) -> None:
        other = None if name == self.rival_name else Viewer(*open_it())
        if self.rival:
            self.rival.env.close()
        self.rival, self.rival_name = other, name if other else ""
        self.restart_rival(view)

    def restart_rival(self, view: Viewer) -> None:
        if self.rival:
            view.reset()
            self.rival.reset(view.slot.episode.seed)

    def stop_watching(self) -> None:
        if self.viewer:
            self.viewer.env.close()
        self.viewer = self.watched = None
