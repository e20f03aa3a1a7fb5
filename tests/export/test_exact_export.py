"""An exported agent acts as its run does, without torch."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import learner_envs
import numpy as np
import pytest
from run_kit import Dial, command

import maskteach
from maskteach import MaskError, RunError
from maskteach.export.exact import export
from maskteach.lesson.loading import lesson_from_text
from maskteach.runs.agent import Agent
from maskteach.runs.config import Config
from maskteach.runs.folder import TRAINED

DATA = Path(__file__).parent.parent / "data"
PACKING = lesson_from_text(learner_envs.PACKING)
DEPENDENT = lesson_from_text(
    "actions: [gait, a, b, c, d]\nrules: [{given: {gait: [0, 1]}, allow: {a: [3, 4]}}]"
)
CASES = {
    "dict": ({"env": "LearnerKnapsack-v0", "show": ["count"]}, PACKING),
    "stock": ({"env": "Taxi-v4", "policy": {"kind": "stock"}}, None),
    "dqn": ({"env": "LearnerKnapsack-v0", "learner": "dqn"}, PACKING),
    "recurrent": ({"env": "LearnerRecall-v0", "learner": "recurrent"}, None),
    "sac": ({"env": "LearnerBattery-v0", "learner": "sac"}, learner_envs.CHARGING),
    "commands": ({"env": "Pendulum-v1", "policy": {"layer_norm": True}}, None),
    "dependent": ({"env": "maskteach/Walker-v0"}, DEPENDENT),
    "uneven": ({"env": "ExportUneven-v0", "policy": {"ordered": [0, 9]}}, None),
    "pixels": ({"env": "CartPole-v1", "wrappers": [{"pixel_frames": {"size": 36}}]}, None),
}


class Uneven(Dial):
    action_space = gym.spaces.MultiDiscrete([3] * 9 + [40, 500])


gym.register("ExportUneven-v0", Uneven, max_episode_steps=5)


def actions(agent, deterministic=True, steps=40):
    found = []
    with agent.make_env() as env:
        for seed in range(2):
            (obs, info), is_over = env.reset(seed=seed), False
            agent.reset(env)
            while not is_over and len(found) < steps * (seed + 1):
                found.append(agent.act(obs, info, deterministic))
                obs, _, terminated, truncated, info = env.step(found[-1])
                is_over = terminated or truncated
    return np.array(found)


def stirred(case):
    settings, lesson = CASES[case]
    agent = Agent.untrained(Config.model_validate(settings), lesson)
    rng = np.random.default_rng(0)
    for param in agent.policy.parameters():
        param.data += param.new_tensor(rng.normal(0, 0.3 / np.sqrt(param.shape[-1] or 1), param.shape))
    return agent


@pytest.mark.parametrize("case", CASES)
def test_each_kind_of_policy_acts_alike(case, tmp_path, monkeypatch):
    monkeypatch.setattr("maskteach.export.exact.CHECKED_DECISIONS", 10)
    export(agent := stirred(case), tmp_path)
    exported = maskteach.load(tmp_path)
    own = actions(agent)
    assert len(np.unique(own)) > 1 or case == "pixels"
    assert np.allclose(actions(exported), own, atol=1e-5)
    assert len(actions(exported, deterministic=False)) > 1  # a forbidden action would raise


def test_the_walker_acts_without_torch_or_its_env(tmp_path, capsys):
    assert not command(capsys, "export", TRAINED, "--out", tmp_path / "agent")[0]
    agent, steps = maskteach.load(TRAINED), []
    with agent.make_env() as env:
        obs, info = env.reset(seed=0)
        agent.reset()
        for _ in range(300):
            steps.append(
                [
                    obs.tolist(),
                    {key: info[key] for key in ("left_contact", "right_contact")},
                    agent.act(obs, info).tolist(),
                ]
            )
            obs, _, _, _, info = env.step(steps[-1][2])
    code = """
import json, sys, numpy as np, maskteach
agent = maskteach.load("agent")
agent.reset()
same = [agent.act(np.float32(obs), info).tolist() == action for obs, info, action in json.load(sys.stdin)]
print(sum(same), sorted({"torch", "stable_baselines3", "Box2D"} & set(sys.modules)))
"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, input=json.dumps(steps), capture_output=True, text=True
    )
    assert done.stdout.strip() == "300 []", done.stderr


def test_an_export_of_format_1_acts_as_it_did():
    agent = maskteach.load(DATA / "exported" / "agent")
    assert np.allclose(
        actions(agent, steps=5), json.loads((DATA / "exported" / "expected.json").read_text()), atol=1e-5
    )


def test_the_lesson_goes_by_the_action_that_was_executed():
    agent = stirred("dict")
    obs, info = (env := agent.make_env()).reset(seed=0)
    agent.reset()
    asked = agent.act(obs, info)
    obs, *_, info = env.step(other := (asked + 1) % 6)
    with pytest.raises(MaskError, match="the action 9 is not in Discrete"):
        agent.act(obs, info, executed=9)
    agent.act(obs, info, executed=other)
    assert f"since(item, {other}) = 1" in agent.teacher.explain(other)
    assert "since" not in agent.teacher.explain(asked)


@pytest.mark.parametrize("name", ["agent.json", "policy.onnx", "lesson.yaml", "config.yaml"])
def test_a_damaged_export_is_refused(name, tmp_path):
    file = shutil.copytree(DATA / "exported" / "agent", tmp_path / "agent") / name
    data = file.read_bytes()
    file.write_bytes(data[: max(data.rfind(b"\n", 0, len(data) // 2), 100)])
    with pytest.raises(RunError, match=f"{name}: this file is cut off"):
        maskteach.load(file.parent)
    file.unlink()
    with pytest.raises(RunError, match=f"{name}: this file is missing"):
        maskteach.load(file.parent)


def test_export_overwrites_nothing_but_an_export(tmp_path, capsys):
    (tmp_path / "lesson.yaml").write_text("mine")
    status, _, err = command(capsys, "export", TRAINED, "--out", tmp_path)
    assert (status, "not an empty folder" in err, (tmp_path / "lesson.yaml").read_text()) == (2, True, "mine")
