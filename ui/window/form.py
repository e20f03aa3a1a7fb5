"""The lesson as a form: a card for each phase, then what always holds, the params, and on asking the signals."""

import tkinter as tk
from functools import partial
from typing import Any

from maskteach.envs.protocols import metadata_of
from maskteach.lesson import editable
from maskteach.lesson.editable import Section
from maskteach.ui.window import posing
from maskteach.ui.window import style as ui
from maskteach.ui.window.condition_rows import ConditionRow, FlagGoalRow
from maskteach.ui.window.menus import open_adding, open_menu
from maskteach.ui.window.panel import ScrollingPanel
from maskteach.ui.window.ranges import FIRM, SHARE, RangeRow
from maskteach.ui.window.rows import ENTRY, LABEL, MENU, ChoiceRow, FlagRow, ParamRow, PartRow, Row, TextRow
from maskteach.ui.window.session import Session
from maskteach.ui.window.style import PAD, SMALL, cut, text_width

ROWS: dict[type, Any] = {
    editable.RangeField: RangeRow,
    editable.FlagGoalField: FlagGoalRow,
    editable.ConditionField: ConditionRow,
    editable.ParamField: ParamRow,
    editable.ChoiceField: ChoiceRow,
    editable.TextField: TextRow,
    editable.PartField: PartRow,
    editable.FlagField: FlagRow,
}
HEAD = 32  # pixels: a card's title
WIDE = 600  # pixels: from this width on, cards may stand side by side


