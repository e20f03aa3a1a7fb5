"""However training stops, the last good checkpoint is there, and the run goes on from it."""

import math
import multiprocessing.util
import os
import resource
import signal
import sys

import numpy as np
import pytest
from killing import kill_many
from run_kit import LESSON, At, last, resume, train, write_config

import maskteach
from maskteach import LessonError, RunError
from maskteach.lesson.loading import edit_lesson
from maskteach.parallel.processes import CONTEXT
from maskteach.runs.config import Config, load_config
from maskteach.runs.folder import RunFolder
from maskteach.training import open_run
from maskteach.training.observers import stop_on_signals
from maskteach.training.trainer import Observer, Trainer


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_killed_trainers_resume(tmp_path):
    counts = kill_many(tmp_path, 4, seed=0)
    assert counts["SIGKILL in a save"] == counts["SIGKILL"] == counts["SIGINT"] == counts["SIGTERM"] == 1
    assert counts["resumed"] >= 1


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_ctrl_c_does_not_reach_a_child_that_is_just_starting():
    child = CONTEXT.Process(target=print)
    multiprocessing.util.register_after_fork(child, lambda _: signal.raise_signal(signal.SIGINT))
    child.run = lambda: os._exit(0 if signal.SIGINT in signal.sigpending() else 1)
    child.start()
    child.join()
    assert child.exitcode == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_step_that_it_came_at(tmp_path, number):
    with Trainer(load_config(write_config(tmp_path)), tmp_path / "run") as trainer, stop_on_signals(trainer):
        trainer.run([At(22, lambda _: signal.raise_signal(number))])
    assert last(tmp_path / "run").metadata.steps == 22


def test_the_same_seed_gives_the_same_weights_however_often_it_saves(tmp_path):
    first, other = last(train(tmp_path, "a", seed=1)), last(train(tmp_path, "b", seed=2))
    np.testing.assert_equal(
        last(train(tmp_path, "c", seed=1, checkpoint_seconds=1e-9)).arrays(), first.arrays()
    )
    assert not np.array_equal(first.weights["value_net.weight"], other.weights["value_net.weight"])


def narrow(trainer):
    trainer.set_lesson(edit_lesson(trainer.lesson, ("rules", 0, "commands", "turn"), [0, 0.5]))


def test_a_resumed_run_goes_on_with_all_that_it_had(tmp_path):
    run = train(tmp_path, observers=[At(20, narrow), At(36, Trainer.stop)])
    saved = last(run)
    with Trainer(RunFolder.open(run).config(), run, resume=True) as trainer:
        np.testing.assert_equal(trainer.learner.snapshot(with_optimizer=True).arrays(), saved.arrays())
        assert (trainer.steps, trainer.lesson.rules[0].commands["turn"].range) == (36, (0, 0.5))
        trainer.run(total=68)
    folder = RunFolder.open(run)
    rows = [row for row in folder.metrics() if "validation" not in row]
    assert [(row["steps"], row["updates"]) for row in rows] == [(16, 1), (32, 2), (52, 3), (68, 4)]
    rates = [1 - 16 / 64, 1 - 32 / 64, 1 - 52 / 68, 0]
    assert [row["train/learning_rate"] * 1e3 for row in rows] == pytest.approx(rates)
    assert [(entry.steps, entry.cause) for entry in folder.record.lessons] == [(0, "start"), (20, "edit")]
    assert last(run).optimizer["count"] == 16
    assert last(run).normalizer["count/"] > saved.normalizer["count/"] + 32


def test_an_edit_made_after_the_last_checkpoint_is_not_lost(tmp_path):
    early = []
    keep = At(16, lambda trainer: early.append((trainer.folder.path / "checkpoint.npz").read_bytes()))
    run = train(tmp_path, observers=[keep, At(20, narrow)], checkpoint_seconds=1e-9)
    (run / "checkpoint.npz").write_bytes(early[0])
    with Trainer(RunFolder.open(run).config(), run, resume=True) as trainer:
        assert (trainer.steps, trainer.lesson.rules[0].commands["turn"].range) == (14, (0, 0.5))
    folder = RunFolder.open(run)
    assert [entry.steps for entry in folder.record.lessons] == [0, 14]
    assert [row for row in folder.metrics() if row["steps"]] == []


def test_by_default_checkpoints_are_less_than_ten_seconds_apart(tmp_path, monkeypatch):
    class Clock(Observer):
        """A second passes at each step."""

        now, ages = 0.0, ()

        def monotonic(self):
            return self.now

        def on_step(self, trainer):
            self.now += 1
            self.ages += (trainer.seconds - last(trainer.folder.path).metadata.seconds,)

    monkeypatch.setattr(open_run, "time", clock := Clock())
    train(tmp_path, observers=[clock], steps=48, validation={"every": 1000})
    assert len(clock.ages) > 20
    assert max(clock.ages) == Config(env="any").checkpoint_seconds < 10


