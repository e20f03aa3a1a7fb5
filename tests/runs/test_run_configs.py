"""Configs and flags as people type them. A bad one ends with status 2 before any training."""

import io
import sys

import pytest
from run_kit import CONFIG, LESSON, command, write_config

from maskteach.errors import RunError
from maskteach.runs.building import config_lesson, make_env
from maskteach.runs.config import load_config
from maskteach.runs.defaults import baseline_for, config_for
from maskteach.runs.plan import plan_run
from maskteach.ui.terminal import show


@pytest.mark.parametrize(
    ("old", "new", "encoding"),
    [
        ("\n", "  # gr\u00f6\u00dfer\r\n", "utf-16"),
        ("\n", "  # gr\u00f6\u00dfer\r\n", "cp1252"),
        ("env:", "---\nENV:", "utf-8-sig"),
        ("n_steps: 8", "N-Steps: '8'", "utf-8"),
        ("steps: 64", "steps: 6.4e1", "utf-8"),
        ("steps: 64", "steps: 6_4", "utf-8"),
        ("[8]", "8", "utf-8"),
        ("lesson.yaml", ".\\lesson.yaml", "utf-8"),
    ],
)
def test_however_it_is_saved_it_is_the_same_config(tmp_path, old, new, encoding):
    (tmp_path / "other.yml").write_bytes(CONFIG.replace(old, new).encode(encoding))
    assert load_config(tmp_path / "other.yml").to_data() == load_config(write_config(tmp_path)).to_data()


@pytest.mark.parametrize("name", ["my lessons/\u00fcbung 1.yaml", "plain", "./walker"])
@pytest.mark.parametrize("is_inside", [False, True])
def test_a_lessons_path_is_relative_to_the_config(tmp_path, monkeypatch, name, is_inside):
    (folder := tmp_path / "my project").mkdir()
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text("name: mine\n" + LESSON)
    (folder / "c.yaml").write_text(CONFIG.replace("lesson.yaml", name), encoding="utf-8")
    monkeypatch.chdir(folder if is_inside else tmp_path)
    assert config_lesson(load_config("c.yaml" if is_inside else "my project/c.yaml")).name == "mine"


def test_an_envs_arguments_are_read_by_its_signature(tmp_path):
    more = "env_kwargs: {Slippery: no, AT: '2e1', spoil: '7', Max-Episode-Steps: '3'}"
    env = make_env(load_config(write_config(tmp_path, more)))
    dial = env.unwrapped
    assert (dial.slippery, repr(dial.at), dial.spoil, env.spec.max_episode_steps) == (False, "20", "7", 3)


@pytest.mark.parametrize("text", ["200000", "200_000", "2e5", "2E+5"])
def test_flags_take_numbers_as_files_do(tmp_path, capsys, monkeypatch, text):
    def stop(*arguments):
        sys.exit(plan_run(*arguments).config.steps)

    monkeypatch.setattr("maskteach.runs.plan.plan_run", stop)
    assert command(capsys, "train", "--steps", text, "--out", tmp_path)[0] == 200_000


