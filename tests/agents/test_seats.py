"""Every seat has the learner's masks, lesson and wrappers, and a game is judged by who plays with whom."""

import json
import threading

import numpy as np
import pytest
import small_games
from pettingzoo.classic import tictactoe_v3
from pettingzoo.utils.conversions import turn_based_aec_to_parallel
from run_kit import command, last
from sb3_contrib import MaskablePPO
from small_games import AtOnce, InTurn, Knockout, MoverSees, OthersMasked
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

import maskteach
from maskteach.callbacks import ActionMaskCallback
from maskteach.errors import RunError

pytestmark = pytest.mark.filterwarnings("ignore:the env offers what looks like a mask")

SMALL = {
    "steps": 64,
    "envs": 4,
    "normalize": False,
    "ppo": {"n_steps": 8, "batch_size": 32, "n_epochs": 1},
    "validation": {"episodes": 4},
}
MOVE = {"format": 2, "actions": ["move"]}
KNOWS_THE_SIGN = MOVE | {"rules": [{"only": {"move": "obs[choice] > 0"}}]}
COUNTS = MOVE | {"rules": [{"only": {"move": "choice == episode_steps"}}]}
NEVER_3 = MOVE | {"rules": [{"forbid": {"move": 3}}]}


@pytest.fixture
def train(tmp_path, capsys):
    def train(game, lesson=None, *flags, name="run", status=0, **config):
        if lesson:
            (tmp_path / "lesson.yaml").write_text(json.dumps(lesson))
            config["lesson"] = str(tmp_path / "lesson.yaml")
        (tmp_path / "config.yaml").write_text(json.dumps(SMALL | {"env": f"small_games:{game}"} | config))
        words = "train", "--config", tmp_path / "config.yaml", "--out", tmp_path / name, *flags
        code, _, err = command(capsys, *words)
        assert (code or 0) == status, err
        return err if status else tmp_path / name

    return train


@pytest.fixture
def evaluate(capsys):
    def evaluate(run, *flags, status=0):
        words = "evaluate", run, "--episodes", 12, "--no-gif", "--json", "--allow-import", *flags
        code, out, err = command(capsys, *words)
        assert (code or 0) == status, err
        return err if status else json.loads(out)

    return evaluate


@pytest.fixture
def moves(tmp_path, monkeypatch):
    """Gives the moves that any game has got since the last call."""
    monkeypatch.setenv(small_games.LOG, str(log := tmp_path / "moves.txt"))

    def moves():
        lines = [line.split() for line in log.read_text().splitlines()]
        log.unlink()
        return [(agent, int(move)) for agent, move in lines]

    return moves


def counts(scores):
    kinds = "wins", "draws", "losses"
    return [sum(count for name, count in scores.items() if name.startswith(kind)) for kind in kinds]


def play_at_random(venv, steps):
    rng, ends = np.random.default_rng(0), []
    venv.seed(0)
    venv.reset()
    for _ in range(steps):
        masks = np.stack(venv.env_method("action_masks"))
        _, rewards, dones, infos = venv.step((masks * (1 + rng.random(masks.shape))).argmax(1))
        ends += [(rewards[index], infos[index]) for index in np.flatnonzero(dones)]
    return ends


@pytest.mark.parametrize("actors", [1, 2])
def test_every_seat_keeps_a_wrappers_mask_and_the_lesson(train, evaluate, moves, actors):
    wrappers = [{"MaskFrom": {"source": 'info["legal"]'}}, {"FrameStackObservation": {"stack_size": 2}}]
    run = train("InTurn", NEVER_3, "--actors", actors, wrappers=wrappers)
    wanted = {(agent, move) for agent in "ab" for move in (1, 2)}
    assert set(moves()) == wanted
    for against in ("random", run):
        evaluate(run, "--against", against)
        assert set(moves()) == wanted
    evaluate(run, "--against", "none")
    assert {move for _, move in moves()} == {1, 2, 3}


def test_every_seat_moves_through_wrappers_that_change_or_repeat_actions(train, moves):
    lesson = MOVE | {"rules": [{"allow": {"move": [0, 1]}}]}
    wrappers = ["small_games:Reversed", {"ActionRepeat": {"repeat": 3}}]
    run = train("InTurn", lesson, wrappers=wrappers)
    assert {move for _, move in moves()} == {2, 3}
    threads = threading.active_count()
    with maskteach.load(run, allow_import=True).make_env() as env:
        for seed in range(8):
            env.reset(seed=seed)
            assert env.step(0)[2]
            played = moves()
            assert len(played) == 6 and len(set(played)) == 2 and {move for _, move in played} <= {2, 3}
    assert threading.active_count() == threads


