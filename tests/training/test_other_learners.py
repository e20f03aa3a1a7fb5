"""Runs with SAC, DQN and recurrent PPO have all that runs have."""

import json
import shutil

import learner_envs
import numpy as np
import pytest
from run_kit import LESSON, At, command, last, resume, train, write_config

import maskteach
from maskteach.lesson.loading import lesson_from_text
from maskteach.runs.config import Config
from maskteach.runs.defaults import config_for
from maskteach.runs.folder import RunFolder
from maskteach.runs.watching import decide
from maskteach.training.trainer import Trainer

EACH = pytest.mark.parametrize("learner", ["sac", "dqn", "recurrent"])
OFF_POLICY = {"learning_starts": 8, "batch_size": 8, "buffer_size": 40}
SMALL = {"sac": OFF_POLICY, "dqn": OFF_POLICY, "checkpoint_seconds": 1e-9}


@pytest.fixture(autouse=True)
def short_updates(monkeypatch):
    monkeypatch.setattr("maskteach.runs.adapters.off_policy.DECISIONS", 16)


@EACH
def test_edits_a_stop_and_a_resume_replay_to_the_same_weights(learner, tmp_path, capsys):
    edited, executed = lesson_from_text(LESSON.replace("[-0.5, 0.5]", "[0.25, 0.5]")), []

    def note(trainer):
        executed.extend(trainer.learner.monitor.choices.ravel().tolist())

    edit = At(20, lambda trainer: trainer.set_lesson(edited))
    run = train(tmp_path, observers=[edit, At(46, lambda trainer: trainer.stop())], learner=learner, **SMALL)
    stopped = last(run).weights
    resume(run, [At(steps, note) for steps in range(48, 64, 2)])
    assert set(executed) <= {5, 6} and len(executed) == 16
    assert any((array != stopped[name]).any() for name, array in last(run).weights.items())
    status, out, err = command(capsys, "train", "--replay", run, "--out", tmp_path / "again")
    assert not status and "the weights are the same" in out, err
    result = json.loads(command(capsys, "evaluate", run, "--last", "--json", "--episodes", 2)[1])
    assert 25 <= result["mean_return"] <= 30 and result["mask_violations"] == 0


@pytest.mark.parametrize("learner", ["sac", "dqn"])
def test_a_resumed_run_has_its_replay(learner, tmp_path):
    kept = {}
    keep = At(64, lambda trainer: kept.update(vars(trainer.learner.model.replay_buffer)))
    run = train(tmp_path, observers=[keep], learner=learner, **SMALL)
    with Trainer(RunFolder.open(run).config(), run, resume=True) as trainer:
        replay = trainer.learner.model.replay_buffer
    assert replay.full and 1 < len(list(run.glob("replay/*"))) <= 22
    for name in ("observations", "actions", "rewards", "dones"):
        assert (getattr(replay, name) == kept[name]).all() and kept[name].any()
    max(run.glob("replay/*"), key=lambda path: int(path.stem.partition("-")[2])).write_bytes(b"PK")
    with pytest.raises(maskteach.RunError, match="damaged"):
        resume(run, steps=80)
    shutil.rmtree(run / "replay")
    with pytest.warns(UserWarning, match="the replay starts empty"):
        resume(run, steps=80)
    assert last(run).metadata.steps == 80


def test_compare_takes_learners(tmp_path, capsys):
    flags = [word for name in ("ppo", "sac", "dqn", "recurrent") for word in ("--learner", name)]
    status, out, err = command(
        capsys,
        "compare",
        "--config",
        write_config(tmp_path),
        *flags,
        "--seeds",
        1,
        "--episodes",
        1,
        "--json",
        "--out",
        tmp_path / "c",
    )
    assert not status, err
    variants = json.loads(out)["variants"]
    learners = [RunFolder.open(tmp_path / "c" / each["runs"][0]["run"]).config().learner for each in variants]
    assert (
        learners == ["ppo", "sac", "dqn", "recurrent"] == [each["name"].split(" + ")[1] for each in variants]
    )


def test_the_flag_finds_settings_that_suit_it(capsys):
    assert [config_for(None, lesson, "sac").lesson for lesson in (None, "march", "none")] == [
        "walk",
        "march",
        None,
    ]
    assert config_for(None, "march", "SAC").sac == config_for("walk-sac", None).sac != Config(env="x").sac
    assert "learner: this should be" in command(capsys, "train", "--learner", "td3")[2]
    assert "to be in order" in command(capsys, "train", "--config", "taxi", "--learner", "sac")[2]


def played(agent, seed):
    env = agent.make_env()
    (obs, info), total, is_over = env.reset(seed=seed), 0, False
    agent.reset(env)
    while not is_over:
        obs, reward, terminated, truncated, info = env.step(agent.act(obs, info))
        total, is_over = total + reward, terminated or truncated
    return total, env.unwrapped


def test_sac_learns_to_charge_to_the_brim_and_no_further(tmp_path):
    settings = {
        "steps": 600,
        "envs": 2,
        "policy": {"layers": [16]},
        "reward": {"scale": 10},
        "validation": {"episodes": 2},
    }
    sac = {"learning_starts": 50, "batch_size": 32, "learning_rate": 0.01, "gamma": 0.5, "temperature": 0.01}
    config = Config(env="LearnerBattery-v0", learner="sac").changed(settings | {"sac": sac})
    with Trainer(config, tmp_path / "run", learner_envs.CHARGING) as trainer:
        trainer.run()
        assert max(max(env.unwrapped.overshoots) for env in trainer.learner.envs.envs) <= 0
    _, battery = played(maskteach.load(tmp_path / "run"), 1)
    assert battery.charge > 0.97 and max(battery.overshoots) <= 0
    assert played(maskteach.Agent.untrained(config, learner_envs.CHARGING), 1)[1].charge < 0.8


def test_a_recurrent_run_remembers_in_validation_and_as_an_agent(tmp_path):
    ppo = {"n_steps": 16, "batch_size": 128, "n_epochs": 4, "learning_rate": 0.01}
    config = Config(env="LearnerRecall-v0", learner="recurrent").changed(
        {"steps": 1536, "ppo": ppo, "policy": {"memory": 16}}
    )
    with Trainer(config, tmp_path / "run") as trainer:
        trainer.run()
    first, *_, final = (row["validation"]["mean_return"] for row in trainer.folder.validations())
    agent = maskteach.load(tmp_path / "run")
    assert first < 0.8 and final == 1 and [played(agent, seed)[0] for seed in range(10)] == [1] * 10


@EACH
def test_the_windows_view_gets_allowed_choices_and_their_chances(learner):
    agent = maskteach.Agent.untrained(Config(env="LearnerBattery-v0", learner=learner), learner_envs.CHARGING)
    player = agent.player([agent.make_env()])
    player.start(slot := player.slots[0], 0)  # the charge is 0.93, so commands end at 0.28
    [choice], [chances] = decide(agent, *player.inputs([slot]))
    player.advance([slot], lambda *_: [[choice]])
    assert choice <= 12.8 and np.isclose(sum(chances[:14]), 1) and slot.episode.violations == 0
