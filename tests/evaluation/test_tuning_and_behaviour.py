"""`tune`, and what `evaluate`, `compare` and `preview` say of behaviour."""

import json
from pathlib import Path

import learner_envs
import pytest
from run_kit import command, write_config

import maskteach
from maskteach import LessonError, RunError

DIAL = """\
format: 2
env: RunKitDial-v0
params:
  aim: {value: -0.5, range: [-1, 1]}  # the higher, the better
  fixed: 3
actions: [turn]
rules:
  - commands: {turn: [aim - 0.13, aim + 0.13]}
  - {when: aim > 0.65, commands: {turn: [-1, 0]}}
"""
SMALL = "steps: 16\nenvs: 2\nppo: {n_steps: 8, batch_size: 16, n_epochs: 1}\nvalidation: {episodes: 1}\n"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("dial.yaml").write_text(DIAL)


def test_tune_finds_the_best_value_that_works_within_its_budget_and_keeps_the_comments(capsys):
    status, out, err = command(capsys, "tune", "dial.yaml", "--steps", 500, "--out", "new/t.yaml", "--json")
    assert not status, err
    result = json.loads(out)
    assert (result["before"], result["after"] >= 30, 300 < result["steps"] <= 500) == (10, True, True)
    assert 0.37 <= (aim := result["params"]["aim"]) <= 0.65
    assert Path("new/t.yaml").read_text() == DIAL.replace("-0.5", str(aim))
    assert maskteach.tune("dial.yaml", steps=500, workers=0).params == {"aim": aim}


def test_tune_keeps_a_lesson_that_it_cannot_better():
    best = maskteach.load_lesson("dial.yaml", params={"aim": 0.64})
    assert maskteach.tune(best, steps=300, workers=0).lesson == best


def test_tune_says_what_it_lacks():
    with pytest.raises(LessonError, match="no param has a range"):
        maskteach.tune("walk")
    with pytest.raises(RunError, match="too few"):
        maskteach.tune("dial.yaml", steps=5, workers=0)


def test_scores_give_length_info_and_a_warning_where_sampling_differs(capsys):
    Path("pack.yaml").write_text(learner_envs.PACKING)
    Path("c.yaml").write_text(f"env: LearnerKnapsack-v0\nlesson: pack.yaml\n{SMALL}")
    flags = ["--info", "packed,why", "--episodes", 4]
    status, out, err = command(
        capsys,
        "compare",
        "--config",
        "c.yaml",
        "--lesson",
        "pack.yaml",
        "--lesson",
        "./pack.yaml",
        "--seeds",
        1,
        "--sample",
        "--out",
        "both",
        *flags,
    )
    assert not status and "length" in out and "stopped 4" in out and "with sampled actions" in out, err
    result = json.loads(command(capsys, "evaluate", "both/variant-1/seed-0", "--sample", "--json", *flags)[1])
    assert result["info"]["packed"] == {"mean": pytest.approx(1 - 1 / result["mean_steps"]), "at_end": 0}
    assert (
        result["mean_return"]
        == json.loads(Path("both/compare.json").read_text())["variants"][0]["mean_return"]
    )
    assert (
        "did you mean 'packed'" in command(capsys, "evaluate", "both/variant-1/seed-0", "--info", "pakced")[2]
    )


@pytest.mark.parametrize(("lean", "differs"), [(0.05, True), (20, False)])
def test_a_policy_whose_likeliest_action_is_poor_gets_a_warning(lean, differs, tmp_path, capsys):
    config = write_config(tmp_path, lesson="actions: [turn]")
    assert not command(capsys, "train", "--config", config, "--out", "run", "--steps", 2)[0]
    snapshot = maskteach.load("run").snapshot
    snapshot.weights["action_net.weight"][:] = 0
    snapshot.weights["action_net.bias"][0] = lean
    snapshot.save(Path("run/checkpoint.npz"))
    _, out, err = command(capsys, "evaluate", "run", "--last", "--json")
    assert (json.loads(out)["mean_return"], "sampled actions score" in err) == (0, differs)


def test_a_trace_gives_each_steps_phase_signals_mask_and_what_fired(capsys):
    phases = "phases:\n  wait: {forbid: {turn: 4}, next: {go: {must: steps >= 2}}}\n  go: {final: true}\n"
    Path("dial.yaml").write_text(
        DIAL.replace("aim - 0.13, aim + 0.13", "-0.5, 0") + "signals: {twice: 2 * steps}\n" + phases
    )
    rows = json.loads(command(capsys, "preview", "dial.yaml", "--trace", "--json")[1])["trace"]
    assert [(row["phase"], row["allowed"]["turn"], row["transition"]) for row in rows[:3]] == [
        ("wait", [2, 3], None),
        ("wait", [2, 3], ["wait", "go"]),
        ("go", [2, 3, 4], None),
    ]
    assert (rows[0]["signals"], rows[0]["rules"]) == (
        {"twice": 2},
        ["phases.wait.forbid.turn", "rules.0.commands.turn"],
    )
    assert (
        "  transition wait -> go\nseed 3000000, step 3, phase go"
        in command(capsys, "preview", "dial.yaml", "--trace")[1]
    )
