"""Child processes that leave signals to their parent, and never outlive it."""

import multiprocessing.context
import os
import signal
import sys
import threading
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


def become_child() -> None:
    """Call first in a child process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)
