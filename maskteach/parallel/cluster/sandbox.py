"""Runs a command beside a two-node Ray cluster that cannot reach, or be reached from, any network.

    python -m maskteach.parallel.cluster.sandbox maskteach train --ray 127.0.0.1:6379

Both live in a new network namespace that has only loopback, so this needs Linux and `unshare`.
"""

import argparse
import os
import shutil
import signal
import site
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from maskteach.errors import InputError, RunError
from maskteach.parallel.cluster.connection import QUIET, split_address

ADDRESS = "127.0.0.1:6379"
MODULE = "maskteach.parallel.cluster.sandbox"
_SET_FLAGS = 0x8914  # SIOCSIFFLAGS
_UP = 1  # IFF_UP


def isolator() -> list[str]:
    """The words that put a command in a new network namespace. Raises RunError if none can be made."""
    if sys.platform != "linux" or (unshare := shutil.which("unshare")) is None:
        raise RunError("a network namespace needs Linux and its `unshare` command")
    for words in ([unshare, "--net", "--map-root-user"], [unshare, "--net"]):
        tried = subprocess.run([*words, "true"], capture_output=True, text=True)
        if tried.returncode == 0:
            return words
    raise RunError(f"no network namespace can be made here ({tried.stderr.strip()})")


def check_isolated() -> None:
    if others := [name for _, name in socket.if_nameindex() if name != "lo"]:
        raise RunError(
            f"Ray is started only where loopback is the only network, but here is also {others[0]}"
        )


def quiet_settings(home: Path) -> dict[str, str]:
    """The environment in which a Ray head asks no cloud for its metadata, and reports to nobody."""
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")  # without this file, it asks
    return QUIET | {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_TMPDIR": str(home),
        "GRPC_VERBOSITY": "ERROR",
        # With usage statistics off, a head still reports that they are off, unless this is no URL.
        "RAY_USAGE_STATS_REPORT_URL": "nowhere",
    }


@contextmanager
def _cluster(cpus: int) -> Iterator[None]:
    check_isolated()
    if "ray" in sys.modules:
        raise RunError("Ray was imported before its probes were switched off")
    import fcntl

    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    # The folder's path must be short, because Ray puts Unix sockets in it.
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as home:
        os.environ.update(quiet_settings(Path(home)))
        from ray import cluster_utils

        host, port = split_address(ADDRESS)
        # Stating that there are no TPUs skips one more question to a metadata address.
        node = {
            "node_ip_address": host,
            "num_cpus": cpus,
            "resources": {"TPU": 0},
            "include_log_monitor": False,
        }
        cluster: Any = cluster_utils.Cluster()
        try:
            cluster.add_node(**node, gcs_server_port=port, include_dashboard=False, no_monitor=True)
            cluster.add_node(**node)
            yield
        finally:
            cluster.shutdown()


def _run(command: Sequence[str], cpus: int) -> int:
    with _cluster(cpus):
        child = subprocess.Popen(command)
        signal.signal(signal.SIGINT, lambda *_: None)  # the terminal tells the command itself
        signal.signal(signal.SIGTERM, lambda *_: child.terminate())
        status = child.wait()
    return status if status >= 0 else 128 - status


def main() -> None:
    parser = argparse.ArgumentParser(f"python -m {MODULE}", description=f"The cluster is at {ADDRESS}.")
    parser.add_argument("--cpus", type=int, default=1, help="CPUs that each of the two nodes offers")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    try:
        if not given.command or shutil.which(given.command[0]) is None:
            raise InputError(f"name a command to run, such as: maskteach train --ray {ADDRESS}")
        if given.cpus < 1:
            raise InputError(f"--cpus: {given.cpus} is too small; give 1 or more")
        if find_spec("ray") is None:
            raise InputError('this needs Ray; in the checkout, run: pip install -e ".[ray]"')
        if given.inside:
            sys.exit(_run(given.command, given.cpus))
        words = [*isolator(), sys.executable, "-m", MODULE, "--inside", *sys.argv[1:]]
        os.execv(words[0], words)
    except InputError as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
