"""What the view keeps of a decision among choices: each action's table, and a game's board."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from maskteach.masks.layout import Array
from maskteach.teaching import Teacher, declared


class ChoiceTable(NamedTuple):
    action: str
    columns: dict[str, list[float]]
    """`prefer` first, and then the features; each has a value for every choice."""
    allowed: list[tuple[int, str, float]]
    """Each choice's place, name and probability, the likeliest first."""
    chosen: int


def choice_tables(
    teacher: Teacher,
    seen: Any,
    choices: Sequence[int],
    allowed: Sequence[int],
    chances: Sequence[Sequence[float]],
) -> Iterator[ChoiceTable]:
    """`seen` is the policy's observation, as a batch of one; `allowed` has a bit for each choice."""
    for at, action in enumerate(declared(teacher.lesson).actions):
        columns: dict[str, list[float]] = {}
        for table in (each for each in reversed(teacher.batch.view.tables) if each.key.dimension == at):
            values = seen[str(table.key)][0][() if table.parent is None else choices[table.parent]]
            names = ["prefer"] if table.key.kind == "prefer" else [str(key[-1]) for key in table.columns]
            columns |= dict(zip(names, values.T.tolist(), strict=True))
        rows = [
            (each, teacher.choice_name(at, each), chance)
            for each, chance in enumerate(chances[at] if columns else ())
            if allowed[at] >> each & 1
        ]
        if columns:
            yield ChoiceTable(action.name, columns, sorted(rows, key=lambda row: -row[2]), choices[at])


def board_of(obs: Any, moves: int) -> Array | None:
    """The planes of the mover's and the other's pieces, if each move is a column or a cell."""
    board = np.asarray(obs.get("observation", ()) if isinstance(obs, Mapping) else obs)
    is_board = board.ndim == 3 and board.shape[2] == 2 and moves in (board.shape[1], board.size // 2)
    return board.copy() if is_board else None
