"""Runs on other envs than the walker: `init`, configs, agents, and simulators that fail."""

import json
import re

import gymnasium as gym
import pytest
from teaching_envs import HALVES_PAIRS, OWN_PAIRS, pairs

import maskteach
from maskteach import MaskError
from maskteach.runs.agent import Agent
from maskteach.runs.building import config_lesson, make_env
from maskteach.runs.config import Config, load_config
from maskteach.runs.folder import RunFolder
from maskteach.ui.cli import main

SMALL = {"envs": 2, "ppo": {"n_steps": 16, "batch_size": 32, "n_epochs": 1}, "validation": {"episodes": 2}}


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    with pytest.raises(SystemExit) as exit:
        main(list(arguments))
    return exit.value.code


def train(*flags, **settings):
    with open("my.yaml", "w") as file:
        json.dump(SMALL | {"steps": 64} | settings, file)
    return run("train", "--config", "my.yaml", "--out", "run", *flags)


def play(agent, episodes=1, deterministic=True):
    env = agent.make_env()
    for seed in range(episodes):
        obs, info = env.reset(seed=seed)
        agent.reset(env)
        ended = False
        while not ended:
            obs, _, terminated, truncated, info = env.step(agent.act(obs, info, deterministic))
            ended = terminated or truncated
    return env


@pytest.mark.parametrize(
    "env_id",
    [
        "CartPole-v1",
        "Pendulum-v1",
        "Taxi-v4",
        "Blackjack-v1",
        "CliffWalking-v1",
        "teaching_envs:TeachingObsMask-v0",
        "teaching_envs:TeachingGrid-v0",
    ],
)
def test_starter_files_run_as_they_are(env_id, tmp_path, capsys):
    assert run("init", env_id, "--out", "new") == 0
    config = tmp_path / "new/config.yaml"
    config.write_text(config.read_text().replace("episodes: 20", "episodes: 1"))
    assert run("train", "--config", "new/config.yaml", "--out", "run", "--steps", "16") == 0
    assert RunFolder.open("run").snapshot("last").metadata.steps == 16

    lesson = tmp_path / "new/lesson.yaml"
    lesson.write_text(re.sub(r"(?m)^    # ", "    ", lesson.read_text()))
    assert maskteach.load_lesson(lesson).phases["opening"].rules
    status = run(
        "check", "new/lesson.yaml", "--config", "new/config.yaml", "--episodes", "1", "--steps", "20"
    )
    assert status == 0, capsys.readouterr().err


@pytest.mark.parametrize("source", ["Pendulum-v1", "Hopper-v5", "pup"])
def test_a_starter_for_sac_trains_and_has_no_setting_that_is_ignored(source, tmp_path, capsys):
    assert run("init", source, "--learner", "SAC") == 0
    config = tmp_path / "config.yaml"
    config.write_text(
        config.read_text().replace("episodes: 5, playoff: 15", "episodes: 1").replace("500", "8")
    )
    assert run("train", "--config", "config.yaml", "--out", "run", "--steps", "200") == 0
    assert "ignores" not in capsys.readouterr().err
    assert RunFolder.open("run").snapshot("last").optimizer["critic/count"] > 10


@pytest.mark.parametrize(("source", "learner"), [("CartPole-v1", "sac"), ("Pendulum-v1", "dqn")])
def test_init_refuses_a_learner_that_it_has_no_settings_for(source, learner, tmp_path, capsys):
    assert run("init", source, "--learner", learner) == 2 and "--learner" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_init_overwrites_nothing(tmp_path, capsys):
    (tmp_path / "lesson.yaml").write_text("mine")
    assert run("init", "CartPole-v1") == 2 and "exists already" in capsys.readouterr().err
    assert run("init", "CartPol-v1", "--out", "new") == 2 and "CartPole" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_env_and_a_teacher_from_modules_beside_the_config(tmp_path):
    (tmp_path / "teaching_mine.py").write_text(
        "import teaching_envs\ndef teacher(obs, info): return [obs[0] < 103] * 2 + [obs[0] >= 103] * 2"
    )
    settings = {"env": "teaching_mine:TeachingClock-v0", "lesson": "teaching_mine:teacher"}
    assert train("--seed", "1", "--num-workers", "2", **settings) == 0
    env = play(maskteach.load("run", allow_import=True), 20, deterministic=False)
    assert pairs([env.unwrapped.log]) == HALVES_PAIRS


