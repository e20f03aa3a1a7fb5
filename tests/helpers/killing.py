"""Kills `maskteach train` at random moments, and checks each time that nothing saved was lost. Linux only."""

import multiprocessing
import os
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random

import numpy as np
import psutil

import maskteach
from maskteach.runs.config import load_config
from maskteach.runs.folder import RunFolder
from maskteach.training.trainer import Trainer
from maskteach.ui import cli

# The lesson widens as the run goes on, so it has a history. A checkpoint is saved after nearly every step.
LESSON = "format: 1\nactions: [torque]\nrules: {commands: {torque: [-0.2, 0.2]}}\nwiden: {by: 0.5, steps: [0, 1000]}\n"
CONFIG = """
env: Pendulum-v1
env_kwargs: {max_episode_steps: 10}
lesson: lesson.yaml
steps: 1e6
envs: 4
policy: {layers: [16]}
ppo: {n_steps: 4, batch_size: 8, n_epochs: 2, final_learning_rate: 0}
validation: {every: 48, episodes: 2}
checkpoint_seconds: 0.001
"""
KINDS = ("SIGKILL in a save", "SIGKILL", "SIGINT", "SIGTERM", "SIGKILL", "SIGKILL in a save")
PATIENCE = 120


def train(config: Path, run: Path) -> None:
    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.stdout = sys.stderr = run.with_suffix(".log").open("w", buffering=1)
    resume = ["--resume"] if (run / "run.json").exists() else []
    cli.main(["train", "--config", str(config), "--out", str(run), *resume])


def wait_for(condition, what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.002)


def is_frozen_in_a_save(process: psutil.Process, run: Path) -> bool:
    """Leaves the trainer stopped if it has a checkpoint half written."""
    process.suspend()
    wait_for(lambda: process.status() == psutil.STATUS_STOPPED, "the trainer to stop")
    if any(file.path.endswith(".npz.partial") for file in process.open_files()):
        return True
    process.resume()
    return False


def saved_clock(run: Path) -> tuple[int, int]:
    if not (run / "run.json").exists():
        return 0, 0
    metadata = RunFolder.open(run).snapshot("last").metadata
    return metadata.steps, metadata.updates


def kill_once(config: Path, run: Path, kind: str, cpu_seconds: float) -> tuple[int, int]:
    """Kills a trainer after so much CPU time. Returns where a checkpoint stood just before."""
    child = multiprocessing.get_context("fork").Process(target=train, args=(config, run))
    child.start()
    process, helpers = psutil.Process(child.pid), []
    try:
        wait_for(lambda: os.getpgid(child.pid) == child.pid, "the trainer to start")
        wait_for(lambda: sum(process.cpu_times()[:2]) >= cpu_seconds or not child.is_alive(), "training")
        assert child.is_alive(), run.with_suffix(".log").read_text()
        seen = saved_clock(run)
        if kind == "SIGKILL in a save":
            wait_for(lambda: is_frozen_in_a_save(process, run), "a save")
        helpers = process.children()
        number = getattr(signal, kind.split()[0])
        (os.kill if number == signal.SIGKILL else os.killpg)(child.pid, number)  # as a terminal does
        child.join(PATIENCE)
        log = run.with_suffix(".log").read_text()
        assert child.exitcode in (-number, 128 + number) and "Traceback" not in log, (child.exitcode, log)
        wait_for(lambda: not any(map(is_running, helpers)), "the trainer's processes to end")
    finally:
        for each in filter(is_running, [process, *helpers]):
            each.kill()
    return seen


def is_running(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def check_resume(run: Path, seen: tuple[int, int]) -> None:
    folder = RunFolder.open(run)
    saved, best = maskteach.load(run, which="last").snapshot, maskteach.load(run).snapshot
    clock = saved.metadata.steps, saved.metadata.updates
    assert seen <= clock and best.metadata.steps <= saved.metadata.steps
    history = [entry for entry in folder.record.lessons if entry.clock <= clock]
    with Trainer(folder.config(), run, resume=True) as trainer:
        restored = trainer.learner.snapshot(with_optimizer=True)
        np.testing.assert_equal(restored.arrays(), saved.arrays())
        assert trainer.learner.step_count.clock == clock
        assert saved.optimizer["count"] == 4 * saved.metadata.updates  # 2 epochs of 2 minibatches
        assert np.isclose(trainer.learner.model.lr_schedule(1), 1e-3 * (1 - clock[0] / 1e6), 1e-9, 0)
        assert trainer.folder.record.lessons == history
        assert trainer.lesson == folder.lesson(history[-1].number)
        assert trainer.lesson.widen.at >= saved.lesson.widen.at
        updates = [row["updates"] for row in folder.metrics() if "validation" not in row]
        assert updates == list(range(1, saved.metadata.updates + 1))


def kill_many(folder: Path, kills: int, seed: int) -> dict[str, int]:
    (folder / "lesson.yaml").write_text(LESSON)
    (config := folder / "config.yaml").write_text(CONFIG)
    with Trainer(load_config(config), folder / "warm-up") as trainer:
        trainer.run(total=16)
    rng, counts = Random(seed), Counter[str]()
    for number in range(kills):
        run, kind = folder / f"run-{number // 5}", KINDS[number % len(KINDS)]
        seen = kill_once(config, run, kind, rng.uniform(0, 0.6))
        counts[kind] += 1
        if (run / "run.json").exists():
            check_resume(run, seen)
            counts["resumed"] += 1
            counts["resumed after an update"] += saved_clock(run)[1] > 0
        else:
            RunFolder(run).check_free()
            counts["killed before the run was made"] += 1
    return dict(counts)
