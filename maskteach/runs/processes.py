"""Child processes that leave signals to their parent, and never outlive it."""

import multiprocessing.context
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

CONTEXT: Any = multiprocessing.get_context("spawn")

# A fork starts at once, with torch already loaded. Only on Linux is it safe.
if sys.platform == "linux":

    class _Process(multiprocessing.context.ForkProcess):
        """Ctrl-C is held back until the child ignores it, so one that comes with the fork prints nothing."""

        def start(self) -> None:
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            try:
                super().start()
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, before)

        def run(self) -> None:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
            super().run()

    class _Context(multiprocessing.context.ForkContext):
        Process = _Process

    CONTEXT = _Context()


def send(pipe: Connection, message: Any) -> None:
    """Quicker than `pipe.send`, which builds a pickler for each message."""
    pipe.send_bytes(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))


class Child:
    """A process that runs `serve(pipe, *args)`. If it dies, the error from `death(its exit code)` is raised.

    Only a child that is no daemon may have children of its own.
    """

    def __init__(
        self, serve: Callable[..., None], *args: Any, death: Callable[[int], Exception], daemon: bool = True
    ) -> None:
        self.pipe, theirs = CONTEXT.Pipe()
        self._death = death
        self._process = CONTEXT.Process(target=_live, args=(serve, theirs, *args), daemon=daemon)
        self._process.start()
        theirs.close()

    def send(self, message: Any) -> None:
        try:
            send(self.pipe, message)
        except OSError:
            raise self._lost() from None

    def is_ready(self, seconds: float) -> bool:
        """Whether `receive` has an answer, or a death to report, within that time."""
        try:
            return bool(self.pipe.poll(seconds))
        except OSError:
            return True

    def receive(self) -> Any:
        try:
            return self.pipe.recv()
        except (EOFError, OSError):
            raise self._lost() from None

    def _lost(self) -> Exception:
        self._process.join(1)
        return self._death(self._process.exitcode)

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()


def _live(serve: Callable[..., None], *args: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, BrokenPipeError):
        serve(*args)


def _exit_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)