def test_a_full_disk_keeps_the_last_checkpoint(tmp_path):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    fill = At(20, lambda _: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, before[1])))
    try:
        with pytest.raises(RunError, match=r"stopped at step 20: .*run: cannot be written"):
            train(tmp_path, observers=[fill], checkpoint_seconds=1e-9)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    run = tmp_path / "run"
    assert last(run).metadata.steps == 18
    assert not [name for name in os.listdir(run) if name.endswith(".partial")]
    with (run / "metrics.jsonl").open("a") as file:
        file.write('{"steps": 3')
    resume(run, steps=34)
    assert [row["steps"] for row in RunFolder.open(run).metrics() if row["steps"]] == [16, 34, 34]


@pytest.mark.parametrize(
    ("spoil", "value", "kind", "message"),
    [
        ("obs", "nan", "taught", r"at step 36: obs\[1\] is nan in env 0"),
        ("obs", "-inf", "taught", r"at step 36: obs\[1\] is -inf in env 0"),
        ("reward", "inf", "taught", r"at step 36: reward is inf in env 0"),
        ("gauge", "nan", "taught", r"at step 36: .*lesson.yaml:3: signals.gauge: the signal is nan"),
        ("reward", "3e38", "taught", r"at step 48: (train/\w+ is|weights/\S+ is no longer)"),
        ("reward", "3e38", "stock", r"at step 48: (train/\w+ is|weights/\S+ is no longer)"),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_what_is_not_finite_stops_training_with_its_step_and_name(tmp_path, spoil, value, kind, message):
    settings = {"policy": {"kind": kind}, "validation": {"every": 1000}, "checkpoint_seconds": 1e-9}
    with pytest.raises((RunError, LessonError), match=message):
        train(tmp_path, env_kwargs={"spoil": spoil, "at": 19, "value": value}, **settings)
    kept = maskteach.load(tmp_path / "run").snapshot
    assert (kept.metadata.updates, kept.not_finite()) == (2, None)


def test_a_score_that_is_not_finite_makes_no_best_model(tmp_path):
    spoiled = {"spoil": "reward", "at": 30, "value": "nan"}
    with pytest.raises(RunError, match="nan"):
        train(tmp_path, steps=16, env_kwargs=spoiled, validation={"episodes": 40})
    assert not (tmp_path / "run" / "best.npz").exists()


def test_an_interrupt_in_an_update_does_not_save_half_of_it(tmp_path):
    def arm(trainer):
        optimizer = trainer.learner.model.policy.optimizer
        apply = optimizer.apply

        def step_once(*arguments):
            apply(*arguments)
            raise KeyboardInterrupt

        optimizer.apply = step_once

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, observers=[At(20, arm)], checkpoint_seconds=1e-9)
    assert (last(tmp_path / "run").metadata.updates, last(tmp_path / "run").optimizer["count"]) == (1, 4)


def test_the_best_model_survives_a_resume(tmp_path):
    run = train(tmp_path, steps=32)
    best = maskteach.load(run).snapshot.metadata
    assert math.isfinite(best.score)
    resume(run, steps=64, env_kwargs={"spoil": "reward", "value": "-1"})
    assert maskteach.load(run).snapshot.metadata == best


@pytest.mark.parametrize(
    ("tolerance", "kept"),
    [(0, [0, 0, 0, 0, 160]), (7, [32, 64, 64, 128, 160]), (12, [32, 64, 96, 128, 160])],
)
def test_a_later_model_is_kept_if_it_comes_close_to_the_highest_score(tmp_path, tolerance, kept):
    def paying(reward):
        return {"env_kwargs": {"spoil": "reward", "value": reward}}

    run = train(tmp_path, steps=32, validation={"tolerance": tolerance}, **paying(4))  # 20, untrained too
    steps = [maskteach.load(run).snapshot.metadata.steps]
    for number, reward in enumerate([3, 2, 4, 5], 2):
        resume(run, steps=32 * number, **paying(reward))
        steps.append(maskteach.load(run).snapshot.metadata.steps)
    assert steps == kept


def test_a_run_whose_lesson_does_not_fit_its_env_leaves_no_folder(tmp_path):
    config = load_config(write_config(tmp_path, lesson=LESSON.replace('info["gauge"]', "obs[2]")))
    with pytest.raises(LessonError, match=r"lesson.yaml:3: signals.gauge: .*out of range"):
        Trainer(config, tmp_path / "run")
    assert not (tmp_path / "run").exists()
