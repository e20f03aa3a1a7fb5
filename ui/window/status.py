"""The line at the foot of the window: the state of training, the latest news, and the lesson's file."""

from maskteach.ui.window import style as ui
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.sheet import Spot
from maskteach.ui.window.style import cut, text_width

STATES = {"ready": "not started", "gone": "training died", "failed": "training failed"}


class StatusPanel(Panel):
    _note = _covered = ""

    def draw(self) -> None:
        session, y = self.session, self.height / 2
        state = session.run.progress.state
        word = "paused" if session.is_paused and state == "training" else STATES.get(state, state)
        colour = ui.BROWN if state in ("gone", "failed") else ui.BLUE if word == "training" else ui.MUTED
        left = 8 + text_width(word, ui.SMALL, True) + 16
        self.box("badge", (8, y - 9, left, y + 9), colour)
        self.text("state", (16, y), word, ui.CARD, ui.SMALL, bold=True)
        name = (
            ""
            if session.lesson is None
            else session.file.path.name
            if session.file.path
            else session.lesson.name
        )
        name = cut(name, 200) + ("" if session.is_saved else " (not saved)")
        self.text("file", (self.width - 14, y), name, ui.MUTED, anchor="e")
        right = self.width - text_width(name) - 34
        if session.note != self._note:  # news comes before the tip that the pointer rests on
            self._note, self._covered = session.note, session.tip
        self._covered *= self._covered == session.tip
        is_tip = session.tip and not (self._covered or session.refusal)
        line = " ".join((session.tip if is_tip else session.note).split())
        note = cut(line, right - left - 10)
        self.text("note", (left + 10, y), note, ui.BROWN if line.startswith("Refused") else ui.INK)
        if note != line:
            self.spots["note"] = Spot((left, 0, right, self.height), session.note)
