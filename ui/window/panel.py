"""A sheet that shows a part of the session."""

import tkinter as tk
from collections.abc import Mapping
from functools import partial

from maskteach.ui.window import style as ui
from maskteach.ui.window.session import Session
from maskteach.ui.window.sheet import Sheet, Spot, chip_width


class Panel(Sheet):
    def __init__(self, canvas: tk.Canvas, session: Session) -> None:
        super().__init__(canvas)
        self.session, self._page = session, 0

    def tabs(self, place: str, titles: Mapping[str, str]) -> float:
        """The titles of the panels that take turns in one place. Returns where they end."""
        x = float(ui.PAD)
        for name, title in titles.items():
            is_on, right = self.session.tabs[place] == name, x + ui.text_width(title, 13, True)
            self.text(("tab", name), (x, 15), title, ui.INK if is_on else ui.MUTED, 13, bold=True)
            self.box(("tab line", name), (x, 25, right, 27), ui.BLUE if is_on else "")
            self.spots["tab", name] = Spot(
                (x - 6, 0, right + 6, 28), press=partial(self._turn_to, place, name)
            )
            x = right + 16
        return x

    def details(self) -> float:
        """The tabs beneath the view. Returns where they end."""
        lesson, count = self.session.shown, len(self.session.findings)
        titles = {"orders": "Steer"} if lesson and lesson.orders else {}
        titles |= {"timeline": "Move"} if lesson and lesson.has_path else {}
        titles |= {"choices": "Choices"} if lesson and (lesson.features or lesson.prefer) else {}
        titles |= {
            "gait": "Gait" if lesson and lesson.joints else "Traces",
            "mask": "Mask",
            "signals": "Signals",
        }
        titles |= {"wear": "Wear"} if self.session.view.wear else {}
        return self.tabs("detail", titles | {"findings": "Findings" + f" ({count})" * bool(count)})

    def page(self, pages: int, y: float = 15) -> int:
        """The one on show, from 0. With several, a button on the right turns to the next."""
        at = self._page % max(pages, 1)
        if pages > 1:
            label = f"page {at + 1} of {pages}"
            turn = partial(setattr, self, "_page", at + 1)
            self.chip("page", (self.width - ui.PAD - chip_width(label), y), label, turn, "Shows the next")
        return at

    def _turn_to(self, place: str, name: str, _: float) -> None:
        self.session.tabs[place] = name


class SidePanel(Panel):
    """Its tips go to the status line, where they cover no slider."""

    _shown_tip = ""

    def show_tip(self, text: str) -> None:
        if text != self._shown_tip:
            self.session.tip = self._shown_tip = text


class ScrollingPanel(SidePanel):
    BAR = 12

    def __init__(self, canvas: tk.Canvas, session: Session) -> None:
        super().__init__(canvas, session)
        self._length, self._is_scrolling = 0.0, False
        canvas.configure(yscrollincrement=1)
        for event in ("<MouseWheel>", "<Button-4>", "<Button-5>"):
            canvas.winfo_toplevel().bind(event, self._wheel, add=True)

    def ends_at(self, length: float) -> None:
        if (length := max(length, self.height)) != self._length:
            self._length = length
            self.canvas.configure(scrollregion=(0, 0, self.width, length))
        self._scrollbar()

    def _scrollbar(self) -> None:
        if self._length > self.height:
            top, share = self.scrolled, self.height / self._length
            thumb = top + top * share
            self.box("thumb", (self.width - 7, thumb, self.width - 1, thumb + self.height * share), ui.FAINT)

    def _wheel(self, event: "tk.Event[tk.Misc]") -> None:
        if f"{event.widget}.".startswith(f"{self.canvas}."):
            self.scroll(-40 if event.num == 4 or event.delta > 0 else 40)

    def _moved(self, event: "tk.Event[tk.Misc]") -> None:
        super()._moved(event)
        if self._is_scrolling:
            self.scroll(event.y * self._length / self.height - self.height / 2 - self.scrolled)

    def _pressed(self, event: "tk.Event[tk.Misc]") -> None:
        self._is_scrolling = event.x >= self.width - self.BAR
        super()._pressed(event)

    def _released(self, event: "tk.Event[tk.Misc]") -> None:
        self._is_scrolling = False
        super()._released(event)

    def scroll(self, pixels: float) -> None:
        if self._length > self.height:
            self.canvas.yview_scroll(round(pixels), "units")
            self._scrollbar()
