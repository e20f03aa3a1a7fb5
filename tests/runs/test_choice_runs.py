"""Problems of choice, from `init` to `agent.onnx`."""

import json

import choice_envs
import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from choice_envs import EXAMPLES, WORKSHOP
from corridor import command, result
from gymnasium import spaces

import maskteach
from maskteach.runs.choice_starter import features
from maskteach.runs.config import load_config
from maskteach.runs.starter import starter
from maskteach.training.trainer import Trainer

SMALL = {
    "steps": 600,
    "envs": 8,
    "actors": 1,
    "ppo": {"n_steps": 25, "batch_size": 100},
    "validation": {"episodes": 2},
}
SHOP = "job_shop:JobShop-v0"


def trained(config, out, **changes):
    with Trainer(load_config(config).changed(SMALL | changes), out) as trainer:
        trainer.run()
    return out


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    out = tmp_path_factory.mktemp("shop") / "run"
    return trained(EXAMPLES / "job_shop" / "config.yaml", out, env_kwargs={"jobs": 5, "machines": 4})


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workshop")
    (folder / "lesson.yaml").write_text(WORKSHOP)
    (folder / "config.yaml").write_text(
        f"format: 1\nenv: {choice_envs.__name__}:Workshop-v0\nlesson: lesson.yaml"
    )
    return trained(folder / "config.yaml", folder / "run")


@pytest.mark.parametrize(("name", "env"), [("job_shop", SHOP), ("knapsack", "knapsack:Knapsack-v0")])
def test_an_example_has_the_config_that_init_writes_and_both_lessons_pass(name, env, tmp_path, capsys):
    assert starter(env).files["config.yaml"] == (EXAMPLES / name / "config.yaml").read_text()
    command(capsys, "init", env, "--out", tmp_path)
    for folder in tmp_path, EXAMPLES / name:
        printed = command(capsys, "check", folder / "lesson.yaml", "--config", folder / "config.yaml")
        assert "0 error(s), 0 warning(s)" in printed.out + printed.err


def test_init_takes_the_envs_arguments(tmp_path, capsys):
    command(capsys, "init", SHOP, "--env-arg", "jobs=6", "--env-arg", "machines = 3", "--out", tmp_path)
    assert load_config(tmp_path / "config.yaml").env_kwargs.items() >= {"jobs": 6, "machines": 3}.items()
    assert "NAME=VALUE" in command(capsys, "init", SHOP, "--env-arg", "jobs", status=2).err


def test_features_are_written_for_rows_and_not_for_a_board():
    assert features(spaces.Box(0, 1, (6, 2)), spaces.Discrete(6, start=1)) == {
        "column_0": "obs[choice - 1, 0]",
        "column_1": "obs[choice - 1, 1]",
    }
    assert not any(features(spaces.Box(0, 1, shape), spaces.Discrete(6)) for shape in [(6,), (6, 6), (7, 2)])


def test_evaluate_sets_the_policy_beside_the_rule_and_writes_its_best_tries(shop, tmp_path, capsys):
    flags = "--last", "--allow-import", "--no-gif", "--episodes", 3, "--env-arg", "jobs=8"
    scores = result(capsys, "evaluate", shop, *flags, "--tries", 16, "--actions", tmp_path / "plays.jsonl")
    others, best = scores["baselines"], scores["best_of_tries"]
    assert best["makespan"] < others["random"]["makespan"] and best["makespan"] <= others["rule"]["makespan"]
    assert 0.5 < others["agreement"] <= 1
    env = gym.make(SHOP, jobs=8, machines=4)
    for line, total in zip((tmp_path / "plays.jsonl").read_text().splitlines(), best["returns"], strict=True):
        play = json.loads(line)
        env.reset(seed=play["seed"])
        assert sum(env.step(action)[1] for action in play["actions"]) == total == play["return"]
    assert "the rule alone" in command(capsys, "evaluate", shop, *flags).out
    assert env.unwrapped.render().shape == (158, 640, 3)


@pytest.mark.parametrize(("run", "env"), [("shop", SHOP), ("workshop", "choice_envs:Workshop-v0")])
def test_an_agent_its_export_and_agent_onnx_act_alike_on_a_larger_instance(
    run, env, request, tmp_path, capsys
):
    run, env = request.getfixturevalue(run), gym.make(env, jobs=9, machines=6)
    report = result(capsys, "export", run, "--last", "--allow-import", "--out", tmp_path / "agent")
    assert report["agent_onnx"]["written"] and "fixed_sizes" not in report["agent_onnx"], report
    agents = [
        maskteach.load(run, which="last", allow_import=True),
        maskteach.load(tmp_path / "agent", allow_import=True),
    ]
    graph = onnxruntime.InferenceSession(tmp_path / "agent" / "agent.onnx")
    inputs = {each.name: each for each in graph.get_inputs()}
    (obs, info), state, is_over = (
        env.reset(seed=1),
        np.zeros((2, inputs["state"].shape[1]), np.float32),
        False,
    )
    for agent in agents:
        agent.reset(env)
    while not is_over:
        feed = {f"observation.{key}": part for key, part in obs.items()}
        feed |= {"mask": env.unwrapped.action_masks()} if "mask" in inputs else {}
        action, state, fault = graph.run(
            None, {key: np.stack([part] * 2) for key, part in feed.items()} | {"state": state}
        )
        assert not fault.any() and all(np.array_equal(agent.act(obs, info), action[1]) for agent in agents)
        ours, theirs = (np.hstack(agent.probabilities()) for agent in agents)
        assert ours == pytest.approx(theirs, abs=1e-4) and ours[:9].sum() == pytest.approx(1)
        assert ours[:9].argmax() == action[1].flat[0]
        obs, _, is_over, _, info = env.step(action[1])
    feed = {key: np.stack([part] * 2) for key, part in feed.items()} | {"state": state}
    feed |= (
        {"mask": feed["mask"] & False}
        if "mask" in feed
        else {"observation.done": np.ones((2, 9), np.float32)}
    )
    action, same, fault = graph.run(None, feed)
    assert (fault == 2).all() and (action == -1).all() and (same == state).all()


def test_a_run_resumes_and_another_starts_from_it_on_larger_shops(shop, tmp_path, capsys):
    changes = SMALL | {"actors": 2, "env_kwargs": {"jobs": 7, "machines": 3}}
    config = load_config(EXAMPLES / "job_shop" / "config.yaml").changed(changes)
    (tmp_path / "config.yaml").write_text(json.dumps(config.to_data()))
    flags = "--out", tmp_path / "run", "--allow-import"
    command(capsys, "train", "--config", tmp_path / "config.yaml", "--from", shop, "--steps", 200, *flags)
    command(capsys, "train", "--resume", "--steps", 400, *flags)
    assert maskteach.load(tmp_path / "run", which="last", allow_import=True).snapshot.metadata.steps >= 400


def test_other_learners_are_refused_with_the_reason(tmp_path, capsys):
    flags = "--config", EXAMPLES / "knapsack" / "config.yaml", "--out", tmp_path / "run"
    assert "ppo" in command(capsys, "train", *flags, "--learner", "dqn", status=2).err
