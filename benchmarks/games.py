"""Self-play and teams under the config that `init` writes, against players and maps that training never saw.

python benchmarks/games.py [tic-tac-toe connect-four connect-four-taught paths paths-penalty]
"""

import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from common import SCORING_SEED, report

import maskteach
from maskteach.agents.seat import Turn
from maskteach.evaluation.scores import evaluate
from maskteach.rollout.play import summarize
from maskteach.runs.agent import Agent
from maskteach.runs.config import Config, load_config
from maskteach.runs.starter import starter
from maskteach.training.trainer import Trainer

GAMES, MAPS = 200, 100
LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]
TACTICS = Path(__file__).parents[1] / "examples" / "connect_four" / "tactics.yaml"


@cache
def worth(board: tuple[int, ...], cell: int) -> int:
    """Of a move in tic-tac-toe under perfect play. The mover's pieces are 1, and the other's -1."""
    after = tuple(-1 if at == cell else -piece for at, piece in enumerate(board))
    if any(all(after[at] == -1 for at in line) for line in LINES):
        return 1
    return -max((worth(after, at) for at in range(9) if not after[at]), default=0)


def perfect(turns: Sequence[Turn]) -> list[int]:
    moves = []
    for turn in turns:
        board = tuple((turn.obs["observation"] @ [1, -1]).ravel().tolist())
        values = np.array([worth(board, cell) if turn.mask[cell] else -2 for cell in range(9)])
        moves.append(turn.seat.np_random.choice(np.flatnonzero(values == values.max())))
    return moves


def makes_four(pieces: Any, taken: Any, column: int) -> bool:
    row = np.flatnonzero(~taken[:, column])[-1]
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        count = 1
        for way in (1, -1):
            y, x = row + way * down, column + way * right
            while 0 <= y < 6 and 0 <= x < 7 and pieces[y, x]:
                y, x, count = y + way * down, x + way * right, count + 1
        if count >= 4:
            return True
    return False


def wins_or_blocks(turns: Sequence[Turn]) -> list[int]:
    moves = []
    for turn in turns:
        board, legal = turn.obs["observation"], np.flatnonzero(turn.mask).tolist()
        urgent = (
            [each for each in legal if makes_four(board[..., side], board.any(2), each)] for side in (0, 1)
        )
        moves.append(turn.seat.np_random.choice(next(filter(None, urgent), legal)))
    return moves


def against(agent: Agent, opponent: Any) -> dict[str, int]:
    envs = [agent.make_env() for _ in range(20)]
    for env in envs:
        env.unwrapped.opponent = opponent  # type: ignore[attr-defined]
    episodes = agent.player(envs).play(range(SCORING_SEED, SCORING_SEED + GAMES), agent.choose)
    scores = summarize(episodes, envs[0])
    return {
        kind: sum(v for name, v in scores.items() if name.startswith(kind))
        for kind in ("wins", "draws", "losses")
    }


def on_maps(agent: Agent, agents: int, sample: bool = False) -> dict[str, float]:
    config = agent.config.changed({"env_kwargs": agent.config.env_kwargs | {"agents": agents}})
    scores = evaluate(Agent(config, replace(agent.snapshot)), MAPS, sample=sample)
    return {"arrived": round(scores["arrived"], 3), "collisions": scores["collisions"]}


def started(env: str, folder: Path) -> Config:
    for name, text in starter(env).files.items():
        (folder / name).write_text(text)
    return load_config(folder / "config.yaml").changed({"lesson": None})


def measure(name: str, folder: Path, seed: int, steps: int | None, actors: int) -> dict[str, Any]:
    env = (
        "maskteach/Paths-v0"
        if "paths" in name
        else "classic/connect_four-v3"
        if "four" in name
        else "classic/tictactoe-v3"
    )
    changes: dict[str, Any] = {
        "connect-four-taught": {"lesson": str(TACTICS)},
        "paths": {"lesson": "paths"},
        "paths-penalty": {"env_kwargs": {"collision_cost": 0.1}},
    }.get(name, {})
    config = started(env, folder).changed(changes | {"seed": seed, "actors": actors})
    with Trainer(config.changed({"steps": steps or config.steps}), folder / name) as trainer:
        trainer.run()
        row = {"name": name, "steps": trainer.steps, "seconds": round(trainer.seconds)}
    agent = maskteach.load(folder / name)
    untrained = Agent.untrained(agent.config, agent.lesson)
    if "paths" in name:
        return row | {
            "untrained": on_maps(untrained, 8, True),
            "8": on_maps(agent, 8),
            "32": on_maps(agent, 32),
        }
    opponent = wins_or_blocks if "four" in name else perfect
    return row | {"untrained": against(untrained, opponent), "trained": against(agent, opponent)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "names",
        nargs="*",
        default=["tic-tac-toe", "connect-four", "connect-four-taught", "paths", "paths-penalty"],
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--steps", type=int, help="in place of those that `init` writes")
    parser.add_argument("--actors", type=int, default=2, help="1 trains on one core")
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := args.keep or Path(scratch)).mkdir(exist_ok=True)
        report(
            {"runs": [measure(name, folder, args.seed, args.steps, args.actors) for name in args.names]},
            args.json,
        )


if __name__ == "__main__":
    main()
