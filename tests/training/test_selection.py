"""Which model a run keeps, and what it says of it."""

import json

import gymnasium as gym
import numpy as np
import pytest
from run_kit import LESSON, At, command, resume, train, write_config

import maskteach
from maskteach.lesson.loading import edit_lesson, lesson_from_text
from maskteach.runs.config import Config, Validation, load_config
from maskteach.runs.folder import RunFolder
from maskteach.runs.snapshot import Metadata, Snapshot
from maskteach.training.selection import Selection
from maskteach.training.trainer import Trainer


def play_off(models):
    """`models` gives, for each step count, a usual return and the seeds on which it falls."""

    def returns(steps, seeds):
        usual, falls = models[steps]
        return [-100.0 if seed in falls else usual for seed in seeds]

    def play(requests):
        played.extend(request.snapshot.metadata.steps for request in requests for _ in request.seeds)
        return [{"returns": returns(each.snapshot.metadata.steps, each.seeds)} for each in requests]

    selection, played = Selection(Validation(episodes=20, seed=0, playoff=100)), []
    for steps in models:
        selection.enter(Snapshot(Metadata(steps=steps), None, {}), returns(steps, range(20)))
    winner = selection.play_off(play).metadata
    return winner.steps, winner.score, len(played)


def test_a_model_that_was_lucky_in_validation_loses_the_play_off():
    assert play_off({1: (330.0, range(20, 100, 10)), 2: (315.0, [])}) == (2, 315, 40 + 80)


def test_one_unlucky_fall_does_not_rule_a_model_out():
    assert play_off({1: (305.0, []), 2: (320.0, [3])}) == (2, pytest.approx(315.8), 80)


def test_a_run_keeps_its_start_if_training_only_harms(tmp_path):
    def spoil(trainer):
        trainer.learner.model.policy.action_net.bias.data[:] = -5

    run = train(tmp_path, observers=[At(2, spoil)], validation={"playoff": 6})
    best = maskteach.load(run).snapshot.metadata
    assert (best.steps, best.score > RunFolder.open(run).validations()[-1]["validation"]["mean_return"]) == (
        0,
        True,
    )
    resume(run, steps=96)
    assert maskteach.load(run).snapshot.metadata == best


def test_until_a_trained_model_is_validated_the_last_is_the_best(tmp_path):
    def interrupt(trainer):
        trainer._take_scores(0)
        trainer.stop(hurry=True)

    run = train(tmp_path, observers=[At(20, interrupt)])
    assert (RunFolder.open(run).kept().metadata.steps, maskteach.load(run).snapshot.metadata.steps) == (0, 20)


def test_train_prints_untrained_beside_trained(tmp_path, capsys):
    config = write_config(tmp_path, "reward: {scale: 0.1}\n", "actions: [turn]\n")
    config.write_text(
        config.read_text()
        .replace("[8]}", "[8], ordered: [0]}")
        .replace("n_epochs: 2,", "n_epochs: 8, learning_rate: 0.02,")
    )
    _, output, _ = command(capsys, "train", "--config", config, "--steps", 320, "--out", tmp_path / "run")
    _, scored, _ = command(capsys, "evaluate", tmp_path / "run", "--episodes", 2, "--json")
    trained = json.loads(scored)["mean_return"]
    header, row = (line.split() for line in output.splitlines()[:2])
    assert (header[-2:], row, trained > 20) == (
        ["untrained", "trained"],
        ["mean", "return", "20.0", f"{trained:.1f}"],
        True,
    )


class Endless(gym.Env):
    """Only a command far from the middle ends an episode."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.MultiDiscrete([9])

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), -1.0, bool(action[0] == 8), False, {}


gym.register("SelectionEndless-v0", Endless, disable_env_checker=True)


def test_an_untrained_policy_that_never_ends_an_episode_does_not_stop_the_run(tmp_path):
    def learn(trainer):
        trainer.learner.model.policy.action_net.bias.data[:] = 5

    settings = {"steps": 8, "envs": 1, "policy": {"ordered": [0]}, "validation": {"episodes": 1}}
    config = Config(env="SelectionEndless-v0").changed(settings)
    with (
        Trainer(config, tmp_path / "run") as trainer,
        pytest.warns(UserWarning, match="never ends an episode"),
    ):
        trainer.run([At(1, learn)])
    assert (trainer.best.steps, trainer.best.score) == (8, -1)


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_fault_in_validation_stops_the_run_unless_its_lesson_is_gone(tmp_path, is_replaced):
    sound = lesson_from_text(LESSON)
    faulty = edit_lesson(sound, ("rules", 0, "when"), "1 / (episode_steps - 5)")
    config = load_config(write_config(tmp_path)).changed({"steps": 4})
    with Trainer(config, tmp_path / "run", faulty) as trainer:
        if is_replaced:
            with pytest.warns(UserWarning, match="since been replaced.*division by zero"):
                trainer.run([At(2, lambda trainer: trainer.set_lesson(sound))])
            assert trainer.best.steps == 4
        else:
            with pytest.raises(maskteach.LessonError, match="division by zero"):
                trainer.run()
