import os
import shutil
from pathlib import Path

import pytest
from corridor import command, make_run, result
from PIL import Image

import maskteach
from maskteach.runs.folder import TRAINED


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("corridor"), "sample_tasks: true")


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_with_no_run_it_scores_the_shipped_walker_as_the_stock_env_does(capsys):
    flags = ["--episodes", 1, "--seed", 7, "--no-gif"]
    own, stock = result(capsys, "evaluate", *flags), result(capsys, "evaluate", *flags, "--stock")
    assert (own["run"], stock["env"]) == (str(TRAINED), "maskteach/StockWalker-v0")
    assert own["returns"] == pytest.approx(stock["returns"], abs=1e-3)
    for key in ("episodes", "time_in_range", "falls", "lead_swaps", "mean_steps"):
        assert own[key] == stock[key] is not None
    assert own["mask_violations"] == 0


def test_it_takes_the_newest_run_and_records_the_first_episode(run, capsys):
    for name, saved in [("a", 1000), ("b", 3000), ("c", 2000)]:
        os.utime(shutil.copytree(run, Path("runs", name)) / "checkpoint.npz", (saved, saved))
    scores = result(capsys, "evaluate")
    assert (scores["run"], scores["episodes"]) == (str(Path("runs/b")), 10)
    with Image.open("corridor.gif") as gif:
        assert gif.n_frames == scores["returns"][0] + 1


def test_episode_i_uses_the_seed_plus_i(run, capsys):
    env = maskteach.load(run).make_env()
    goals = [abs(env.reset(seed=seed)[1]["task"]["goal"]) for seed in range(50, 58)]
    flags = ["--seed", 50, "--episodes", 8, "--no-gif"]
    assert result(capsys, "evaluate", run, *flags)["returns"] == goals
    assert f"mean return      {sum(goals) / 8:.1f}" in command(capsys, "evaluate", run, *flags).out
    assert not list(Path().iterdir())


def test_it_warns_of_the_seeds_that_chose_the_model(run, capsys):
    assert "flatter" in command(capsys, "evaluate", run, "--no-gif", "--seed", 999_995).err
    assert not command(capsys, "evaluate", run, "--no-gif", "--seed", 999_990).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--episodes 0", "1 or more"),
        ("--episodes many", "not a number"),
        ("--seed -1", "0 or more"),
        ("--gif .", "is a folder"),
        ("--gif file/a.gif", "no folder"),
        ("--gif a.gif --no-gif", "not both"),
        ("--stock", "no stock version"),
        ("--stock --suite flat", "not both"),
        ("--num-workers 2", "add --suite"),
        ("--suite ruogh", "did you mean 'rough'?"),
        ("--suite flat", "flat.yaml:4: settings: the env refuses"),
        ("--suite flat --plot a.txt", ".png"),
    ],
)
def test_bad_flags_are_refused(run, capsys, flags, message):
    Path("file").touch()
    printed = command(capsys, "evaluate", run, *flags.split(), status=2)
    assert message in printed.err and not printed.out


def test_a_missing_run_is_refused(capsys):
    assert "no such run folder" in command(capsys, "evaluate", "nowhere", status=2).err
