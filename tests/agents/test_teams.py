"""Agents that move at once, and the rules between them."""

import json

import gymnasium as gym
import numpy as np
import pytest
import supersuit
import torch
from pettingzoo import ParallelEnv
from run_kit import command
from sb3_contrib import MaskablePPO

import maskteach
from maskteach.agents.paths import Paths
from maskteach.callbacks import ActionMaskCallback, forget_lesson
from maskteach.errors import MaskError
from maskteach.runs.config import load_config
from maskteach.training.trainer import Trainer

CROWDED = {"agents": 4, "size": 6, "walls": 0.1, "max_cycles": 20}
CLAIMS = {"format": 2, "actions": ["job"], "claims": {"job": "choice"}}


class Jobs(ParallelEnv):
    """`a` leaves after two steps, and `c` joins after three."""

    possible_agents, metadata, render_mode = ("a", "b", "c"), {}, None
    state_space = gym.spaces.Box(0, 9, (1,))

    def __init__(self):
        self.taken = []

    def observation_space(self, agent):
        return self.state_space

    def action_space(self, agent):
        return gym.spaces.Discrete(3)

    def state(self):
        return np.array([self.time], np.float32)

    def reset(self, seed=None, options=None):
        self.time, self.agents = 0, ["a", "b"]
        return dict.fromkeys(self.agents, self.state()), {each: {} for each in self.agents}

    def step(self, actions):
        assert list(actions) == self.agents
        self.taken.append((self.time, actions))
        self.time += 1
        told = self.agents + ["c"] * (self.time == 3)
        ends = {each: self.time == (2 if each == "a" else 6) for each in told}
        self.agents = [each for each in told if not ends[each]]
        seen, paid, cuts = (dict.fromkeys(told, value) for value in (self.state(), 1.0, False))
        return seen, paid, ends, cuts, {each: {} for each in told}


def trained(lesson):
    model = MaskablePPO(
        "MlpPolicy", maskteach.pettingzoo_vec_env(game := Jobs()), 0.0, n_steps=48, batch_size=48, seed=0
    )
    return model.learn(144, callback=ActionMaskCallback(lesson)), game.taken


def test_no_two_agents_take_one_job_and_the_ratios_are_exact():
    assert any(len(set(actions.values())) < len(actions) for _, actions in trained({"actions": ["job"]})[1])
    model, taken = trained(CLAIMS)
    assert all(len(set(actions.values())) == len(actions) for _, actions in taken)
    assert {tuple(actions) for _, actions in taken} == {("a", "b"), ("b",), ("b", "c")}
    forget_lesson(model)  # the masks come from its rollout
    batch = next(model.rollout_buffer.get())
    _, now, _ = model.policy.evaluate_actions(batch.observations, batch.actions.flatten(), batch.action_masks)
    assert (batch.action_masks.sum(1) == 2).any() and torch.allclose(now, batch.old_log_prob, atol=1e-5)


def test_a_lesson_reads_which_agent_it_is_and_the_shared_state():
    rule = {"only": {"job": 'choice == (info["agent_index"] + info["state"][0]) % 3'}}
    for time, actions in trained({"format": 2, "actions": ["job"], "rules": [rule]})[1]:
        assert actions == {name: ("abc".index(name) + time) % 3 for name in actions}


def test_claims_are_refused_without_a_team():
    with pytest.raises(maskteach.errors.InputError, match="team"):
        MaskablePPO("MlpPolicy", gym.make("Acrobot-v1")).learn(8, callback=ActionMaskCallback(CLAIMS))


def test_supersuits_vec_env_takes_a_lesson():
    game = supersuit.pettingzoo_env_to_vec_env_v1(supersuit.black_death_v3(Paths(**CROWDED)))
    venv = supersuit.concat_vec_envs_v1(game, 2, base_class="stable_baselines3")
    lesson = {"format": 2, "actions": ["move"], "rules": [{"forbid": {"move": 0}}]}
    model = MaskablePPO("MlpPolicy", venv, n_steps=32, n_epochs=1).learn(
        256, callback=ActionMaskCallback(lesson)
    )
    assert set(model.rollout_buffer.actions.ravel()) == {1, 2, 3, 4}


def test_a_run_of_paths_never_collides_in_scoring_or_as_an_export_with_more_agents(tmp_path, capsys):
    small = {"steps": 64, "envs": 8, "env_kwargs": CROWDED, "validation": {"episodes": 2}}
    with Trainer(load_config("paths").changed(small), run := tmp_path / "run") as trainer:
        trainer.run()
    scores = json.loads(command(capsys, "evaluate", run, "--sample", "--no-gif", "--json")[1])
    assert (scores["collisions"], scores["arrived"] > 0) == (0, True)
    assert not command(capsys, "export", run, "--out", tmp_path / "agent")[0]
    agent, game = maskteach.load(tmp_path / "agent"), Paths(agents=12, size=10, max_cycles=30)
    with pytest.raises(MaskError, match="team"):
        agent.reset()
    (observations, infos), team = game.reset(seed=0), agent.team(game)
    while game.agents:
        observations, *_, infos = game.step(team.act(observations, infos, deterministic=False))
        assert not any(info["collisions"] for info in infos.values())