def test_a_config_with_pixels(tmp_path):
    (tmp_path / "rule.yaml").write_text(
        "actions: [move]\nrules: [{when: 'obs[0] < 200', allow: {move: [1]}}]"
    )
    assert train(env="TeachingClock-v0", wrappers=["pixel_frames"], lesson="rule.yaml", steps=32) == 0
    agent = maskteach.load("run")
    assert agent.policy.observation_space.shape == (4, 84, 84) and agent.snapshot.metadata.score == 6


def test_scores_are_the_envs_own_reward_under_any_wrappers():
    wrappers = [{"ActionRepeat": {"repeat": 2, "gamma": 0.5}}, {"TimeLimit": {"max_episode_steps": 2}}]
    agent = Agent.untrained(Config(env="TeachingClock-v0", wrappers=wrappers), None)
    [episode] = agent.player([agent.make_env()]).play([0], lambda obs, masks: [1])
    assert (episode.total, episode.steps, episode.ending) == (4, 4, "truncated")


@pytest.mark.parametrize("kind", ["Info", "Method", "Obs"])
def test_an_agent_keeps_to_the_envs_own_mask(kind):
    env = play(Agent.untrained(Config(env=f"Teaching{kind}Mask-v0"), None), 30, deterministic=False)
    assert pairs([env.unwrapped.log]) == OWN_PAIRS


def test_an_agent_cannot_forget_masks():
    agent = Agent.untrained(Config(env="Taxi-v4"), None)
    obs, info = gym.make("Taxi-v4").reset(seed=0)
    with pytest.raises(MaskError, match=r"agent\.reset\(\)"):
        agent.act(obs, info)
    agent.reset()
    with pytest.raises(MaskError, match=r'info\["action_mask"\] is missing'):
        agent.act(obs, {})
    with pytest.raises(MaskError, match=r"agent\.reset\(env\)"):
        Agent.untrained(Config(env="TeachingMethodMask-v0"), None).reset()


@pytest.mark.parametrize(
    ("fault", "call", "after", "message"),
    [
        ("hang", "step", 40, "worker 0 hung for 2 s in step()"),
        ("hang", "reset", 8, "worker 0 hung for 2 s in reset()"),
        ("die", "step", 40, "worker 0 died with exit code 7 in step()"),
        ("die", "reset", 8, "worker 0 died with exit code 7 in reset()"),
        ("die", "reset", 1, "worker 0 died with exit code 7 in reset()"),
        ("raise", "step", 40, "ConnectionError: the simulator went away"),
    ],
)
def test_a_failing_simulator_is_named_and_the_run_is_saved(fault, call, after, message, capsys):
    kwargs = {"fault": fault, "call": call, "after": after}
    timeout = 2 if fault == "hang" else 60
    assert (
        train(
            "--num-workers", "2", env="TeachingUnreliable-v0", env_kwargs=kwargs, timeout=timeout, steps=999
        )
        == 2
    )
    err = capsys.readouterr().err
    assert message in err and "--resume" in err
    assert RunFolder.open("run").snapshot("last").metadata.updates == (2 if after > 1 else 0)


@pytest.mark.parametrize(("name", "mark"), [("taxi", 7.5), ("lunar-lander", 200), ("pendulum", -200)])
def test_a_shipped_lesson_fits_its_env_and_is_advice_not_a_script(name, mark):
    assert run("check", name, "--config", name, "--episodes", "3") == 0
    config = load_config(name)
    agent = Agent.untrained(config, config_lesson(config))
    episodes = agent.player([make_env(config) for _ in range(8)]).play(range(8), agent.choose)
    assert sum(episode.total for episode in episodes) / 8 < mark


def test_pendulum_is_learned_from_its_shipped_config():
    assert run("train", "--config", "pendulum", "--steps", "5120", "--seed", "1", "--out", "run") == 0
    assert maskteach.load("run").snapshot.metadata.score > -260
