"""The allowed choices at this moment, the likeliest first, with their features and preferences."""

from functools import partial

from maskteach.lesson.editable import words
from maskteach.ui.window import style as ui
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.sheet import Spot
from maskteach.ui.window.style import PAD, SMALL, cut

TOP = 44  # pixels: the middle of the column heads
ROW = 16  # pixels: a row's height
LEAST_COLUMN = 62  # pixels


class ChoicesPanel(Panel):
    _action = 0

    def draw(self) -> None:
        x, tables = self.details(), self.session.view.decided.tables
        if not tables:
            return
        for index, each in enumerate(tables if len(tables) > 1 else ()):
            x = self.chip(
                ("action", index),
                (x, 15),
                words(each.action),
                partial(setattr, self, "_action", index),
                is_on=index == self._action,
            )
        table = tables[self._action % len(tables)]
        fitting = max((self.width - 2 * PAD) // LEAST_COLUMN - 2, 1)
        pages = [
            list(table.columns)[start : start + fitting] for start in range(0, len(table.columns), fitting)
        ]
        names, room = pages[self.page(len(pages), self.height - 12)], (self.height - TOP - 26) // ROW
        width = min((self.width - 2 * PAD) / (len(names) + 2), 2 * LEAST_COLUMN)
        rows = [[table.action, "chance", *names]]
        for at, name, chance in table.allowed[:room]:
            rows.append([name, f"{chance:.0%}", *(f"{table.columns[each][at]:z.3g}" for each in names)])
        for line, (at, _, chance) in enumerate(table.allowed[:room], 1):
            y = TOP + ROW * line
            self.canvas.tag_lower(
                self.box(
                    ("bar", line),
                    (PAD + width + 4, y - 6, PAD + width + 4 + (width - 4) * chance, y + 6),
                    ui.MID_BLUE,
                )
            )
            self.text(("chosen", line), (PAD - 4, y), "\u25b6" * (at == table.chosen), size=SMALL)
        for line, row in enumerate(rows):
            for column, text in enumerate(row):
                right = PAD + width * (column + 1)
                label = cut(words(text), width - 4, SMALL)
                self.text(
                    ("cell", line, column),
                    (right, TOP + ROW * line),
                    label,
                    ui.INK if line else ui.MUTED,
                    SMALL,
                    anchor="e",
                )
                if not line:
                    self.spots["head", column] = Spot((right - width, TOP - 8, right, TOP + 8), words(text))
        shown = f"the likeliest {room} of " * (len(table.allowed) > room)
        self.text("count", (PAD, self.height - 12), f"{shown}{len(table.allowed)} allowed", ui.MUTED, SMALL)

    def animate(self) -> None:
        self.redraw()
