"""The one kind of child process, which leaves signals to its parent, and the one way to call into it."""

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

from maskteach.parallel.replies import Blame, blame_a_worker, reply_to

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


def _send(pipe: Connection, message: Any) -> None:
    """Quicker than `pipe.send`, which builds a pickler for each message."""
    pipe.send_bytes(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))


class Child:
    """A process that runs `serve(pipe, *args)`. Only one that is no daemon may have children of its own.

    It ends with its parent, unless it `finishes`: then `serve` sees the pipe close, and ends in its own time.
    """

    def __init__(
        self, serve: Callable[..., None], *args: Any, daemon: bool = True, finishes: bool = False
    ) -> None:
        self.pipe, theirs = CONTEXT.Pipe()
        self.process = CONTEXT.Process(
            target=_live, args=(serve, theirs, self.pipe, finishes, args), daemon=daemon
        )
        self.process.start()
        theirs.close()

    def close(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


class Worker(Child):
    """A child that holds the object `make()`. `send` calls a method of it, and `receive` gives the result.

    An InputError there is raised here. Any other failure, and the child's death, becomes an error from `blame`.
    """

    def __init__(self, make: Callable[[], Any], blame: Blame = blame_a_worker, daemon: bool = True) -> None:
        super().__init__(_answer, make, daemon=daemon)
        self._blame = blame

    def send(self, method: str, *args: Any) -> None:
        try:
            _send(self.pipe, (method, args))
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
            reply = self.pipe.recv()
        except (EOFError, OSError):
            raise self._lost() from None
        return reply.unwrap(self._blame)

    def _lost(self) -> Exception:
        self.process.join(1)
        return self._blame(f"died with exit code {self.process.exitcode}", "")


def _answer(pipe: Connection, make: Callable[[], Any]) -> None:
    made = reply_to(make)
    while True:
        method, args = pipe.recv()
        reply = made if made.result is None else reply_to(getattr(made.result, method), *args)
        pickled = reply_to(pickle.dumps, reply, pickle.HIGHEST_PROTOCOL)
        pipe.send_bytes(pickled.result or pickle.dumps(pickled))


def _live(
    serve: Callable[..., None],
    pipe: Connection,
    parents_end: Connection,
    finishes: bool,
    args: tuple[Any, ...],
) -> None:
    parents_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if not finishes:
        threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        serve(pipe, *args)


def _exit_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)
