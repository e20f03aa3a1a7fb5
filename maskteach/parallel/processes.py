"""The one kind of child process, which leaves signals to its parent, and the one way to call into it."""

import atexit
import gc
import math
import multiprocessing.context
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from operator import methodcaller
from typing import Any

from maskteach.errors import InputError
from maskteach.parallel import spawning
from maskteach.parallel.replies import Blame, blame_a_worker, reply_to

PULSE = 0.5  # seconds between looks at whether a process still lives
CLOSING_TIMEOUT = 5.0  # seconds for a worker to close its envs
_SPAWN = multiprocessing.get_context("spawn")
CONTEXT: Any = _SPAWN

# A fork starts at once, with torch already loaded. Only on Linux is it safe.
if sys.platform == "linux":

    class _Process(multiprocessing.context.ForkProcess):
        """Ctrl-C is held back until the child ignores it, so one that comes with the fork prints nothing."""

        def start(self) -> None:
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            try:
                with (
                    warnings.catch_warnings()
                ):  # idle pools of threads, which a child does not use, set it off
                    warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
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


def give_way() -> None:
    """Lowers this process's priority, where the system has that. It loses nothing while a core is free."""
    if hasattr(os, "nice"):
        os.nice(5)


def handle_here(number: int, handler: Callable[[int], None]) -> Any:
    """Handles a signal in this process alone, and gives the handler before.

    A simulator that an env starts must still end when it is told to. It would inherit SIG_IGN, and if forked, a handler.
    """
    pid = os.getpid()

    def handle(number: int, _: object) -> None:
        if os.getpid() == pid:
            return handler(number)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    return signal.signal(number, handle)


class Child:
    """A process that runs `serve(pipe, *args)`. Whatever it starts, such as a simulator, ends with it.

    It ends with its parent, unless it `finishes`: then `serve` sees the pipe close, and ends in its own time.
    """

    def __init__(self, serve: Callable[..., None], *args: Any, finishes: bool = False) -> None:
        self.pipe, theirs = CONTEXT.Pipe()
        spawns = CONTEXT.get_start_method() == "spawn" or spawning.must_spawn()
        specs = spawning.registered_envs() if spawns else {}
        self.process: Any = (_SPAWN if spawns else CONTEXT).Process(
            target=_live, args=(serve, theirs, self.pipe, finishes, specs, args), daemon=False
        )
        self.process.start()
        theirs.close()
        if not finishes:
            atexit.register(self.close)  # or Python would wait for it forever

    def close(self) -> None:
        atexit.unregister(self.close)
        if not self.pipe.closed:
            _kill_group(self.process.pid)
            self.process.kill()
            self.process.join()
            self.pipe.close()


class Worker(Child):
    """A child that holds the object `make()`. `send` calls a method of it, and `receive` gives the result.

    An InputError there is raised here. Any other failure, and the child's death, becomes an error from `blame`.
    """

    def __init__(self, make: Callable[[], Any], blame: Blame = blame_a_worker) -> None:
        super().__init__(_answer, make)
        self._blame, self._is_busy, self._is_answering = blame, False, False

    def send(self, method: str, *args: Any) -> None:
        self._is_busy = True
        try:
            _send(self.pipe, (method, args))
        except OSError:
            raise self._lost() from None

    def is_ready(self, seconds: float) -> bool:
        """Whether `receive` has an answer, or a death to report, within that time."""
        deadline = time.monotonic() + seconds
        try:
            # A simulator that it forked holds the pipe open, so its death need not show there.
            while not self.pipe.poll(max(min(deadline - time.monotonic(), PULSE), 0)):
                if not self.process.is_alive() and not self.pipe.poll():
                    return True
                if time.monotonic() >= deadline:
                    return False
        except OSError:
            return True
        self._is_answering = True
        return True

    def receive(self) -> Any:
        try:
            if not self._is_answering:
                self.is_ready(math.inf)
            if not self._is_answering:
                raise EOFError
            reply = self.pipe.recv()
        except (EOFError, OSError):
            raise self._lost() from None
        self._is_busy = self._is_answering = False
        return reply.unwrap(self._blame)

    def _lost(self) -> Exception:
        self.process.join(1)
        return self._blame(f"died with exit code {self.process.exitcode}", "")

    def close(self) -> None:
        """An idle worker first gets to close its object, and with it any envs."""
        if not (self._is_busy or self.pipe.closed):
            with suppress(InputError):
                self.send("close")
                self.is_ready(CLOSING_TIMEOUT)
        super().close()


def _answer(pipe: Connection, make: Callable[[], Any]) -> None:
    made = reply_to(make)
    while True:
        method, args = pipe.recv()
        reply = made if made.result is None else reply_to(methodcaller(method, *args), made.result)
        pickled = reply_to(pickle.dumps, reply, pickle.HIGHEST_PROTOCOL)
        pipe.send_bytes(pickled.result or pickle.dumps(pickled))


def _live(
    serve: Callable[..., None],
    pipe: Connection,
    parents_end: Connection,
    finishes: bool,
    specs: dict[str, bytes],
    args: tuple[Any, ...],
) -> None:
    gc.freeze()  # freeing the parent's garbage here, such as an onnxruntime session, would wait for its threads forever
    parents_end.close()
    spawning.inherited.update(specs)
    if sys.platform != "win32":
        os.setpgid(0, 0)
    for number in (signal.SIGINT, signal.SIGTERM):
        handle_here(number, lambda _: None)
    if not finishes:
        threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        serve(pipe, *args)
    if not finishes:
        _kill_group(os.getpid())


def _kill_group(leader: int) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    while parent.is_alive() and (sys.platform == "win32" or os.getppid() == parent.pid):
        parent.join(PULSE)
    _kill_group(os.getpid())
    os._exit(1)
