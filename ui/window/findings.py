"""Why the lesson fails, if it does: what can be seen in its text, and in a few episodes of the newest policy."""

from maskteach.ui.diagnosis import diagnosis_lines
from maskteach.ui.window import style as ui
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.style import PAD, SMALL, cut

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
        for index, (text, colour) in enumerate(lines[: max((self.height - TOP) // LINE + 1, 1)]):
            self.text(index, (PAD, TOP + LINE * index), cut(text, self.width - 2 * PAD, SMALL), colour, SMALL)
