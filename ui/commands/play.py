"""`maskteach play`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from maskteach.errors import InputError
from maskteach.ui.commands import options as flags
from maskteach.ui.commands import playing
from maskteach.ui.terminal import show

if TYPE_CHECKING:
    from maskteach.agents.seat import Seat, Turn

MOST_LISTED = 60


def play(
    run: flags.RunArgument = None,
    seat: Annotated[int, flags.whole("Your seat; 1 moves first.", 1)] = 1,
    seed: Annotated[int, flags.whole("The seed of the game.", 0)] = 0,
    sample: playing.SampleFlag = False,
    last: playing.LastFlag = False,
    allow_import: flags.AllowImportFlag = False,
) -> None:
    """Play a turn-taking game against a run, in the terminal."""
    from functools import partial

    from maskteach.agents.seat import Seat, Turn, named
    from maskteach.rollout.crowd import Crowd

    run, agent = playing.open_agent(run, last, allow_import)
    with agent.make_env() as env:
        modes = env.metadata.get("render_modes", ())
    with agent.make_env("ansi" if "ansi" in modes else None) as env:
        if not isinstance(table := env.unwrapped, Seat) or agent.config.wrappers:
            raise InputError(
                f"{run} plays no turn-taking game, as it comes; watch it with `maskteach evaluate`"
            )
        if seat > (count := len(table.agents)):
            raise InputError(f"--seat: the game has {count} seats")
        table.opponent = partial(
            Crowd(agent.batch).as_opponent, partial(agent.choose, deterministic=not sample)
        )
        (obs, info), is_over, total = env.reset(seed=seed * count + seat - 1), False, 0.0
        while not is_over:
            show(_picture(table, obs))
            turn = Turn(table, table.agent, obs, named(info, table.agent, table.agents), False)
            obs, reward, terminated, truncated, info = env.step(_asked(turn))
            is_over, total = terminated or truncated, total + float(reward)
        show(_picture(table, obs))
        won, lost = (info[f"{outcome}_as_{table.agent}"] for outcome in ("wins", "losses"))
        show(f"{'You win' if won else 'You lose' if lost else 'A draw'}; your return is {total:g}.")


def _picture(table: "Seat", obs: Any) -> str:
    """The game's own text; or a board of two planes, with your pieces as X; or else the observation."""
    import numpy as np

    if table.render_mode == "ansi":
        return str(table.render())
    board, moves = (
        np.asarray(obs.get("observation", obs) if isinstance(obs, dict) else obs),
        int(getattr(table.action_space, "n", 0)),
    )
    if board.shape[2:] != (2,):
        return f"you see: {board}"
    empty = np.arange(moves).reshape(board.shape[:2]).astype(str) if moves == board.size // 2 else "."
    rows = np.where(board[..., 0], "X", np.where(board[..., 1], "O", empty)).tolist()
    rows += [list(range(moves))] * (moves == board.shape[1])
    return "\n" + "\n".join(" ".join(f"{cell:>2}" for cell in row) for row in rows)


def _asked(turn: "Turn") -> int:
    import numpy as np

    if not hasattr(space := turn.seat.action_space, "n"):
        raise InputError(f"a person can type only one number for a move, and this game takes {space}")
    legal = (space.start + (np.arange(space.n) if turn.mask is None else np.flatnonzero(turn.mask))).tolist()
    while True:
        show(f"your move ({', '.join(map(str, legal[:MOST_LISTED]))}; q to leave):")
        if (typed := sys.stdin.readline() or "q").strip().lower() == "q":
            raise typer.Exit
        if typed.strip() in map(str, legal):
            return int(typed)
        show(f"{typed.strip()!r} is no legal move")
