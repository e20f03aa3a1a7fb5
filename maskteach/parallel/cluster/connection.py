"""Joining the cluster at the address that the user gave. Nothing here starts one, or looks for one."""

import logging
import os
import re
import signal
import socket
import threading
from importlib.util import find_spec
from typing import Any

from maskteach.errors import InputError, RunError

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # or any call without a connection would start a cluster
    # Despite its name, this holds on Linux too: Ray stops asking for its route to a public address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
"""Ray reads these when it is imported."""
ANSWER_TIMEOUT = 5.0
_joined: list[str] = []


def split_address(address: str) -> tuple[str, int]:
    """Refuses all else that `ray.init` takes: `local` would start a cluster, and `auto` search for one."""
    parts = re.fullmatch(r"(?:\[([0-9a-fA-F:]+)\]|([A-Za-z0-9][\w.-]*)):([0-9]{4,5})", address)
    if parts is None or not 1024 <= int(parts[3]) <= 65535:
        raise InputError(
            f"--ray: {address!r} is not the address of a running cluster's head; write HOST:PORT, as in "
            "127.0.0.1:6379. maskteach neither starts a cluster nor searches for one: see docs/ray.md"
        )
    return parts[1] or parts[2], int(parts[3])


def join(address: str) -> Any:
    """The `ray` module, connected to that cluster. The connection lasts until the process ends."""
    place = split_address(address)
    if _joined and _joined != [address]:
        raise RunError(f"--ray: this process has joined {_joined[0]}, so it cannot join {address}")
    if find_spec("ray") is None:
        raise InputError('--ray needs Ray; in the checkout, run: pip install -e ".[ray]"')
    if not _joined:
        try:  # Ray itself would retry for minutes
            socket.create_connection(place, ANSWER_TIMEOUT).close()
        except (OSError, UnicodeError) as cause:
            raise RunError(
                f"--ray: nothing answers at {address} ({cause}); start the cluster first"
            ) from None
        os.environ.update(QUIET)
    import ray

    if not (_joined and ray.is_initialized()):
        handler = signal.getsignal(signal.SIGTERM)
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except Exception as cause:
            raise RunError(
                f"--ray: cannot join {address}: {cause}\n"
                "Run this command on one of the cluster's nodes, with the same Python and Ray."
            ) from None
        finally:
            if threading.current_thread() is threading.main_thread() and handler is not None:
                signal.signal(signal.SIGTERM, handler)  # Ray's own would leave without a checkpoint
        _joined[:] = [address]
    return ray


def count_cpus(ray: Any) -> int:
    if (cpus := int(ray.cluster_resources().get("CPU", 0))) < 1:
        raise RunError("--ray: this cluster has no CPUs; add a node that has some")
    return cpus


def failure(what: str, cause: Exception) -> RunError:
    last_lines = "\n".join(str(cause).strip().splitlines()[-6:])
    return RunError(
        f"{what}:\n{last_lines}\nEach node needs maskteach, and any module that the config names, installed."
    )
