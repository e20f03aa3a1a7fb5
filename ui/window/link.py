"""What the window and its trainer tell each other, over a pipe on which neither ever waits."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Literal

from maskteach.errors import InputError
from maskteach.lesson.schema import Lesson
from maskteach.runs.config import Config
from maskteach.runs.folder import Earlier
from maskteach.runs.snapshot import Snapshot
from maskteach.teaching import Teaching

Order = Literal["start", "pause", "resume", "stop"]
State = Literal["ready", "training", "stopping", "stopped", "finished", "failed", "gone"]


@dataclass(frozen=True)
class Edit:
    number: int
    lesson: Lesson
    is_renaming: bool = False
    """Whether only its name and its `config` differ."""


@dataclass(frozen=True)
class Keep:
    """Takes a snapshot of the run."""

    name: str


@dataclass(frozen=True)
class Restart:
    """Replaces the run: with a fresh one under `config` and `lesson`, or else with `source`, at its last or best model."""

    number: int
    kept_as: str
    """The name of the snapshot that is taken first, if the run has trained."""
    lesson: Lesson | None
    config: Config | None = None
    source: Path | None = None
    which: str = "last"
    keeps_policy: bool = False
    """Whether the fresh run starts from the present policy."""


@dataclass(frozen=True)
class Kept:
    """The run's history has changed, or for this reason has not."""

    fault: str = ""


@dataclass(frozen=True)
class Opened:
    """The run as the trainer found or made it; after a Restart that failed, with the cause."""

    config: Config
    snapshot: Snapshot
    rows: list[dict[str, Any]]
    edits: list[int]
    earlier: Earlier
    fault: str = ""


@dataclass(frozen=True)
class Progress:
    state: State
    steps: int
    total: int
    reason: str = ""


@dataclass(frozen=True)
class Taken:
    """All envs follow this edit from this step on. `time` is on the clock of `time.monotonic`."""

    number: int
    steps: int
    time: float


@dataclass(frozen=True)
class Overruled:
    """After that edit, training goes by another lesson: it refused the edit, or widened, or changed stage."""

    number: int
    lesson: Teaching
    refusal: InputError | None = None


class Link:
    """One end of the pipe. The last item in `inbox` is None, once the other end has closed or died."""

    def __init__(self, pipe: Connection, on_close: Callable[[], None] = lambda: None) -> None:
        self.inbox: SimpleQueue[Any] = SimpleQueue()
        self._outbox: SimpleQueue[Any] = SimpleQueue()
        self._pipe, self._on_close = pipe, on_close
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, message: object) -> None:
        self._outbox.put(message)

    def offer(self, message: object) -> None:
        """Sends news that later news replaces, unless the other end has fallen behind."""
        if self._outbox.qsize() < 8:
            self.send(message)

    def close(self) -> None:
        self.send(None)
        self._writer.join(2)

    def _write(self) -> None:
        with suppress(OSError):
            while (message := self._outbox.get()) is not None:
                self._pipe.send(message)
            self._pipe.send(None)

    def _read(self) -> None:
        with suppress(EOFError, OSError):
            while (message := self._pipe.recv()) is not None:
                self.inbox.put(message)
        self.inbox.put(None)
        self._on_close()