@pytest.mark.parametrize(
    ("old", "new", "start", "cause"),
    [
        ("steps: 64", "stepz: 64", "3: stepz", "did you mean 'steps'?"),
        ("steps: 64", "steps: 200,000", "3: steps", "not a number"),
        ("steps: 64", "steps: 0.5", "3: steps", "not a whole number"),
        ("steps: 64", "steps: 0", "3: steps", "greater than or equal to 1"),
        ("steps: 64", "bins: 1e6", "3: bins", "less than or equal to 1001"),
        ("envs: 2", "envs: 1e6", "4: envs", "less than or equal to 4096"),
        ("n_epochs: 2", "gamma: 0,99", "6", "decimal comma"),
        ("n_epochs: 2", "learning_rate: 1e300", "6: ppo.learning_rate", "less than or equal to"),
        ("batch_size: 8", "batch_size: 5", "6: ppo.batch_size", "would hold one step"),
        ("RunKitDial", "RunKitDail", "1: env", "RunKitDial"),
        ("lesson.yaml", "leson.yaml", "2: lesson", "no such file"),
        ("steps: 64", "env_kwargs: {slipery: true}", "3: env_kwargs", "slipery"),
        ("steps: 64", "env_kwargs: {slippery: maybe}", "3: env_kwargs", "write true or false"),
        ("steps: 64", "stages: [{name: a}, {name: b}]", "3: stages.0", "add `promote_at`"),
        (CONFIG, "", "1", "empty"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_config_is_named_with_its_line_and_key(tmp_path, capsys, old, new, start, cause):
    (config := write_config(tmp_path)).write_text(CONFIG.replace(old, new))
    status, _, error = command(capsys, "train", "--config", config, "--out", tmp_path / "run")
    assert (status, (tmp_path / "run").exists()) == (2, False)
    assert error.startswith(f"error: {config}:{start}: ")
    assert cause in error


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train --steps many", "--steps"),
        ("train --steps 0", "give 1 or more"),
        ("train --seed 3e9", "seed: this should be less than"),
        ("train --lesson walkr", "did you mean 'walk'?"),
        ("train --lesson config.yaml", "pass it with --config"),
        ("train --config lesson.yaml", "pass it with --lesson"),
        ("train --config config.yaml --out lesson.yaml/run", "cannot be written"),
        ("train --resume", "there is no run"),
        ("train --resume --out absent", "no such run folder"),
        ("evaluate .", "run.json: this file is missing"),
    ],
)
def test_a_bad_flag_is_named(tmp_path, capsys, monkeypatch, arguments, cause):
    monkeypatch.chdir(write_config(tmp_path).parent)
    status, _, error = command(capsys, *arguments.split())
    assert (status, cause in error) == (2, True), error
    assert sorted(path.name for path in tmp_path.iterdir()) == ["config.yaml", "lesson.yaml"]


def test_output_survives_a_terminal_that_lacks_a_letter(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(data := io.BytesIO(), "cp1252", newline=""))
    show("h\u00fcfte \u8e0f\x1b")
    assert data.getvalue() == b"h\xfcfte \\u8e0f\\x1b\n"


def test_an_effort_cost_needs_commands(tmp_path, capsys):
    config = write_config(tmp_path, "reward: {effort_cost: 1}\n", lesson="actions: [turn]\n")
    config.write_text(config.read_text().replace("layers: [8]", "ordered: []"))
    status, _, error = command(capsys, "train", "--config", config, "--out", tmp_path / "run")
    assert (status, "config.yaml:8: reward.effort_cost: no action is a command" in error) == (2, True)


@pytest.mark.parametrize(
    ("number", "name", "settings"),
    [
        (1, "walker", "walker"),
        (1, "mine", "walker-plain"),
        (1, "crouch", "walker-plain"),
        (1, None, "walk-untaught"),
        (2, "mine", "walk"),
        (2, "walker", "walk"),
        (2, "walk-classic", "walk-classic"),
    ],
)
def test_a_lesson_alone_takes_settings_that_suit_it(tmp_path, number, name, settings):
    text = f"format: {number}\nname: {name}\nenv: maskteach/Walker-v0\nactions: [a]"
    (lesson := tmp_path / "my.yaml").write_text(text)
    config = config_for(None, str(lesson) if name else "none")
    wanted = load_config(settings)
    assert (config.policy, config.ppo, config.reward) == (wanted.policy, wanted.ppo, wanted.reward)


@pytest.mark.parametrize("name", ["walk", "walker"])
def test_no_lesson_is_tried_on_the_same_kind_of_network(name):
    assert baseline_for(load_config(name)).ppo == load_config(f"{name}-untaught").ppo


def test_a_config_changes_only_what_it_names_in_its_base(tmp_path):
    (path := tmp_path / "c.yaml").write_text("Base: Walk\nsteps: 5\nPPO: {N-Epochs: 1}\n")
    assert (
        load_config(path).to_data()
        == load_config("walk").changed({"steps": 5, "ppo": {"n_epochs": 1}}).to_data()
    )
    path.write_text("steps: 5\nbase: wallk\n")
    with pytest.raises(
        RunError, match=r"c.yaml:2: base: there is no shipped config 'wallk'; did you mean 'walk'"
    ):
        load_config(path)
