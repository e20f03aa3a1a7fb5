"""The signals at this moment, the rules that hold, and the transition that fired last."""

from itertools import islice

from maskteach.lesson.editable import words
from maskteach.ui.window import style as ui
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.style import PAD, SMALL, cut

TOP = 42  # pixels: above the first row
LINE = 16  # pixels: a line of text
COLUMN = 190  # pixels: the width of a signal with its value


class SignalsPanel(Panel):
    def draw(self) -> None:
        self.details()
        viewer, rows = self.session.view, max((self.height - TOP + LINE // 2) // LINE, 2)
        if (now := viewer.decided.decision) is None:
            return
        columns = max(min(-(-len(now.signals) // rows), int(self.width * 0.6 // COLUMN)), 1)
        first = self.page(-(-len(now.signals) // (rows * columns))) * rows * columns
        for index, (name, value) in enumerate(islice(now.signals.items(), first, first + rows * columns)):
            x, y = PAD + index // rows * COLUMN, TOP + index % rows * LINE
            self.text(("name", index), (x, y), cut(words(name), COLUMN - 66, SMALL), ui.MUTED, SMALL)
            self.text(
                ("value", index),
                (x + COLUMN - 16, y),
                f"{value:z.3g}" if abs(value) < 100 else f"{value:z.0f}",
                size=SMALL,
                anchor="e",
            )
        earlier = enumerate(list(viewer.moments)[-1 - viewer.back :: -1])
        fired = next(
            (
                (ago, each.decision.transition)
                for ago, each in earlier
                if each.decision and each.decision.transition
            ),
            None,
        )
        lines = [(f"Fired: {' to '.join(map(words, fired[1]))}, {fired[0]} ago", True)] if fired else []
        lines += [("Narrowing the mask now:" if now.rules else "Nothing narrows the mask now.", True)]
        lines += [
            (label.replace("phases.", "").replace("the advice ", "advice: "), False) for label in now.rules
        ]
        lines = (
            lines
            if len(lines) <= rows
            else [*lines[: rows - 1], (f"and {len(lines) - rows + 1} more", False)]
        )
        left = PAD + columns * COLUMN + 8
        for line, (text, is_bold) in enumerate(lines):
            self.text(
                ("rule", line),
                (left, TOP + line * LINE),
                cut(text, self.width - left - PAD, SMALL, is_bold),
                size=SMALL,
                bold=is_bold,
            )

    def animate(self) -> None:
        self.redraw()
