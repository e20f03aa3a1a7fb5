"""The form's rows for expressions, choices and params."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, Generic, TypeVar

from maskteach.lesson import authoring
from maskteach.lesson.editable import (
    ChoiceField,
    Field,
    FlagField,
    ParamField,
    PartField,
    TextField,
    notch,
    spelled,
    words,
)
from maskteach.lesson.loading import edit_lesson
from maskteach.ui.window import style as ui
from maskteach.ui.window.menus import open_menu
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.sheet import Spot
from maskteach.ui.window.style import SMALL, cut, text_width

FieldT = TypeVar("FieldT", bound=Field)
HEIGHT = 26  # pixels: a row's
LABEL = 102  # pixels: the width of a row's name
ENTRY = 42  # pixels: the width of a number's field
MENU = 28  # pixels: the width of a row's menu


class Entry:
    """A box to type in. Enter or leaving it makes the edit, and Escape takes the typing back."""

    def __init__(self, panel: Panel, commit: Callable[[str], None]) -> None:
        self.panel, self._commit, self._text = panel, commit, ""
        self._refused: tuple[str, object] | None = None
        """Text that was refused stays in the box to be mended, for as long as its refusal is shown."""
        self.widget = widget = ui.entry(panel.canvas)
        for event in ("<Return>", "<KP_Enter>"):
            widget.bind(event, self._enter)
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

    def _enter(self, _: object) -> None:
        """Refused text keeps the keyboard, to be mended or taken back."""
        self.finish()
        if not self._refused:
            self.panel.canvas.focus_set()

    def _restore(self) -> None:
        self._refused = None
        self.widget.delete(0, "end")
        self.widget.insert(0, self._text)

    def _cancel(self, _: object) -> None:
        self.panel.session.dismiss()
        self._restore()
        self.panel.canvas.focus_set()


class Row(Generic[FieldT]):
    def __init__(self, panel: Panel, field: FieldT) -> None:
        self.panel, self.field, self.key = panel, field, field.key
        self.entries: list[Entry] = []
        self.label_width: float = LABEL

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

    def menu(self, right: float, y: float) -> None:
        name = self.key, "menu"
        self.panel.chip(
            name,
            (right - MENU + 4, y),
            "…",
            lambda: open_menu(self.panel, name, self.key, self.field),
            "More for this line",
        )

    def tick(
        self, name: Hashable, x: float, y: float, is_on: bool, tip: str, press: Callable[[float], None]
    ) -> None:
        self.panel.box((name, "box"), (x - 7, y - 7, x + 7, y + 7), ui.NAVY if is_on else ui.CARD, ui.MUTED)
        self.panel.put((name, "tick"), "line", (x - 4, y, x - 1, y + 4, x + 5, y - 4), fill=ui.CARD, width=2)
        self.panel.spots[name] = Spot((x - 12, y - 12, x + 12, y + 12), tip, press)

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
        self.entries = [Entry(panel, self._type)]

    def _type(self, text: str) -> None:
        key, field = self.key, self.field
        make = authoring.with_exit if key[-1] == "may" and "next" in key else edit_lesson
        self.panel.session.change(lambda lesson: make(lesson, key, field.written(text)), key)

    def draw(self, left: float, top: float, right: float) -> float:
        label, y = min((right - left) * 0.3, 180), top + HEIGHT / 2
        indent = 14 * (self.field.kind == "optional")
        self.label(left + indent, y, label - indent)
        self.entries[0].place(left + label, y, right - left - label - MENU, self.field.text, False)
        if self.field.is_part:
            self.menu(right, y)
        return HEIGHT


class PartRow(Row[PartField]):
    def draw(self, left: float, top: float, right: float) -> float:
        y = top + HEIGHT / 2 + 1
        self.panel.put((self.key, "rule"), "line", (left, top + 1, right, top + 1), fill=ui.TRACK)
        self.panel.text((self.key, "label"), (left, y), cut(self.field.label, right - left - MENU), ui.MUTED)
        if self.field.fault:
            self.panel.text(
                (self.key, "fault"), (right - MENU, y), self.field.fault, ui.BROWN, SMALL, True, "e"
            )
        self.menu(right, y)
        return HEIGHT


class FlagRow(Row[FlagField]):
    def draw(self, left: float, top: float, right: float) -> float:
        label, y = min((right - left) * 0.3, 180), top + HEIGHT / 2
        self.label(left + 14, y, label - 14)
        self.tick(
            self.key, left + label + 8, y, self.field.is_on, "", lambda _: self.edit(not self.field.is_on)
        )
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
        listed = self.field.toggled(choice)
        self.edit(listed if listed or self.key[-2] == "allow" else None)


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
        self.scale = scale = Scale(
            self.field.limits or self._guess,
            left + LABEL + ENTRY + 18,
            right - 6 - MENU * panel.session.shows_formulas,
        )
        if panel.session.shows_formulas:
            self.menu(right, y)
        panel.box((self.key, "track"), (scale.left, y - 2, scale.right, y + 2), ui.TRACK)
        panel.box((self.key, "fill"), (scale.x(0), y - 2, scale.x(value), y + 2), ui.MID_BLUE)
        self.handle(0, scale.x(value), y, ui.BLUE)
        tip = f"From {spelled(scale.low)} to {spelled(scale.high)}. Drag, or type a number."
        panel.spots[self.key] = Spot(
            (scale.left - 6, top, scale.right + 6, top + HEIGHT), tip, lambda _: None, self._drag
        )
        return HEIGHT

    def _drag(self, x: float, is_final: bool) -> None:
        self.edit(self.field.written(self.scale.value(x)), is_final)
