import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from maskteach.errors import RunError
from maskteach.parallel.cluster import sandbox


def test_on_a_two_node_cluster(tmp_path):
    """Runs on_cluster.py in the sandbox. It is one test, so that one cluster serves them all."""
    try:
        sandbox.isolator()
        if find_spec("ray") is None:
            raise RunError("Ray is not installed")
    except RunError as reason:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(reason))
    tests = Path(__file__).with_name("on_cluster.py")
    inner = [sys.executable, "-m", "pytest", "-xq", "-p", "no:cacheprovider", f"--basetemp={tmp_path}", tests]
    command = [sys.executable, "-m", sandbox.MODULE, *inner]
    env = os.environ | {"RAY_worker_niceness": "0"}  # or its workers starve beside other tests
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            printed, _ = process.communicate(timeout=1200)
        finally:
            process.terminate()
    assert process.returncode == 0, printed
    assert "8 passed" in printed, printed
