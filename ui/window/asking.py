"""The open question, on a sheet above the panels."""

import tkinter as tk
from functools import partial

from maskteach.ui.window import style as ui
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.question import Question
from maskteach.ui.window.session import Session
from maskteach.ui.window.sheet import Spot

WIDTH = 480  # pixels: the least of a dialog
LINE = 24  # pixels: a line of text
MARGIN = 18  # pixels: around the contents


class AskingPanel(Panel):
    def __init__(self, canvas: tk.Canvas, session: Session) -> None:
        super().__init__(canvas, session)
        self.question: Question | None = None
        self.entry = ui.entry(canvas)
        canvas.configure(background=ui.CARD)
        canvas.bind("<Motion>", lambda _: self.redraw(), add=True)
        for widget in (canvas, self.entry):
            for event in ("<Return>", "<KP_Enter>"):
                widget.bind(event, lambda _: self._enter())

    def follow(self) -> None:
        """Opens or closes with the session's question."""
        if (question := self.session.question) is self.question:
            return
        self.question, top = question, self.canvas.winfo_toplevel()
        if question is None:
            self.canvas.place_forget()
            top.focus_set()
            return
        if question.at:
            self._columns = -(-len(question.answers) * LINE // (top.winfo_height() - 20))
            self.width = (max(map(ui.text_width, question.answers)) + 2 * MARGIN) * self._columns
            self.height = -(-len(question.answers) // self._columns) * LINE + 8
            x, y = question.at[0] - top.winfo_rootx(), question.at[1] - top.winfo_rooty()
        else:
            self.width = max(
                WIDTH, sum(ui.text_width(label) + 34 for label in (*question.answers, "Cancel")) + 2 * MARGIN
            )
            self.height = int(self._text(question)) + 66 + 34 * (question.typed is not None)
            x, y = (top.winfo_width() - self.width) // 2, (top.winfo_height() - self.height) // 3
        x, y = min(x, top.winfo_width() - self.width - 4), min(y, top.winfo_height() - self.height - 4)
        self.canvas.place(x=max(x, 0), y=max(y, 0), width=self.width, height=self.height)
        tk.Misc.tkraise(self.canvas)
        self.entry.delete(0, "end")
        self.entry.insert(0, question.typed or "")
        self.entry.select_range(0, "end")
        self._items.clear()
        self.canvas.delete("all")
        self.redraw()
        self.take_focus()

    def take_focus(self) -> None:
        (self.entry if self.question and self.question.typed is not None else self.canvas).focus_set()

    def _text(self, question: Question) -> float:
        """Returns where it ends."""
        item = self.text(
            "text", (MARGIN, MARGIN), question.text, size=13, anchor="nw", wrap=self.width - 2 * MARGIN
        )
        return self.canvas.bbox(item)[3]

    def draw(self) -> None:
        if (question := self.question) is None:
            return
        self.put("frame", "rectangle", (1, 1, self.width - 1, self.height - 1), outline=ui.NAVY, width=2)
        if question.at:
            return self._menu(question)
        y, x = self._text(question) + 28, self.width - MARGIN
        if question.typed is not None:
            self.put(
                "entry", "window", (MARGIN, y), window=self.entry, width=x - MARGIN, height=26, anchor="w"
            )
        for index, label in reversed(list(enumerate([*question.answers, "Cancel"]))):
            box = x - ui.text_width(label) - 26, self.height - 44, x, self.height - 16
            self.box(("button", label), box, ui.PALE_BLUE if index else ui.BLUE)
            self.text(label, (box[0] + 13, self.height - 30), label, ui.NAVY if index else ui.CARD)
            self.spots[label] = Spot(box, press=partial(self._answer, label))
            x = box[0] - 8

    def _menu(self, question: Question) -> None:
        x, y = self.pointer or (-1, -1)
        rows, width = (self.height - 8) // LINE, self.width / self._columns
        for index, label in enumerate(question.answers):
            left, top = index // rows * width, 4 + index % rows * LINE
            box = left + 3, top, left + width - 3, top + LINE
            is_under = box[0] <= x < box[2] and box[1] <= y < box[3]
            self.box(("line", label), box, ui.PALE_BLUE if is_under else ui.CARD)
            self.text(("answer", label), (left + MARGIN, top + LINE / 2), label)
            self.spots[label] = Spot(box, press=partial(self._answer, label))

    def _enter(self) -> None:
        if self.question and not self.question.at:
            self._answer(next(iter(self.question.answers)), 0)

    def _answer(self, label: str, _: float) -> None:
        question, self.session.question = self.question, None
        if question and label in question.answers:
            typed = () if question.typed is None else (self.entry.get().strip(),)
            self.session.attempt(question.answers[label], *typed)
        self.follow()
