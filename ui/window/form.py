"""The lesson as a form: a card for each phase, then what always holds, the params, and on asking the signals."""

import tkinter as tk
from functools import partial
from typing import Any

from maskteach.envs.protocols import metadata_of
from maskteach.lesson import editable
from maskteach.lesson.editable import Section
from maskteach.lesson.names import Names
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
LONGEST_LABEL = 220  # pixels
WIDE = 600  # pixels: from this width on, cards may stand side by side


class FormPanel(ScrollingPanel):
    def __init__(self, canvas: tk.Canvas, session: Session) -> None:
        super().__init__(canvas, session)
        self.rows: dict[Any, Row[Any]] = {}
        self.posers: dict[str, posing.Poser] = {}
        self._sections: list[Section] = []
        self._followed: tuple[object, bool] = None, False
        self._unfolded: set[str] = set()
        """The phases of a body that show its free joints too."""
        self._limbs: dict[Any, str] = {}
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
        self._group_by_limb()
        old, self.rows = self.rows, {}
        for field in (field for section in self._sections for field in section.fields):
            is_kept = field.key in old and type(old[field.key].field) is type(field)
            self.rows[field.key] = old.pop(field.key) if is_kept else ROWS[type(field)](self, field)
            self.rows[field.key].field = field
        spans = [row for row in self.rows.values() if isinstance(row, RangeRow)]
        widest = max((text_width(row.field.label) + 8 for row in spans), default=0)
        for goal in (row for row in self.rows.values() if isinstance(row, FlagGoalRow)):
            goal.label_width = min(max(text_width(goal.field.label) + 8, widest, LABEL), LONGEST_LABEL)
        for row in spans:
            row.label_width = self._label_width = min(max(widest, LABEL), LONGEST_LABEL)
        for entry in (entry for row in old.values() for entry in row.entries):
            entry.widget.unbind("<FocusOut>")
            entry.widget.destroy()

    def _group_by_limb(self) -> None:
        """A MuJoCo body's joints stand limb by limb, each in its own order. Free ones are left out until asked for."""
        lesson, body = self.session.shown, self.session.viewer.posable
        self._limbs, self._free = {}, dict[str, int]()
        if not (lesson and body):
            return
        names, limbs = Names(lesson), body.mannequin().limbs
        order = {name: at for at, name in enumerate(limbs)}

        def place(field: editable.Field) -> tuple[int, int, int]:
            if field.key[2:3] != ("angles",) or not isinstance(field, editable.RangeField):
                return (-1 if field.key[2:3] in (("lasts",), ("toward",)) else 9), 0, 0
            name = str(field.key[-1])
            joint = names.members(name)[0].resolve(name)
            limb, owners = (
                limbs.get(joint, "trunk"),
                [*lesson.roles, *(side for sides in lesson.sides for side in sides)],
            )
            owner = next((each for each in owners if f"_{each}_" in f"_{name}_"), "")
            self._limbs[field.key] = editable.words(f"{owner} {limb}".strip())
            return ("leg", "arm", "trunk").index(limb), [*owners, ""].index(owner), order.get(joint, 0)

        for section in (each for each in self._sections if each.phase):
            section.fields.sort(key=place)
            free = [
                each for each in section.fields if each.key in self._limbs and not getattr(each, "span", None)
            ]
            self._free[section.phase] = len(free)
            section.fields[:] = [
                each for each in section.fields if each not in free or section.phase in self._unfolded
            ]

    def _unfold(self, phase: str) -> None:
        self._unfolded ^= {phase}
        self._follow_lesson()
        self.redraw()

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
            and "figure" in metadata_of(self.session.viewer.env)
            and not self.session.viewer.posable
            and self.width >= WIDE
        )
        size = posing.SIZE
        left = PAD + has_figure * size[0]
        columns = 2 if isinstance(next(iter(rows), None), ParamRow) and self.width >= WIDE else 1
        span = (right - left + 2 * PAD) / columns
        for start in range(0, len(rows), columns):
            line = rows[start : start + columns]
            limb, before = (self._limbs.get(rows[at].key) if at >= 0 else None for at in (start, start - 1))
            if limb and limb != before:
                self.text(("limb", line[0].key), (left, y + 9), limb, ui.MUTED, SMALL, bold=True)
                y += 16
            y += max(
                row.draw(left + span * i, y, left + span * (i + 1) - 2 * PAD) for i, row in enumerate(line)
            )
            y += sum(self._refusal(row, left, y, right) for row in line)
        if count := self._free.get(section.phase):
            label = "hide the free joints" if section.phase in self._unfolded else f"show {count} free joints"
            self.chip(("free", section.phase), (left, y + 13), label, partial(self._unfold, section.phase))
            y += 26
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
        title, key = cut(section.title, 130 if section.phase else 300, 13, True), section.key
        self.text(("title", index), (PAD, y), title, size=13, bold=True)
        x: float = PAD + text_width(title, 13, True) + 10
        if section.phase and self.session.viewer.posable:
            pose, is_on = partial(self.session.pose, section.phase), self.session.posed == section.phase
            x = self.chip(
                ("pose", section.phase), (x, y), "pose", pose, "Pose this phase in the large view", is_on
            )
        if section.phase:
            tip = "Go to this phase now, in the view. Keys 1 to 9 do the same."
            x = self.chip(
                ("go", section.phase),
                (x, y),
                "go here",
                lambda: self.session.viewer.go_to(section.phase),
                tip,
            )
        if (
            section.phase
            or (self.session.shows_formulas and key not in (("roles",), ("prefer",)))
            or key[:1] in ((), ("features",))
        ):
            tip = "Add a transition, a rule, a reflex or a phase" if section.phase else "Add to this card"
            x = self.chip((key, "add"), (x, y), "add", partial(open_adding, self, (key, "add"), key), tip)
        if section.phase:
            tip = "Rename, copy, move or delete this phase"
            x = self.chip((key, "menu"), (x, y), "…", partial(open_menu, self, (key, "menu"), key), tip)
        return x

    def _column_heads(self, index: int, left: float, y: float, right: float, taken: float) -> None:
        end = right - FIRM - SHARE - MENU
        heads = {
            "min °": left + self._label_width + ENTRY / 2,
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
