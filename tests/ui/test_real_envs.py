"""The commands on envs that are awkward or broken: they work, or give one message with status 2."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import odd_envs  # noqa: F401
import psutil
import pytest
from killing import is_running
from PIL import Image
from run_kit import command

import maskteach
from maskteach.rollout.drawing import _font
from maskteach.runs.folder import TRAINED

SMALL = "steps: 32\nenvs: 2\nppo: {n_steps: 8, batch_size: 16, n_epochs: 1}\nvalidation: {episodes: 1}\n"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("any.yaml").write_text("actions: [move]\n")


def train(capsys, settings, *flags):
    Path("c.yaml").write_text(f"{settings}\n{SMALL}")
    return command(capsys, "train", "--config", "c.yaml", "--out", "run", *flags)


def score(capsys, *flags):
    status, out, err = command(
        capsys, "evaluate", "run", "--episodes", "1", "--json", "--allow-import", *flags
    )
    assert not status, err
    return json.loads(out), err


def left_running():
    pids = [int(note.stem) for note in Path().glob("*.pid")]
    assert pids
    deadline = time.monotonic() + 10
    while (left := [pid for pid in pids if psutil.pid_exists(pid) and is_running(psutil.Process(pid))]) and (
        time.monotonic() < deadline
    ):
        time.sleep(0.05)
    return left


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("kind", ["program", "process"])
def test_a_simulator_in_a_child_process_is_closed(capsys, kind, workers):
    status, _, err = train(
        capsys, f"env: OddSimulated-v0\nenv_kwargs: {{folder: ., kind: {kind}}}\nnum_workers: {workers}"
    )
    assert not status, err
    assert not left_running() and {note.read_text() for note in Path().glob("*.pid")} == {"closed"}


def test_a_simulator_ends_with_a_worker_that_dies(capsys):
    status, _, err = train(
        capsys, "env: OddSimulated-v0\nenv_kwargs: {folder: ., kind: process, dies: true}\nnum_workers: 1"
    )
    assert status == 2 and "died with exit code 7" in err and not left_running()


@pytest.mark.parametrize("name", ["train", "check", "preview"])
@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("OddOldreset-v0", "reset() does not take `seed` and `options`"),
        ("old step", "does not return (obs, reward, terminated, truncated, info)"),
        ("shape", "obs has the shape (1,), not (2,)"),
        ("kwargs", "env_kwargs: OddFaulty-v0 refuses these: KeyError"),
        ("pipe", "Broken pipe"),
        ("nan", "reward is nan"),
        ("nan obs", "obs[0] is nan"),
        ("Pendulum-v1\nenv_kwargs: {g: heavy}", "TypeError"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*WARN")
def test_a_broken_env_gives_one_message(capsys, name, env, message):
    settings = f"env: {env}" if "-v" in env else f"env: OddFaulty-v0\nenv_kwargs: {{fault: {env}}}"
    Path("c.yaml").write_text(f"{settings}\nlesson: any.yaml\n{SMALL}")
    status, _, err = command(capsys, name, *["any.yaml"] * (name != "train"), "--config", "c.yaml")
    assert status == 2 and message in err and err.count("error: ") == 1


@pytest.mark.parametrize("env", ["minigrid:MiniGrid-Empty-5x5-v0", "OddYard-v0", "Blackjack-v1"])
def test_the_starter_runs_on_observations_that_sb3_cannot_read(capsys, env):
    assert not command(capsys, "init", env)[0]
    for arguments in (
        ["check", "lesson.yaml", "--episodes", "1"],
        ["train", "--steps", "16", "--out", "run"],
    ):
        Path("config.yaml").write_text(Path("config.yaml").read_text().replace("episodes: 20", "episodes: 1"))
        status, out, err = command(capsys, *arguments, "--config", "config.yaml")
        assert not status, err
        assert ("the env's action_masks()" in out + err) == (env == "OddYard-v0") and "looks like" not in err
    assert (
        type(maskteach.load("run", allow_import=True).policy.features_extractor).__name__
        == "FlattenExtractor"
    )


def test_taught_policy_flattens_a_small_image():
    import gymnasium as gym
    from teaching_envs import small_model

    env = gym.wrappers.FilterObservation(gym.make("minigrid:MiniGrid-Empty-5x5-v0"), ["image", "direction"])
    model = small_model(maskteach.teach(env, lambda obs, info: [True] * 7), maskteach.TaughtPolicy).learn(64)
    assert model.policy.features_dim == 7 * 7 * 3 + 4


def test_an_env_that_has_a_monitor_keeps_its_own_return(capsys):
    assert not train(capsys, "env: OddMonitored-v0\nwrappers: [{ClipReward: {max_reward: 0.5}}]")[0]
    assert score(capsys, "--no-gif")[0]["mean_return"] == 6


def test_clip_action_in_a_config(capsys):
    assert not train(capsys, "env: Pendulum-v1\nenv_kwargs: {max_episode_steps: 5}\nwrappers: [ClipAction]")[
        0
    ]
    assert maskteach.load("run").teacher.codec.values[0, [0, -1]].tolist() == [-2, 2]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_mask_fn_in_a_config(capsys, workers):
    assert not train(capsys, f"env: TeachingClock-v0\nlesson: odd_envs:mask_fn\nnum_workers: {workers}")[0]
    assert score(capsys, "--no-gif")[0]["mean_return"] == 4


def test_check_takes_a_python_teacher_and_names_masks_and_a_missing_time_limit(capsys):
    status, out, err = command(capsys, "check", "odd_envs:Idle", "--env", "TeachingInfoMask-v0")
    assert status == 2 and "on_step() is never called" in err and "masks: unknown" in out
    status, out, _ = command(capsys, "check", "none", "--env", "TeachingInfoMask-v0")
    assert not status and 'the env\'s info["action_mask"]' in out
    status, out, err = command(capsys, "check", "any.yaml", "--env", "CliffWalking-v1", "--episodes", "1")
    assert not status and "no time limit" in err and "none found in the env" in out
    assert (
        "time limit"
        not in command(capsys, "check", "walk", "--env", "maskteach/Walker-v0", "--episodes", "1")[2]
    )


@pytest.mark.parametrize(
    ("settings", "duration"), [("", 40), ("wrappers: [{ActionRepeat: {repeat: 3}}]", 120)]
)
def test_a_gif_plays_at_natural_speed(capsys, settings, duration):
    assert not train(capsys, f"env: OddFaulty-v0\nenv_kwargs: {{fault: none}}\n{settings}")[0]
    assert Image.open(score(capsys)[0]["gif"]).info["duration"] == duration


def test_a_gifs_font_has_accents_and_cyrillic():
    shapes = [bytes(_font(18).getmask(letter)) for letter in "\u00fc\u0142\u0159\u0436\u044f\U0010fffd"]
    assert len(set(shapes)) == len(shapes)


def test_a_renderer_that_aborts_leaves_the_score(capsys):
    assert not train(capsys, "env: OddFaulty-v0\nenv_kwargs: {fault: abort}")[0]
    result, err = score(capsys)
    assert "no GIF was recorded" in err and "gif" not in result and result["episodes"] == 1


def run(*arguments, **options):
    environment = {key: value for key, value in os.environ.items() if "DISPLAY" not in key}
    return subprocess.run(
        [sys.executable, "-m", "maskteach", *arguments], env=environment, text=True, **options
    )


def test_mujoco_without_a_display(capsys):
    assert not train(capsys, "env: InvertedPendulum-v5\nlesson: any.yaml")[0]
    for arguments in (["evaluate", "run"], ["preview", "any.yaml", "--config", "c.yaml"]):
        done = run(*arguments, "--json", capture_output=True)
        assert (
            not done.returncode
            and "Traceback" not in done.stderr
            and json.loads(done.stdout)["mean_return"] > 0
        )


def test_a_reader_that_has_gone_does_not_stop_a_run():
    Path("c.yaml").write_text(f"env: CartPole-v1\n{SMALL}")
    gone, output = os.pipe()
    os.close(gone)
    assert run("train", "--config", "c.yaml", "--out", "run", stdout=output, stderr=output).returncode == 0
    assert maskteach.load("run", which="last").snapshot.metadata.steps == 32
    with open("/dev/full", "w") as full:
        done = run("check", "walk", stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (
        2,
        "error: the output cannot be written: No space left on device\n",
    )


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_an_agent_names_an_entry_that_is_not_finite(value):
    agent = maskteach.load(TRAINED)
    obs, info = agent.make_env().reset(seed=0)
    obs[20] = value
    agent.reset()
    with pytest.raises(maskteach.MaskError, match=rf"obs\[20\] is {value}"):
        agent.act(obs, info)
