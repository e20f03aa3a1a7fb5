"""A game's board, with the policy's chance for each move."""

import numpy as np

from maskteach.ui.window import style as ui
from maskteach.ui.window.sheet import Sheet
from maskteach.ui.window.viewer import Moment


def draw_board(sheet: Sheet, moment: Moment, room: tuple[int, int]) -> None:
    """The policy's own pieces are yellow. Chances stand above the columns, or in the cells."""
    assert moment.board is not None
    (rows, columns, _), chances = moment.board.shape, moment.probabilities[0] if moment.decision else ()
    has_heads = len(chances) != rows * columns
    cell = min((room[0] - 16) / columns, (room[1] - 12) / (rows + has_heads))
    left, top = (room[0] - cell * columns) / 2, 6 + cell * has_heads
    sheet.box("board", (left, top, left + cell * columns, top + cell * rows), ui.TRACK)
    for row, column in np.ndindex(rows, columns):
        x, y, (own, other) = left + cell * column, top + cell * row, moment.board[row, column]
        colour = ui.YELLOW if own else ui.NAVY if other else ui.CARD
        sheet.put(
            ("cell", row, column),
            "oval",
            (x + 2, y + 2, x + cell - 2, y + cell - 2),
            fill=colour,
            outline=ui.FAINT,
        )
    for move, chance in enumerate(chances):
        row, column = (-1, move) if has_heads else divmod(move, columns)
        x, y, is_chosen = left + cell * (column + 0.5), top + cell * (row + 0.5), move == moment.choices[0]
        if has_heads:
            sheet.box(
                ("chance", move),
                (x - cell / 2 + 2, top - 2 - (cell - 4) * chance, x + cell / 2 - 2, top - 2),
                ui.MID_BLUE,
            )
        text = f"{chance:.0%}" if moment.allowed[0] >> move & 1 else ""
        sheet.canvas.tag_raise(
            sheet.text(("percent", move), (x, y), text, size=ui.SMALL, bold=is_chosen, anchor="center")
        )
