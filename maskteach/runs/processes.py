"""Child processes that leave signals to their parent, and never outlive it."""

import multiprocessing
import os
import signal
import sys
import threading
from typing import Any

# A fork starts at once, with torch already loaded. Only on Linux is it safe.
CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


def become_child() -> None:
    """Call first in a child process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)
