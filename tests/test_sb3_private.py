"""What maskteach relies on in SB3's private parts, and that it does so in one place."""

import ast
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env

import maskteach
from maskteach import sb3_private


def taxi_model():
    env = maskteach.teach(make_vec_env(lambda: gym.make("Taxi-v4"), 2, seed=0))
    return MaskablePPO("MlpPolicy", env, n_steps=4, batch_size=8, n_epochs=1, seed=0)


def test_a_rollout_starts_from_the_last_observation_and_a_restart_replaces_it():
    model = taxi_model()
    callback = sb3_private.prepare_rollouts(model)
    model.collect_rollouts(model.env, callback, model.rollout_buffer, 4)
    before = sb3_private.last_observation(model).copy()
    sb3_private.restart_episodes(model)
    first = sb3_private.last_observation(model).copy()
    model.collect_rollouts(model.env, callback, model.rollout_buffer, 4)
    assert first.tolist() != before.tolist()
    assert model.rollout_buffer.observations[0].ravel().tolist() == first.tolist()
    assert model.rollout_buffer.episode_starts[:2].tolist() == [[1, 1], [0, 0]]


def test_acting_is_predicting():
    model, obs = taxi_model(), np.arange(6)
    masks = np.eye(6, dtype=bool) | np.eye(6, dtype=bool)[::-1]
    acted = sb3_private.act(model.policy, torch.tensor(obs), masks, True)
    assert acted.tolist() == model.predict(obs, deterministic=True, action_masks=masks)[0].tolist()


def test_seeds_are_taken_once_and_indices_become_lists():
    venv = make_vec_env("CartPole-v1", 3)
    venv.seed(7)
    assert [sb3_private.take_seeds(venv) for _ in range(2)] == [[7, 8, 9], [None] * 3]
    assert [sb3_private.env_indices(venv, each) for each in (None, 1, (2, 0))] == [[0, 1, 2], [1], [2, 0]]


def test_no_other_module_touches_these():
    def private(path):
        """But for the methods that it overrides."""
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        used = {node.attr for node in nodes if isinstance(node, ast.Attribute) and node.attr.startswith("_")}
        return used - {node.name for node in nodes if isinstance(node, ast.FunctionDef)}

    root = Path(__file__).parent.parent
    theirs = private(root / "maskteach" / "sb3_private.py") - {
        "_seeds"
    }  # a name that others use for their own
    paths = [path for folder in ("maskteach", "callbacks", "ui") for path in (root / folder).rglob("*.py")]
    assert [path.name for path in paths if private(path) & theirs] == ["sb3_private.py"]
