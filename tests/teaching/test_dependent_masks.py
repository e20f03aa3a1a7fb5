"""Masks in which a choice depends on an earlier one of the same step, from the lesson to the env."""

import numpy as np
import pytest
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv
from teaching_envs import Board, Clock, lesson, pairs, small_model

from maskteach import MaskError, TaughtPolicy, teach
from maskteach.callbacks import ActionMaskCallback, TaughtEvalCallback

MOVES = """
actions: [piece, square]
rules:
  - {given: {piece: [1]}, allow: {square: [2, 3]}}
  - {given: {piece: [2]}, allow: {square: [0]}}
"""
LEGAL = {(0, square) for square in range(5)} | {(1, 2), (1, 3), (2, 0)}


def test_the_best_legal_move_is_learned_and_survives_saving(tmp_path):
    model = small_model(
        env := DummyVecEnv([Board] * 4), TaughtPolicy, n_steps=32, n_epochs=4, learning_rate=0.01
    )
    evaluation = TaughtEvalCallback(Board, every=640, episodes=1)
    model.learn(640, [ActionMaskCallback(lesson(MOVES)), evaluation])
    assert evaluation.last_mean_return == 1
    model.save(tmp_path / "model.zip")
    loaded = MaskablePPO.load(tmp_path / "model.zip", env, device="cpu")
    played = teach(Board(), lesson(MOVES), dependent=True)
    obs, _ = played.reset()
    assert loaded.predict(obs, deterministic=True, action_masks=played.action_masks())[0].tolist() == [1, 3]
    loaded.learn(128, ActionMaskCallback(lesson(MOVES)))
    assert {move for log in env.get_attr("log") for move in log} == LEGAL


def test_a_policy_that_cannot_honour_them_refuses():
    with pytest.raises(MaskError, match="cannot honour dependent masks"):
        small_model(Board()).learn(1, ActionMaskCallback(lesson(MOVES)))
    with pytest.raises(MaskError, match=r"only maskteach\.TaughtPolicy"):
        small_model(teach(Board(), lesson(MOVES))).learn(1)


def test_commands_under_the_phase_just_selected():
    text = """
    actions: [gait, push]
    selector: gait
    phases:
      back: {next: {forth: {may: true}}}
      forth: {next: {back: {may: true}}}
    rules:
      - {given: {gait: [back]}, commands: {push: [-1, -0.5]}}
      - {given: {gait: [forth]}, commands: {push: [0.5, 1]}}
    """
    env = teach(Clock(spaces.Box(-1, 1)), lesson(text), bins=9)
    model = small_model(env, TaughtPolicy).learn(64, ActionMaskCallback())
    gaits = model.rollout_buffer.actions[:, 0]
    pushes = np.array([push for _, [push] in env.unwrapped.log])
    assert set(gaits) == {0, 1} and (pushes * (2 * gaits - 1) >= 0.5).all()


def test_a_choice_that_would_leave_nothing_is_itself_forbidden():
    env = Clock(spaces.MultiDiscrete([3, 5]), lambda time: [[1, 1, 1], [0, 1, 0, 1, 0]])
    small_model(env, TaughtPolicy).learn(64, ActionMaskCallback(lesson(MOVES)))
    assert {move for _, move in pairs([env.log])} == {(0, 1), (0, 3), (1, 3)}
    taught = teach(env, lesson(MOVES))
    taught.reset()
    assert taught.teacher.explain([1, 1]) == "square = 1 is forbidden by rules.0.allow.square"
    assert "no choice" in taught.teacher.explain([2, 0])


def test_memory_grows_with_the_tables_given():
    text = "actions: [a, b, c, d, e, f]\nrules: [{given: {a: [0]}, allow: {f: [1]}}]"
    model = small_model(Clock(spaces.MultiDiscrete([30] * 6)), TaughtPolicy)
    model.learn(64, ActionMaskCallback(lesson(text)))
    assert model.rollout_buffer.action_masks.shape == (64, 6 * 30 + 30 * 30)
