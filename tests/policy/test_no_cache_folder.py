import os
import shutil
import subprocess
import sys

from maskteach.policy import kernels

USE = """
import numpy as np, passes
linear, outputs = np.float32([[[1, 3]]]), np.zeros((1, 1, 2), np.float32)
passes.activate(linear, np.zeros((1, 2), np.float32), np.zeros((1, 1), np.float32), outputs)
print(outputs.round(2).ravel().tolist())
"""


def test_the_passes_compile_where_no_cache_can_be_written(tmp_path):
    shutil.copy(kernels.__file__, tmp_path / "passes.py")
    for name in ("__pycache__", "home"):
        (tmp_path / name).touch()  # unlike permissions, a file in a folder's place stops root too
    env = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", "XDG"))}
    env["HOME"] = str(tmp_path / "home")
    done = subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.stdout == "[0.0, 1.0]\n", done.stderr
