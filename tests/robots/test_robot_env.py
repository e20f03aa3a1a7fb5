"""Robots stepped together, their tasks, and runs on them."""

import shutil

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from robot_kit import urdf
from run_kit import command, last

import maskteach
from maskteach import LessonError, RunError
from maskteach.envs import TaskFamily
from maskteach.envs.stepping import Stepper
from maskteach.lesson.loading import edit_lesson
from maskteach.robots import ROBOT_ID
from maskteach.runs.config import load_config
from maskteach.training.trainer import Trainer

SMALL = {
    "steps": 96,
    "envs": 2,
    "ppo": {"batch_size": 48},
    "validation": {"episodes": 1},
    "env_kwargs": {"seconds": 1},
}
MOVES = np.random.default_rng(0).uniform(-0.4, 0.4, (30, 12))


def played(task=None, seed=0):
    env = TaskFamily(gym.make(ROBOT_ID), [task or {}])
    env.reset(seed=seed)
    return np.array([env.step(move)[0] for move in MOVES])


@pytest.mark.filterwarnings("ignore:.*Box observation space")
def test_it_keeps_to_gymnasiums_interface():
    check_env(gym.make(ROBOT_ID))


def test_together_alone_and_in_its_own_data_a_robot_moves_alike():
    tasks = [{}, {"mass": 1.3, "delay": 0.01}, {"rough": 0.1}, {"noise": 1, "pushes": 1}]
    envs = [TaskFamily(gym.make(ROBOT_ID), [task]) for task in tasks]
    for env in envs:
        env.reset(seed=0)
    data = envs[0].unwrapped.data
    stepper = Stepper(envs)
    steps = [stepper.step(np.tile(move, (4, 1))) for move in MOVES]
    for index, task in enumerate(tasks):
        assert np.array_equal([obs[index] for obs, *_ in steps], played(task))
    obs, info = steps[-1][0][0], steps[-1][4][0]
    mujoco.mj_forward(envs[0].unwrapped.model, data)
    turn = data.xmat[1].reshape(3, 3)
    assert obs[:3] == pytest.approx(-turn[2], abs=1e-6) and data.time == pytest.approx(0.6)
    assert [info["speed"], info["sideways_speed"]] == pytest.approx((data.qvel[:3] @ turn)[:2])
    assert steps[-1][4][2]["task"] == {"rough": 0.1}


@pytest.mark.parametrize(
    "task",
    [
        {"mass": 1.2},
        {"friction": 0.2},
        {"strength": 0.7},
        {"delay": 0.01},
        {"noise": 1},
        {"pushes": 1},
        {"rough": 0.1},
    ],
    ids=str,
)
def test_each_part_of_a_task_changes_what_happens(task, monkeypatch):
    monkeypatch.setattr("maskteach.robots.episodes.PUSH_EVERY", 0.1)
    assert np.abs(played(task) - played()).max() > 0.1


def test_a_bad_task_is_named():
    with pytest.raises(RunError, match="unknown setting 'fricton'; did you mean 'friction'"):
        played({"fricton": 1})


def test_a_run_opens_and_resumes_without_its_robots_file(tmp_path, capsys):
    (file := tmp_path / "dog.urdf").write_text(urdf())
    command(capsys, "init", file, "--out", tmp_path / "dog")
    flags = "--config", tmp_path / "dog/config.yaml", "--out", tmp_path / "run"
    config = tmp_path / "dog/config.yaml"
    config.write_text(
        config.read_text()
        .replace("envs: 64", "envs: 2")
        .replace("episodes: 20", "episodes: 1")
        .replace("env_kwargs:\n", "env_kwargs:\n  seconds: 1\n")
    )
    assert load_config(config).env_kwargs["seconds"] == 1
    assert not command(capsys, "train", *flags, "--steps", 48)[0]
    assert not command(capsys, "train", *flags, "--steps", 96, "--resume")[0]
    file.unlink()
    shutil.rmtree(tmp_path / "dog")
    status, out, _ = command(
        capsys,
        "evaluate",
        tmp_path / "run",
        "--order",
        "forward=0.5",
        "--episodes",
        1,
        "--gif",
        tmp_path / "a.gif",
    )
    assert not status and "forward miss" in out and "env return" in out and (tmp_path / "a.gif").exists()


def test_an_onboard_export_acts_on_sensed_values_alone_as_its_run_does_on_all(tmp_path, capsys):
    config = load_config("pup-trot").changed(SMALL | {"onboard": True, "sample_tasks": True})
    with Trainer(config, tmp_path / "run") as trainer:
        trainer.run()
        late = edit_lesson(trainer.lesson, ("phases", "plant", "next", "lift", "must"), "swinging_down")
        with pytest.raises(LessonError, match=r"next.lift.must: with `onboard`.* reads info\["):
            trainer.set_lesson(late)
    weights = last(tmp_path / "run").weights
    actor, critic = (weights[f"mlp_extractor.{name}_net.0.weight"] for name in ("policy", "value"))
    assert not actor[:, 42:50].any() and actor[:, :42].all() and actor[:, 50:].all() and critic.all()
    assert not command(capsys, "export", tmp_path / "run", "--out", tmp_path / "agent", "--last")[0]
    run, export = maskteach.load(tmp_path / "run", which="last"), maskteach.load(tmp_path / "agent")
    assert export.servos == run.servos and export.servos["rate"] == 50
    assert export.servos["joints"][:2] == ["front_right_hip", "front_right_thigh"]
    obs, info = (env := run.make_env()).reset(seed=0)
    for agent in (run, export):
        agent.reset()
        agent.order(forward=0.4, turn=-0.3)
    for _ in range(30):
        action = run.act(obs, info)
        assert np.array_equal(export.act(obs[:42], {}), action)
        obs, *_, info = env.step(action)


@pytest.mark.parametrize(
    ("name", "changes", "words"),
    [
        ("pup-trot", {"show": ["speed"]}, "the shown speed can go only by obs"),
        ("pup-trot", {"learner": "sac"}, "an actor apart from its critic"),
        ("pendulum-spin", {"env_kwargs": {}}, "an env that says what can be sensed"),
    ],
)
def test_onboard_is_refused_where_it_cannot_hold(name, changes, words, tmp_path):
    with pytest.raises((RunError, LessonError), match=words):
        Trainer(load_config(name).changed(SMALL | {"onboard": True} | changes), tmp_path / "run")
