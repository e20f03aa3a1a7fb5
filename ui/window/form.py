"""The lesson as a form: a card for each phase, then the rules, params and expressions."""

import tkinter as tk
from functools import partial
from typing import Any

from maskteach.envs.protocols import metadata_of
from maskteach.lesson.editable import ChoiceField, ParamField, RangeField, Section, TextField, sections
from maskteach.lesson.names import Names
from maskteach.ui.window import style as ui
from maskteach.ui.window.figure import draw_figure
from maskteach.ui.window.panel import Panel, Spot
from maskteach.ui.window.ranges import FIRM, SHARE, RangeRow
from maskteach.ui.window.rows import ENTRY, LABEL, ChoiceRow, ParamRow, Row, TextRow
from maskteach.ui.window.scene import lit_joints
from maskteach.ui.window.session import Session
from maskteach.ui.window.style import PAD, SMALL, cut, text_width

ROWS: dict[type, Any] = {
    RangeField: RangeRow,
    ParamField: ParamRow,
    ChoiceField: ChoiceRow,
    TextField: TextRow,
}
HEAD, FIGURE, BAR = 30, (104, 100), 12
LEGEND = "Ranges are targets, not walls, unless firm.   ▼ the joint now"


class FormPanel(Panel):
    def __init__(self, canvas: tk.Canvas, session: Session) -> None:
        super().__init__(canvas, session)
        self.rows: dict[Any, Row[Any]] = {}
        self._sections: list[Section] = []
        self._lesson: object = None
        self._figures: dict[str, object] = {}
        self._stripes: dict[str, ui.Box] = {}
        self._length, self._is_scrolling = 0.0, False
        canvas.configure(yscrollincrement=1)
        for event in ("<MouseWheel>", "<Button-4>", "<Button-5>"):
            canvas.winfo_toplevel().bind(event, self._wheel, add=True)
        canvas.winfo_toplevel().bind("<<TraverseIn>>", lambda event: self._reveal(event.widget), add=True)

    def finish_typing(self) -> None:
        for row in list(self.rows.values()):
            for entry in row.entries:
                entry.finish()

    def _follow_lesson(self) -> None:
        self._lesson = lesson = self.session.shown
        self._sections = sections(lesson, self.session.viewer.teacher.codec) if lesson else []
        old, self.rows = self.rows, {}
        for field in (field for section in self._sections for field in section.fields):
            self.rows[field.key] = old.pop(field.key) if field.key in old else ROWS[type(field)](self, field)
            self.rows[field.key].field = field
        for entry in (entry for row in old.values() for entry in row.entries):
            entry.widget.destroy()

    def draw(self) -> None:
        if self._lesson is not self.session.shown:
            self._follow_lesson()
        self._stripes, y = {}, 0.0
        if not self._sections:
            text = "There is no lesson file with rules to edit. Name one with --lesson."
            self.text("none", (self.width / 2, 60), text, ui.MUTED, anchor="center")
        if any(isinstance(row, RangeRow) and row.field.is_angle for row in self.rows.values()):
            self.text("legend", (0, 8), LEGEND, ui.MUTED, SMALL)
            pressed = cut("▶ the policy presses here", self.width - text_width(LEGEND, SMALL) - 24, SMALL)
            self.text("legend of pressing", (text_width(LEGEND, SMALL) + 12, 8), pressed, ui.BROWN, SMALL)
            y = 21
        for index, section in enumerate(self._sections):
            y = self._card(index, section, y) + 8
        if (length := max(y - 8, self.height)) != self._length:
            self._length = length
            self.canvas.configure(scrollregion=(0, 0, self.width, length))
        self._scrollbar()
        self.animate()

    def animate(self) -> None:
        phase = self.session.viewer.teacher.phase
        for name, box in self._stripes.items():
            self.box(("stripe", name), box, ui.BLUE if name == phase else ui.CARD)
        for row in self.rows.values():
            row.animate()

    def _card(self, index: int, section: Section, top: float) -> float:
        right, y = self.width - BAR - PAD, top + HEAD
        title = cut(section.title, 130, 13, True)
        self.text(("title", index), (PAD, top + 16), title, size=13, bold=True)
        rows = [self.rows[field.key] for field in section.fields]
        joints = [row for row in rows if isinstance(row, RangeRow) and row.field.is_angle]
        has_figure = bool(joints) and "figure" in metadata_of(self.session.viewer.env) and self.width >= 600
        left = PAD + has_figure * (FIGURE[0] + 6)
        columns = 2 if isinstance(next(iter(rows), None), ParamRow) and self.width >= 600 else 1
        span = (right - left + 2 * PAD) / columns
        for start in range(0, len(rows), columns):
            line = rows[start : start + columns]
            if condition := line[0].field.condition:
                self.text(
                    (line[0].key, "when"),
                    (left, y + 10),
                    cut(condition, right - left, SMALL),
                    ui.MUTED,
                    SMALL,
                )
                y += 18
            y += max(
                row.draw(left + span * i, y, left + span * (i + 1) - 2 * PAD) for i, row in enumerate(line)
            )
            y += sum(self._refusal(row, left, y, right) for row in line)
        if joints:
            self._column_heads(index, left, top + 18, right)
        if has_figure:
            self._figure(section, joints, top + HEAD)
            y = max(y, top + HEAD + FIGURE[1])
        if section.phase:
            self._go_button(section.phase, PAD + text_width(title, 13, True) + 10, top + 16)
            self._stripes[section.phase] = (0, top, 4, y + 6)
        self.canvas.tag_lower(self.box(("card", index), (0, top, right + PAD, y + 6), ui.CARD))
        return y + 6

    def _column_heads(self, index: int, left: float, y: float, right: float) -> None:
        end = right - FIRM - SHARE
        heads = {"min °": left + LABEL + ENTRY / 2, "max °": end - ENTRY / 2, "firm": end + FIRM / 2 + 1}
        for name, x in heads.items():
            if x > 200:
                self.text((name, index), (x, y), name, ui.MUTED, SMALL, anchor="center")
        self.text(("in range", index), (right + 4, y), "in range", ui.MUTED, SMALL, anchor="e")

    def _go_button(self, phase: str, x: float, y: float) -> None:
        box = (x, y - 9, x + text_width("go here", SMALL) + 14, y + 9)
        self.box(("go", phase), box, ui.PALE_BLUE)
        self.text(("go here", phase), (x + 7, y), "go here", ui.NAVY, SMALL)
        tip = "Go to this phase now, in the view. Keys 1 to 9 do the same."
        self.spots["go", phase] = Spot(box, tip, partial(self._go_to, phase))

    def _go_to(self, phase: str, _: float) -> None:
        self.session.viewer.go_to(phase)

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

    def _figure(self, section: Section, joints: list[RangeRow], top: float) -> None:
        assert self.session.shown is not None
        names, figure = Names(self.session.shown), metadata_of(self.session.viewer.env)["figure"]
        image, state = None, [row.field for row in joints]
        if self._figures.get(section.title) != state or not self.has(("figure", section.title)):
            self._figures[section.title] = state
            ranges = {
                names.resolve(str(row.key[-1])): (row.values[0], row.values[1], row.field.firm)
                for row in reversed(joints)
            }
            image = draw_figure(
                figure, ranges, lit_joints(figure, next(iter(names.roles.values()), "")), FIGURE
            )
        self.picture(("figure", section.title), (PAD - 2, top), image)

    def _scrollbar(self) -> None:
        if self._length > self.height:
            top, share = self.scrolled, self.height / self._length
            thumb = top + top * share
            self.box("thumb", (self.width - 7, thumb, self.width - 1, thumb + self.height * share), ui.FAINT)

    def _wheel(self, event: "tk.Event[Any]") -> None:
        if str(event.widget).startswith(str(self.canvas)):
            self.scroll(-40 if event.num == 4 or event.delta > 0 else 40)

    def _moved(self, event: "tk.Event[Any]") -> None:
        super()._moved(event)
        if self._is_scrolling:
            self.scroll(event.y * self._length / self.height - self.height / 2 - self.scrolled)

    def _pressed(self, event: "tk.Event[Any]") -> None:
        self._is_scrolling = event.x >= self.width - BAR
        self.finish_typing()
        super()._pressed(event)

    def _released(self, event: "tk.Event[Any]") -> None:
        self._is_scrolling = False
        super()._released(event)

    def _reveal(self, widget: Any) -> None:
        """Scrolls to the box that the Tab key has reached."""
        if isinstance(widget, tk.Entry) and widget.master is self.canvas:
            y = widget.winfo_y()
            self.scroll(min(y - 40, 0) + max(y + 60 - self.height, 0))

    def scroll(self, pixels: float) -> None:
        if self._length > self.height:
            self.canvas.yview_scroll(round(pixels), "units")
            self._scrollbar()
