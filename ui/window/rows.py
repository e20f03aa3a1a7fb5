"""The form's rows for expressions, choices and params."""

import tkinter as tk
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

from maskteach.lesson.editable import ChoiceField, Field, ParamField, TextField, notch, spelled, words
from maskteach.ui.window import style as ui
from maskteach.ui.window.panel import Panel, Spot
from maskteach.ui.window.style import SMALL, cut, text_width

FieldT = TypeVar("FieldT", bound=Field)
HEIGHT, LABEL, ENTRY = 26, 102, 46


class Entry:
    """A box to type in. Enter or leaving it makes the edit, and Escape takes the typing back."""

    def __init__(self, panel: Panel, commit: Callable[[str], None]) -> None:
        self.panel, self._commit, self._text = panel, commit, ""
        self._refused: tuple[str, object] | None = None
        """Text that was refused stays in the box to be mended, for as long as its refusal is shown."""
        self.widget = widget = tk.Entry(panel.canvas, font=ui.font(), fg=ui.INK, bg=ui.CARD, relief="flat")
        widget.configure(highlightthickness=1, highlightbackground=ui.LINE, highlightcolor=ui.BLUE)
        widget.configure(selectbackground=ui.PALE_BLUE, selectforeground=ui.INK, insertbackground=ui.INK)
        for event in ("<Return>", "<KP_Enter>"):
            widget.bind(event, lambda _: panel.canvas.focus_set())
        widget.bind("<Escape>", self._cancel)
        widget.bind("<FocusOut>", lambda _: self.finish())
        widget.bind("<FocusIn>", lambda _: widget.select_range(0, "end") if len(self._text) < 9 else None)

    def place(self, left: float, y: float, width: float, text: str, is_number: bool = True) -> None:
        self.panel.put(self, "window", (left, y), window=self.widget, width=int(width), height=21, anchor="w")
        if text != self._text or (self._refused and self._refused[1] is not self.panel.session.refusal):
            self._text = text
            self.widget.configure(justify="center" if is_number else "left")
            self._restore()

    def finish(self) -> None:
        typed = self.widget.get().strip()
        if typed != self._text and not (self._refused and self._refused[0] == typed):
            self._commit(typed)
            if refusal := self.panel.session.refusal:
                self._refused = typed, refusal
            else:
                self._restore()

    def _restore(self) -> None:
        self._refused = None
        self.widget.delete(0, "end")
        self.widget.insert(0, self._text)

    def _cancel(self, _: object) -> None:
        self.panel.session.refusal = None
        self._restore()
        self.panel.canvas.focus_set()


class Row(Generic[FieldT]):
    def __init__(self, panel: Panel, field: FieldT) -> None:
        self.panel, self.field, self.key = panel, field, field.key
        self.entries: list[Entry] = []

    def draw(self, left: float, top: float, right: float) -> float:
        """Returns its height."""
        raise NotImplementedError

    def animate(self) -> None:
        """Called for each frame of the view."""

    def edit(self, value: Any, is_final: bool = True) -> None:
        self.panel.session.edit(self.key, value, is_final)

    def label(self, left: float, y: float, width: float = LABEL) -> None:
        label = cut(self.field.label, width - 6)
        self.panel.text((self.key, "label"), (left, y), label)
        if label != self.field.label:
            self.panel.spots[self.key, "label"] = Spot((left, y - 10, left + width, y + 10), self.field.label)

    def handle(self, name: object, x: float, y: float, colour: str) -> None:
        self.panel.box((self.key, "handle", name), (x - 4, y - 8, x + 4, y + 8), ui.CARD, colour)
        self.panel.box((self.key, "grip", name), (x - 1, y - 4, x + 2, y + 5), colour)


class Scale:
    """Turns values into places on a slider, and back into round values."""

    def __init__(self, limits: tuple[float, float], left: float, right: float) -> None:
        (self.low, self.high), self.left, self.right = limits, left, max(right, left + 1)

    def x(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low or 1)
        return self.left + (self.right - self.left) * min(max(share, 0), 1)

    def value(self, x: float) -> float:
        step = notch(self.low, self.high)
        value = self.low + (self.high - self.low) * (x - self.left) / (self.right - self.left)
        return min(max(round(round(value / step) * step, 9), self.low), self.high)


class TextRow(Row[TextField]):
    def __init__(self, panel: Panel, field: TextField) -> None:
        super().__init__(panel, field)
        self.entries = [Entry(panel, lambda text: self.edit(self.field.written(text)))]

    def draw(self, left: float, top: float, right: float) -> float:
        label = min((right - left) * 0.36, 210)
        self.label(left, top + HEIGHT / 2, label)
        self.entries[0].place(left + label, top + HEIGHT / 2, right - left - label, self.field.text, False)
        return HEIGHT


class ChoiceRow(Row[ChoiceField]):
    def draw(self, left: float, top: float, right: float) -> float:
        panel, x, y = self.panel, left + LABEL, top + HEIGHT / 2
        self.label(left, y)
        for choice, name in enumerate(self.field.names):
            text, allows = cut(words(name), 140, SMALL), self.field.allows(choice)
            width = text_width(text, SMALL) + 14
            if x + width > right:
                x, y = left + LABEL, y + HEIGHT
            box = (x, y - 10, x + width, y + 10)
            panel.box((self.key, "chip", choice), box, ui.BLUE if allows else ui.TRACK)
            colour = ui.CARD if allows else ui.MUTED
            panel.text((self.key, "name", choice), (x + width / 2, y), text, colour, SMALL, anchor="center")
            if not allows:
                panel.put((self.key, "struck", choice), "line", (x + 4, y, x + width - 4, y), fill=ui.MUTED)
            tip = "Allowed by this rule. Click to forbid it." if allows else "Forbidden. Click to allow it."
            panel.spots[self.key, choice] = Spot(box, tip, partial(self._toggle, choice))
            x += width + 4
        return y + HEIGHT / 2 - top

    def _toggle(self, choice: int, _: float) -> None:
        self.edit(self.field.toggled(choice))


class ParamRow(Row[ParamField]):
    def __init__(self, panel: Panel, field: ParamField) -> None:
        super().__init__(panel, field)
        self.entries = [Entry(panel, lambda text: self.edit(self.field.written(text)))]
        self._guess = (0.0, 0.0)

    def draw(self, left: float, top: float, right: float) -> float:
        panel, value, y = self.panel, self.field.value, top + HEIGHT / 2
        if self._guess == (0, 0) or not self._guess[0] <= value <= self._guess[1]:
            self._guess = min(2 * value, 0), max(2 * value, 0) if value else 1
        self.label(left, y)
        self.entries[0].place(left + LABEL, y, ENTRY + 6, spelled(value))
        self.scale = scale = Scale(self.field.limits or self._guess, left + LABEL + ENTRY + 18, right - 6)
        panel.box((self.key, "track"), (scale.left, y - 2, scale.right, y + 2), ui.TRACK)
        panel.box((self.key, "fill"), (scale.x(0), y - 2, scale.x(value), y + 2), ui.MID_BLUE)
        self.handle(0, scale.x(value), y, ui.BLUE)
        tip = f"From {spelled(scale.low)} to {spelled(scale.high)}. Drag, or type a number."
        panel.spots[self.key] = Spot(
            (scale.left - 6, top, right, top + HEIGHT), tip, lambda _: None, self._drag
        )
        return HEIGHT

    def _drag(self, x: float, is_final: bool) -> None:
        self.edit(self.field.written(self.scale.value(x)), is_final)
