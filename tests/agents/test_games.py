"""Turn-taking games of PettingZoo."""

import io
import json

import numpy as np
import pettingzoo
import pytest
from PIL import Image
from run_kit import command, last
from sb3_contrib import MaskablePPO

import maskteach
from maskteach.callbacks import ActionMaskCallback
from maskteach.errors import RunError
from maskteach.runs.config import load_config
from maskteach.runs.starter import starter, write_starter
from maskteach.training.trainer import Trainer

GAME = "classic/tictactoe-v3"
SMALL = {
    "steps": 600,
    "envs": 4,
    "ppo": {"n_steps": 16, "batch_size": 64, "n_epochs": 1},
    "validation": {"every": 600, "episodes": 4},
}
NO_CENTRE = {"format": 2, "actions": ["cell"], "rules": [{"forbid": {"cell": 4}}], "on_empty": "skip"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    write_starter(starter(GAME), folder := tmp_path_factory.mktemp("game"))
    with Trainer(load_config(folder / "config.yaml").changed(SMALL), folder / "run") as trainer:
        trainer.run()
    return folder / "run"


def test_a_seat_gets_the_reward_of_the_move_that_beats_it():
    venv, rng, rewards = maskteach.pettingzoo_vec_env(GAME, games=4), np.random.default_rng(0), []
    venv.seed(0)
    venv.reset()
    for _ in range(60):
        masks = np.stack(venv.env_method("action_masks"))
        _, paid, dones, infos = venv.step((masks * (1 + rng.random(masks.shape))).argmax(1))
        assert not paid[~dones].any()
        for index in np.flatnonzero(dones):
            won, lost = (
                sum(v for k, v in infos[index].items() if k.startswith(w)) for w in ("wins", "losses")
            )
            assert paid[index] == won - lost
            rewards.append(paid[index])
    assert {-1, 1} <= set(rewards)


def test_the_callback_holds_a_lesson_in_self_play():
    venv = maskteach.pettingzoo_vec_env(GAME, games=2)
    model = MaskablePPO("MultiInputPolicy", venv, n_steps=32, n_epochs=1, seed=0)
    venv.play_against(model)
    model.learn(64, callback=ActionMaskCallback(NO_CENTRE))
    masks = model.rollout_buffer.action_masks.reshape(-1, 9)
    assert (masks[masks[:, 4] > 0].sum(1) == 1).all() and (masks.sum(1) > 1).any()


@pytest.mark.parametrize("against", ["random", "lesson", "run"])
def test_evaluate_counts_each_seats_games(run, against, tmp_path, capsys):
    (tmp_path / "lesson.yaml").write_text(json.dumps(NO_CENTRE))
    who = {"lesson": tmp_path / "lesson.yaml", "run": run}.get(against, against)
    flags = "--against", who, "--episodes", 4, "--json", "--gif", tmp_path / "game.gif"
    status, out, err = command(capsys, "evaluate", run, *flags)
    assert not status, err
    scores = json.loads(out)
    for seat in ("player_1", "player_2"):
        assert sum(scores[f"{outcome}_as_{seat}"] for outcome in ("wins", "draws", "losses")) == 2
    with Image.open(tmp_path / "game.gif") as gif:
        assert gif.n_frames > 1


def test_a_run_and_its_export_play_the_same_moves_on_the_stock_game(run, tmp_path, capsys):
    assert not command(capsys, "export", run, "--out", tmp_path / "agent")[0]
    agents, game = [maskteach.load(run), maskteach.load(tmp_path / "agent")], pettingzoo.make("aec", GAME)
    game.reset(seed=0)
    for agent in agents:
        agent.reset()
    for name in game.agent_iter():
        obs, _, is_over, _, info = game.last()
        if is_over:
            break
        moves = (
            {agent.act(obs, info) for agent in agents}
            if name == "player_1"
            else {obs["action_mask"].argmax()}
        )
        [move] = moves
        assert obs["action_mask"][move]
        game.step(move)


def test_a_person_plays_in_the_terminal(run, capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("ten\n" + "".join(f"{cell}\n" for cell in range(9))))
    status, out, _ = command(capsys, "play", run, "--seat", 2)
    assert not status and "'ten' is no legal move" in out and "your return is" in out


def test_a_run_resumes_with_its_pool(run, capsys):
    before = last(run).pool
    assert not command(capsys, "train", "--resume", "--out", run, "--steps", 680)[0]
    kept = before.keys() & (after := last(run).pool).keys()
    assert kept and all(np.array_equal(before[name], after[name]) for name in kept)


def test_agents_with_unlike_spaces_are_refused():
    with pytest.raises(RunError, match="the agents share one policy"):
        maskteach.pettingzoo_vec_env("mpe/simple_adversary-v3")


@pytest.mark.parametrize("source", ["classic/chess-v6", "mpe/simple_spread-v4"])
def test_a_starter_trains_and_evaluates(source, tmp_path, capsys):
    write_starter(starter(source), tmp_path)
    small = SMALL | {"steps": 32, "envs": 6, "validation": {"episodes": 1}}
    with Trainer(load_config(tmp_path / "config.yaml").changed(small), tmp_path / "run") as trainer:
        trainer.run()
    status, out, err = command(capsys, "evaluate", tmp_path / "run", "--episodes", 1, "--no-gif", "--json")
    assert not status and json.loads(out)["mask_violations"] == 0, err
