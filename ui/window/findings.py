"""Why the lesson fails, if it does: what can be seen in its text, and in a few episodes of the newest policy."""

import textwrap

from maskteach.ui.diagnosis import diagnosis_lines
from maskteach.ui.window import style as ui
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.style import PAD, SMALL, text_width

TOP = 42  # pixels: above the first row
LINE = 16  # pixels: a line of text


class FindingsPanel(Panel):
    def draw(self) -> None:
        self.details()
        session, found = self.session, self.session.feedback.diagnosis
        lines = [(f"! {each}", ui.BROWN) for each in session.findings]
        if found is None:
            lines.append(("Playing a few episodes\u2026", ui.MUTED))
        else:
            lines.append(
                (
                    f"A few episodes of the policy of step {session.run.earlier.steps + found['model_steps']:,}:",
                    ui.MUTED,
                )
            )
            lines += [(each, ui.INK) for each in diagnosis_lines(found | {"findings": []})]
        rows, room = max((self.height - TOP + LINE // 2) // LINE, 1), self.width - 2 * PAD
        parts = [(part, colour) for text, colour in lines for part in _wrapped(text, room)]
        first = self.page(-(-len(parts) // rows)) * rows
        for index, (text, colour) in enumerate(parts[first : first + rows]):
            self.text(index, (PAD, TOP + LINE * index), text, colour, SMALL)


def _wrapped(text: str, pixels: float) -> list[str]:
    letters = int(0.92 * len(text) * pixels / max(text_width(text, SMALL), 1))
    return textwrap.wrap(text, max(letters, 10), subsequent_indent="  ")
