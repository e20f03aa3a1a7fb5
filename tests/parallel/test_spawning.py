"""macOS and Windows cannot fork, and nor can a process that has started OpenGL."""

import subprocess
import sys
from pathlib import Path

import pytest
from window_rig import Window, virtual_screen
from window_runs import same_weights

from maskteach.parallel import spawning

CONFIG = """\
base: walk
steps: 256
envs: 2
num_workers: 1
ppo: {batch_size: 32}
validation: {every: 256, episodes: 1, playoff: 0}
"""
PROGRAM = """\
import multiprocessing, os, sys
from maskteach.ui.cli import main

if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
    del os.fork
    for line in sys.argv[1:]:
        try:
            main(line.split())
        except SystemExit as end:
            assert not end.code, line
"""


def test_the_main_path_gives_the_same_weights_under_spawn(tmp_path):
    (tmp_path / "small.yaml").write_text(CONFIG)
    (tmp_path / "program.py").write_text(PROGRAM)
    lines = [
        "train --config small.yaml --out spawned",
        "train --config small.yaml --out here --num-workers 0",
        "evaluate spawned --episodes 1 --no-gif",
        "tune walker --steps 600 --episodes 1 --num-workers 1 --out tuned.yaml",
    ]
    done = subprocess.run(
        [sys.executable, "program.py", *lines], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert same_weights(tmp_path / "spawned", tmp_path / "here") and (tmp_path / "tuned.yaml").exists()


def test_the_window_trains_under_spawn(tmp_path, monkeypatch):
    (tmp_path / "small.yaml").write_text(CONFIG.replace("num_workers: 1\n", ""))
    monkeypatch.setattr(spawning, "must_spawn", lambda: True)
    with (
        virtual_screen() as screen,
        Window(screen, tmp_path, "--config", "small.yaml", "--no-verdicts") as window,
    ):
        window.click_spot("gait", ("tab", "findings"))
        window.press("start")
        window.wait("session.run.progress.state == 'finished' and session.feedback.diagnosis")
        assert any("spawn_main" in " ".join(each.cmdline()) for each in window.processes())


@pytest.mark.parametrize(
    ("library", "must"), [("libOSMesa.so.8", True), ("libEGL_mesa.so.0", True), ("libm.so.6", False)]
)
def test_a_process_that_has_loaded_an_opengl_driver_does_not_fork(library, must, monkeypatch):
    monkeypatch.setattr(Path, "read_bytes", lambda _: f"7f00-7f01 r-xp 0 fe:00 1 /usr/lib/{library}".encode())
    assert spawning.must_spawn() == must