class FormPanel(ScrollingPanel):
    def __init__(self, canvas: tk.Canvas, session: Session) -> None:
        super().__init__(canvas, session)
        self.rows: dict[Any, Row[Any]] = {}
        self.posers: dict[str, posing.Poser] = {}
        self._sections: list[Section] = []
        self._followed: tuple[object, bool] = None, False
        self._stripes: dict[str, ui.Box] = {}
        canvas.winfo_toplevel().bind("<<TraverseIn>>", lambda event: self._reveal(event.widget), add=True)

    def finish_typing(self) -> None:
        for row in list(self.rows.values()):
            for entry in row.entries:
                entry.finish()

    def _follow_lesson(self) -> None:
        self._followed = lesson, formulas = self.session.shown, self.session.shows_formulas
        batch = self.session.viewer.player.batch
        self._sections = (
            editable.sections(lesson, batch.codec, batch.setup().ordered, formulas) if lesson else []
        )
        old, self.rows = self.rows, {}
        for field in (field for section in self._sections for field in section.fields):
            is_kept = field.key in old and type(old[field.key].field) is type(field)
            self.rows[field.key] = old.pop(field.key) if is_kept else ROWS[type(field)](self, field)
            self.rows[field.key].field = field
        for entry in (entry for row in old.values() for entry in row.entries):
            entry.widget.unbind("<FocusOut>")
            entry.widget.destroy()

    def draw(self) -> None:
        if self._followed[0] is not self.session.shown or self._followed[1] != self.session.shows_formulas:
            self._follow_lesson()
        self._stripes, y = {}, 0.0
        if not self._sections:
            text = "There is no lesson file with rules to edit. Name one with --lesson."
            self.text("none", (self.width / 2, 60), text, ui.MUTED, anchor="center")
        for index, section in enumerate(self._sections):
            y = self._card(index, section, y) + 8
        self.ends_at(y - 8)
        self.animate()

    def animate(self) -> None:
        now = self.session.viewer.decided.decision
        for name, box in self._stripes.items():
            self.box(("stripe", name), box, ui.BLUE if now and name == now.phase else ui.CARD)
        for row in self.rows.values():
            row.animate()

    def _card(self, index: int, section: Section, top: float) -> float:
        right, y = self.width - self.BAR - PAD, top + HEAD
        rows = [self.rows[field.key] for field in section.fields]
        joints = [row for row in rows if isinstance(row, RangeRow) and row.field.is_angle]
        has_figure = (
            bool(joints and section.phase)
            and bool("figure" in metadata_of(self.session.viewer.env) or self.session.viewer.posable)
            and self.width >= WIDE
        )
        size = posing.size_for(self.session.viewer, self.width)
        left = PAD + has_figure * size[0]
        columns = 2 if isinstance(next(iter(rows), None), ParamRow) and self.width >= WIDE else 1
        span = (right - left + 2 * PAD) / columns
        for start in range(0, len(rows), columns):
            line = rows[start : start + columns]
            y += max(
                row.draw(left + span * i, y, left + span * (i + 1) - 2 * PAD) for i, row in enumerate(line)
            )
            y += sum(self._refusal(row, left, y, right) for row in line)
        taken = self._head(index, section, top + 16)
        if joints:
            self._column_heads(index, left, top + 20, right, taken)
        if has_figure:
            poser = self.posers.setdefault(section.phase, posing.Poser(self, section.phase))
            poser.draw([row for row in joints if len(row.key) == 4], PAD - 6, top + HEAD - 2)
            y = max(y, top + HEAD + size[1] - 4)
        if section.phase:
            self._stripes[section.phase] = (0, top, 4, y + 4)
        self.canvas.tag_lower(self.box(("card", index), (0, top, right + PAD, y + 4), ui.CARD))
        return y + 4

    def _head(self, index: int, section: Section, y: float) -> float:
        """Returns where it ends."""
        title, key = cut(section.title, 130, 13, True), section.key
        self.text(("title", index), (PAD, y), title, size=13, bold=True)
        x: float = PAD + text_width(title, 13, True) + 10
        if section.phase:
            tip = "Go to this phase now, in the view. Keys 1 to 9 do the same."
            x = self.chip(
                ("go", section.phase),
                (x, y),
                "go here",
                lambda: self.session.viewer.go_to(section.phase),
                tip,
            )
        if section.phase or (self.session.shows_formulas and key != ("roles",)) or not key:
            tip = "Add a transition, a rule, a reflex or a phase" if section.phase else "Add to this card"
            x = self.chip((key, "add"), (x, y), "add", partial(open_adding, self, (key, "add"), key), tip)
        if section.phase:
            tip = "Rename, copy, move or delete this phase"
            x = self.chip((key, "menu"), (x, y), "…", partial(open_menu, self, (key, "menu"), key), tip)
        return x

    def _column_heads(self, index: int, left: float, y: float, right: float, taken: float) -> None:
        end = right - FIRM - SHARE - MENU
        heads = {
            "min °": left + LABEL + ENTRY / 2,
            "max °": end - ENTRY / 2,
            "firm": end + FIRM / 2 + 3,
            "inside": right - MENU - 14,
        }
        for name, x in heads.items():
            if x - 16 > taken:
                self.text((name, index), (x, y), name, ui.MUTED, SMALL, anchor="center")

    def _refusal(self, row: Row[Any], left: float, top: float, right: float) -> float:
        if self.session.refusal is None or self.session.refusal[0] != row.key:
            return 0
        message = f"Refused: {self.session.refusal[1]}"
        text = self.text(
            "refusal", (left + 8, top + 5), message, ui.BROWN, anchor="nw", wrap=right - left - 16
        )
        bottom = self.canvas.bbox(text)[3] + 3
        self.canvas.tag_lower(
            self.box("refusal box", (left, top + 1, right, bottom), ui.PALE_ORANGE, ui.ORANGE), text
        )
        return bottom + 3 - top

    def _pressed(self, event: "tk.Event[tk.Misc]") -> None:
        self.finish_typing()
        super()._pressed(event)

    def _reveal(self, widget: Any) -> None:
        """Scrolls to the box that the Tab key has reached."""
        if isinstance(widget, tk.Entry) and widget.master is self.canvas:
            y = widget.winfo_y()
            self.scroll(min(y - 40, 0) + max(y + 60 - self.height, 0))