def test_a_time_limit_holds_for_every_seat_and_the_game_still_counts(train, evaluate, moves):
    run = train("InTurn", wrappers=[{"TimeLimit": {"max_episode_steps": 2}}])
    assert counts(evaluate(run)) == [0, 12, 0]
    with maskteach.load(run, allow_import=True).make_env() as env:
        moves()
        for seed in (0, 1):
            env.reset(seed=seed)
            assert [env.step(0)[3] for _ in range(2)] == [False, True]
            assert [agent for agent, _ in moves()] == list("abab")


def test_another_run_plays_beneath_its_own_wrappers(train, evaluate, moves):
    only_0 = MOVE | {"rules": [{"allow": {"move": 0}}]}
    run = train("InTurn", only_0, wrappers=["small_games:Reversed"])
    other = train("InTurn", only_0, name="other", wrappers=[{"FrameStackObservation": {"stack_size": 2}}])
    moves()
    evaluate(run, "--against", other)
    assert {move for _, move in moves()} == {0, 3}


@pytest.mark.parametrize("plays_itself", [False, True])
@pytest.mark.parametrize("how", ["callback", "teach"])
def test_in_ones_own_script_the_lesson_holds_for_every_seat(how, plays_itself):
    venv = games = maskteach.pettingzoo_vec_env(InTurn, games=4)
    if how == "teach":
        venv = VecNormalize(VecFrameStack(maskteach.teach(venv, COUNTS, show=["steps"]), 2))
    model = MaskablePPO("MlpPolicy", venv, n_steps=16, n_epochs=1, seed=0)
    games.play_against(model if plays_itself else None)
    model.learn(64, ActionMaskCallback(COUNTS))
    for game in games.get_attr("game"):
        later = [
            (time, move) for time, _, move in game.moves if time
        ]  # one game is dealt before the callback starts
        assert len(later) > 20 and all(move == time // 2 + 1 for time, move in later)


def test_a_teacher_that_reads_its_env_gets_that_of_its_own_seat():
    class BySeat:
        def __init__(self, env):
            self.env = env

        def action_mask(self, obs, info):
            return np.arange(4) == "ab".index(self.env.unwrapped.agent)

    play_at_random(maskteach.teach(maskteach.pettingzoo_vec_env(game := InTurn()), BySeat), 30)
    assert {(agent, move) for _, agent, move in game.moves} == {("a", 0), ("b", 1)}


def test_random_moves_count_from_the_start_and_a_seat_may_be_empty():
    venv = maskteach.pettingzoo_vec_env(game := InTurn(agents=3, seated=2, start=5))
    venv.reset()
    for _ in range(90):
        venv.step(np.array([5]))
    assert {(agent, move) for _, agent, move in game.moves} == {(a, m) for a in "ab" for m in (5, 6, 7, 8)}


@pytest.mark.parametrize(("kind", "agents"), [("sides", 4), ("together", 2)])
def test_who_is_paid_wins_whoever_else_is(kind, agents):
    ends = play_at_random(maskteach.pettingzoo_vec_env(InTurn, 2, kind=kind, agents=agents), 60)
    assert {np.sign(reward) for reward, _ in ends} >= {0, 1}
    assert all(counts(info) == [reward > 0, reward == 0, reward < 0] for reward, info in ends)


def test_a_seat_that_is_out_early_wins_with_its_partner():
    ends = play_at_random(maskteach.pettingzoo_vec_env(Knockout), 40)
    outcomes = {name for _, info in ends for name, count in info.items() if "_as_" in name and count}
    assert outcomes == {"wins_as_a", "losses_as_b", "wins_as_c", "losses_as_d"}


def test_the_other_seats_see_by_the_statistics_of_the_learners_wrappers(train):
    run = train("InTurn", wrappers=["gymnasium.wrappers:NormalizeObservation"])
    with maskteach.load(run, allow_import=True).make_env() as env:
        theirs = set()
        env.unwrapped.opponent = lambda turns: theirs.add(turns[0].obs.tobytes()) or [0]
        ours = {env.reset(seed=seed)[0].tobytes() for seed in range(60)}
    assert len(ours) == 4 and theirs == ours


@pytest.mark.parametrize("game", ["InTurn", "AtOnce"])
@pytest.mark.parametrize(("kind", "agents"), [("sides", 2), ("prize", 4)])
def test_a_side_is_judged_against_fixed_opponents(train, evaluate, game, kind, agents):
    run = train(game, KNOWS_THE_SIGN, env_kwargs={"kind": kind, "agents": agents, "rounds": 8})
    scores = evaluate(run, "--against", "none")
    assert (scores["mean_return"], counts(scores)) == (1, [12, 0, 0])
    assert evaluate(run)["mean_return"] == 0  # the others know the sign too


@pytest.mark.parametrize("game", ["InTurn", "AtOnce"])
@pytest.mark.parametrize(("kind", "agents"), [("sides", 2), ("sides", 4), ("together", 2)])
def test_a_policy_that_has_learned_is_kept_and_plays_all_of_its_side(train, evaluate, game, kind, agents):
    ppo = {"n_steps": 16, "batch_size": 128, "learning_rate": 0.01, "gamma": 0.9, "n_epochs": 4}
    steps = 3000 * (agents if game == "InTurn" else 1)
    kwargs, validation = {"kind": kind, "agents": agents, "rounds": 1}, {"every": steps, "episodes": 40}
    run = train(game, env_kwargs=kwargs, steps=steps, envs=16, ppo=ppo, validation=validation)
    scores = evaluate(run, "--episodes", 100)
    assert scores["model_steps"] > 0
    if kind == "together":
        assert scores["mean_return"] == 2
        assert "on one side" in evaluate(run, "--against", "random", status=2)
    else:
        wins, _, losses = counts(scores)
        assert losses == 0 and wins > 60


def test_agents_with_rewards_of_their_own_are_a_team_unless_the_game_names_sides(train, evaluate):
    kwargs = {"kind": "apart", "agents": 4, "seated": 3}
    scores = evaluate(train("AtOnce", KNOWS_THE_SIGN, env_kwargs=kwargs))
    assert (scores["mean_return"], counts(scores)) == (3, [0, 0, 0])
    run = train(
        "AtOnce", KNOWS_THE_SIGN, name="sides", env_kwargs=kwargs | {"sides": [["a", "b"], ["c", "d"]]}
    )
    assert counts(evaluate(run)) == [0, 12, 0]
    with pytest.raises(RunError, match="holds each of"):
        maskteach.pettingzoo_vec_env(AtOnce(sides=[["a"]]))


@pytest.mark.parametrize("kind", [MoverSees, OthersMasked])
def test_the_teacher_of_an_agent_that_waits_counts_only_its_moves(kind):
    venv = maskteach.pettingzoo_vec_env(game := kind(kind="together", rounds=6))
    ends = play_at_random(maskteach.teach(venv, COUNTS), 60)
    assert len(game.moves) == 60 and all(move == time // 2 + 1 for time, _, move in game.moves)
    assert len(ends) == 20 and any(reward for reward, _ in ends)


@pytest.mark.parametrize("game", ["MoverSees", "OthersMasked"])
def test_a_run_of_agents_that_wait_is_scored_and_plays_as_a_team(train, evaluate, game):
    run = train(game, KNOWS_THE_SIGN, env_kwargs={"kind": "together", "rounds": 5})
    scores = evaluate(run)
    assert (scores["mean_return"], scores["mask_violations"]) == (5, 0)
    env = getattr(small_games, game)(kind="together", rounds=5)
    (observations, infos), team = env.reset(seed=0), maskteach.load(run, allow_import=True).team(env)
    while env.agents:
        observations, rewards, _, _, infos = env.step(team.act(observations, infos))
    assert rewards["a"] == 5


def test_a_turn_taking_game_that_is_served_as_parallel_gets_only_legal_moves():
    venv = maskteach.pettingzoo_vec_env(turn_based_aec_to_parallel(tictactoe_v3.env()))
    rewards = [reward for reward, _ in play_at_random(venv, 80)]
    assert set(rewards) >= {-1, 1} and sum(rewards) == 0  # an illegal move would cost 1, and pay nobody


def test_the_pool_grows_after_a_resume_with_more_steps(train, capsys):
    run = train("InTurn", steps=1024)
    before = {name.partition("/")[0] for name in last(run).pool}
    words = "train", "--resume", "--out", run, "--steps", 3072, "--allow-import"
    assert not command(capsys, *words)[0]
    after = {name.partition("/")[0] for name in last(run).pool}
    assert len(before) == len(after) == 8 and not before & after


def test_actors_that_have_no_envs_to_share_are_named(tmp_path, capsys):
    config = SMALL | {"env": "CartPole-v1", "envs": 1, "actors": 2, "ppo": {"n_steps": 32, "batch_size": 32}}
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    _, _, err = command(capsys, "train", "--config", tmp_path / "config.yaml", "--out", tmp_path / "run")
    assert "2 actors cannot share 1 env" in err


def test_envs_that_hold_no_whole_teams_are_refused_before_a_run_is_made(train, tmp_path):
    assert "whole teams" in train("AtOnce", None, "--actors", 2, status=2, env_kwargs={"agents": 3})
    assert not (tmp_path / "run").exists()
