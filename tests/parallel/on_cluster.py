"""Tests that need the sandbox's cluster; test_real_cluster.py runs them. The last one destroys a node."""

import json
import os
import signal
import socket
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from cluster_helpers import (
    ROLLOUT,
    AfterUpdate,
    assert_same_batch,
    joint_choices,
    pinned,
    recorded,
    small_config,
)

import maskteach
from maskteach.errors import LessonError
from maskteach.parallel.cluster.connection import join
from maskteach.parallel.cluster.sandbox import ADDRESS, check_isolated
from maskteach.parallel.jobs import run_jobs
from maskteach.runs.config import load_config
from maskteach.training.distributed.collector import Collector
from maskteach.training.trainer import Trainer
from maskteach.ui.cli import main

check_isolated()


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    join(ADDRESS)
    monkeypatch.chdir(tmp_path)
    Path("small.json").write_text(json.dumps(small_config().to_data()))

    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.err if status else printed.out

    return run


def test_jobs_are_ordered_and_survive_a_crash(tmp_path):
    def square(number):
        if number == 1 and not (tmp_path / "crashed").exists():
            (tmp_path / "crashed").touch()
            os._exit(1)
        if number < 0:
            raise LessonError("a bad lesson")
        return number**2, socket.if_nameindex()

    handler = signal.getsignal(signal.SIGTERM)
    assert list(run_jobs(square, range(5), ray=ADDRESS)) == [(n**2, [(1, "lo")]) for n in range(5)]
    assert (tmp_path / "crashed").exists()
    assert signal.getsignal(signal.SIGTERM) == handler
    with pytest.raises(LessonError, match=r"^a bad lesson$"):
        list(run_jobs(square, [-1], ray=ADDRESS))


def test_compare_gives_the_same_figures_and_brings_the_runs_back(command):
    line = "compare --config small.json --lesson none --seeds 1 --episodes 2 --json"
    [there], [here] = (
        json.loads(command(line + more))["variants"] for more in (f" --ray {ADDRESS} --out o", "")
    )
    assert (there["scores"], there["curve"]) == (here["scores"], here["curve"])
    assert maskteach.load("o/variant-1/seed-0", which="last").snapshot.metadata.steps == 4 * ROLLOUT


def test_suites_and_datasets_are_the_same_as_without_ray(command):
    command("train --config small.json --out a")
    Path("s.yaml").write_text("name: s\nsettings: {slope: [0, 5]}\nseeds: [1, 2]\nsuccess_return: -1000\n")
    on_ray = f" --ray {ADDRESS} --num-workers 1"
    line = "evaluate a --suite s.yaml --no-gif --json"
    assert json.loads(command(line + on_ray)) == json.loads(command(line))
    line = "collect a --suite s.yaml --episodes 3 --json --out "
    there, here = (json.loads(command(line + more)) for more in ("there-v0" + on_ray, "here-v0"))
    assert there["episodes"] == 3
    assert there | {"dataset": ""} == here | {"dataset": ""}


@pytest.mark.parametrize("source", ["classic/tictactoe-v3", "paths", "pup-trot"])
def test_games_teams_and_robots_train_on_actors(command, source):
    if "/" in source:
        command(f"init {source}")
    small = {"steps": 256, "envs": 16, "ppo": {"n_steps": 8, "batch_size": 64}, "validation": {"episodes": 1}}
    config = load_config("config.yaml" if "/" in source else source).changed(small)
    Path("own.json").write_text(json.dumps(config.to_data()))
    command(f"train --config own.json --out run --ray {ADDRESS} --actors 2")
    assert maskteach.load("run", which="last").snapshot.metadata.steps >= 256


def test_three_teams_on_two_actors_stay_whole(command):
    Path("own.yaml").write_text(
        "{env: maskteach/Paths-v0, env_kwargs: {agents: 4, max_cycles: 6}, lesson: paths, envs: 12, steps: 48,"
        " ppo: {n_steps: 8}, validation: {episodes: 1}}"
    )
    command(f"train --config own.yaml --out run --ray {ADDRESS} --actors 2")
    saved = maskteach.load("run", which="last").snapshot.metadata
    assert (saved.steps, saved.totals["collisions"]) == (48, 0)


def test_actors_collect_as_this_process_does_and_outlive_losses(command, monkeypatch):
    ray, seen = join(ADDRESS), SimpleNamespace()
    own_node = ray.get_runtime_context().get_node_id()
    killed = []

    def places():
        def place(_):
            import ray

            return ray.get_runtime_context().get_node_id(), os.getpid(), os.getppid()

        return ray.get([handle.__ray_call__.remote(place) for handle in seen.pool.handles])

    def edit(trainer):
        trainer.set_lesson(pinned(trainer.lesson))

    def kill_actor(_):
        nodes, actors, _ = zip(*places(), strict=True)
        assert len(set(nodes)) == 2
        killed.append(nodes.index(own_node))
        os.kill(actors[killed[0]], signal.SIGKILL)

    def kill_node(_):
        os.kill(next(raylet for node, _, raylet in places() if node != own_node), signal.SIGKILL)
        while sum(node["Alive"] for node in ray.nodes()) > 1:
            time.sleep(0.2)

    def run(trainer, observers, total=None, run=Trainer.run):
        seen.trainer, seen.pool = trainer, trainer.learner.actors.pool
        seen.record = recorded(seen.pool)
        run(trainer, [*observers, AfterUpdate({1: edit, 2: kill_actor, 3: kill_node})], total)

    monkeypatch.setattr(Trainer, "run", run)
    line = f"train --config small.json --steps {5 * ROLLOUT} --out run --ray {ADDRESS}"
    assert "has 2 CPUs" in command(f"{line} --actors 3", status=2)
    assert f"{5 * ROLLOUT} steps" in command(line)
    trainer, record = seen.trainer, seen.record
    rows = [row for row in trainer.folder.metrics() if "validation" not in row]
    assert [row["steps"] / ROLLOUT for row in rows] == [1, 2, 3, 4, 5]
    assert [min(row["ray/lost"], 1) for row in rows] == [0, 0, 1, 1, 0]
    assert all(joint_choices(rollout) == 4 for _, rollouts in record[1:] for rollout in rollouts)

    for index, span in enumerate(trainer.learner.actors.spans):
        collector = Collector(trainer.config, span)
        for number, (request, rollouts) in enumerate(record[:3]):
            if (number, index) == (2, killed[0]):
                collector = Collector(trainer.config, span)
            assert_same_batch(rollouts[index], collector.collect(request))
    assert "lost actors" in command(f"train --replay run --ray {ADDRESS}", status=2)
