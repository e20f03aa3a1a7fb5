"""The mask at this moment: what is allowed, what the policy makes of it, and what it chooses."""

import math
from collections.abc import Sequence
from functools import partial

from maskteach.errors import InputError
from maskteach.lesson.editable import words
from maskteach.lesson.names import Names
from maskteach.teaching import declared
from maskteach.ui.window import style as ui
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.sheet import Spot
from maskteach.ui.window.style import PAD, SMALL, cut, text_width

TOP = 32  # pixels: above the first row
LEAST_PITCH = 16  # pixels: the least height of a row
LABEL = 104  # pixels: the width of a row's name
FORBIDDEN = "#f1f3f6"
ALLOWED = "#b4d4f2"
LIKELY = "#4a94da"
KEY = (("forbidden", FORBIDDEN), ("allowed", ALLOWED), ("probability", LIKELY))
SCALE = "-1, +1: the strongest command each way"
SCALE_TIP = "Each cell is a command, from the lowest that the env takes (-1) to the highest (+1). For a motor, the middle is no force."


class MaskPanel(Panel):
    _strips: Sequence[ui.Box] = ()

    def draw(self) -> None:
        self.details()
        self._legend()
        sizes = self.session.view.teacher.layout.sizes
        room = self.height - TOP - 18
        columns = math.ceil(len(sizes) / max(room // LEAST_PITCH, 1))
        rows = math.ceil(len(sizes) / columns)
        pitch, span = min(room / rows, 80), (self.width - PAD) / columns
        widest = max((text_width(words(name)) + 14 for name in self._names()), default=0)
        label = min(max(LABEL, widest), span / 2)
        self._strips = strips = []
        for dimension in range(len(sizes)):
            x, y = PAD + span * (dimension // rows), TOP + pitch * (dimension % rows)
            strips.append((x + label, y, x + span - PAD - 8, y + pitch - 8))
            self.box(("strip", dimension), strips[-1], FORBIDDEN)
            self.spots[dimension] = Spot((*strips[-1][:3], y + pitch), partial(self._explain, dimension))
        self._label_width = label
        self.animate()
        for dimension, size in enumerate(sizes):
            self._cells(dimension, size)

    def _legend(self) -> None:
        x, y = self.width - PAD - 8 - text_width("choice", SMALL), self.height - 11
        self.text("choice", (x, y), "choice", ui.MUTED, SMALL)
        self.put("choice mark", "polygon", (x - 15, y + 4, x - 5, y + 4, x - 10, y - 3), fill=ui.INK)
        for name, colour in reversed(KEY):
            x -= text_width(name, SMALL) + 26
            self.text(name, (x, y), name, ui.MUTED, SMALL)
            self.box((name, "mark"), (x - 14, y - 5, x - 4, y + 5), colour, ui.LINE)
        if self._ordered():
            self.text("scale", (PAD, y), cut(SCALE, x - 18 - PAD, SMALL), ui.MUTED, SMALL)
            self.spots["scale"] = Spot((PAD, y - 8, x - 18, y + 8), SCALE_TIP)

    def _ordered(self) -> frozenset[int]:
        return self.session.view.player.batch.setup().ordered

    def _cells(self, dimension: int, size: int) -> None:
        left, top, right, bottom = self._strips[dimension]
        cell = (right - left) / size
        if cell < 40 and dimension in self._ordered():
            for x, text, anchor in ((left + 2, "-1", "w"), (right - 2, "+1", "e")):
                at = x, (top + bottom) / 2
                self.canvas.tag_raise(self.text((text, dimension), at, text, ui.MUTED, 9, anchor=anchor))
        for choice in range(1, size if cell >= 5 else 0):
            x = left + cell * choice
            self.canvas.tag_raise(
                self.put(("gap", dimension, choice), "line", (x, top, x, bottom), fill=ui.CARD)
            )

    def animate(self) -> None:
        viewer = self.session.view
        moment = viewer.decided
        rows = zip(self._strips, self._names(), moment.allowed, moment.probabilities, strict=False)
        for dimension, (strip, name, bits, chances) in enumerate(rows):
            left, top, right, bottom = strip
            cell, peak = (right - left) / len(chances), max(chances)
            label = cut(words(name), self._label_width - 12)
            self.text(("name", dimension), (left - self._label_width, (top + bottom) / 2), label)
            allowed = _steps(strip, [bits >> choice & 1 for choice in range(len(chances))])
            self.put(("allowed", dimension), "polygon", allowed, fill=ALLOWED)
            heights = [0.85 * chance / peak for chance in chances]
            self.put(("chances", dimension), "polygon", _steps(strip, heights), fill=LIKELY)
            x = left + cell * (moment.choices[dimension] + 0.5)
            self.put(
                ("chosen", dimension),
                "polygon",
                (x - 5, bottom + 7, x + 5, bottom + 7, x, bottom),
                fill=ui.INK,
            )
            for choice in range(len(chances) if cell >= 40 else 0):
                text = cut(words(viewer.teacher.choice_name(dimension, choice)), cell - 4, SMALL)
                at, ink = (
                    (left + cell * (choice + 0.5), (top + bottom) / 2),
                    ui.INK if bits >> choice & 1 else ui.MUTED,
                )
                self.text(("cell", dimension, choice), at, text, ink, SMALL, anchor="center")

    def _names(self) -> list[str]:
        """With mirroring a dimension keeps its role, not its side, so it goes by the role."""
        viewer = self.session.view
        lesson = declared(viewer.teacher.lesson)
        if viewer.player.batch.options.mirror and len(lesson.sides[0]) == 1:
            return [Names(lesson).by_role(action.name) for action in lesson.actions]
        return list(viewer.decided.names)

    def _explain(self, dimension: int, x: float) -> str:
        viewer, (left, _, right, _) = self.session.view, self._strips[dimension]
        if viewer.is_over or viewer.back:
            return ""
        size = viewer.teacher.layout.sizes[dimension]
        choice = min(int((x - left) / (right - left) * size), size - 1)
        name = f"{self._names()[dimension]} = {viewer.teacher.choice_name(dimension, choice)}"
        if dimension in self._ordered() and size > 1:
            name += f" (command {2 * choice / (size - 1) - 1:+.2g})"
        try:
            rules = viewer.teacher.why.forbidders(
                dimension, choice, [round(each) for each in viewer.now.choices[:dimension]]
            )
        except InputError as error:
            return str(error)
        if rules:
            return f"{name} is forbidden by\n" + "\n".join(rules)
        return f"{name} is allowed\nprobability {viewer.now.probabilities[dimension][choice]:.0%}"


def _steps(strip: ui.Box, heights: Sequence[float]) -> list[float]:
    """One polygon for a whole bar chart."""
    left, top, right, bottom = strip
    points, level = [left, bottom], 0.0
    for index, height in enumerate([*heights, 0]):
        if height != level:
            x = left + (right - left) * index / len(heights)
            points += [x, bottom - level * (bottom - top), x, bottom - height * (bottom - top)]
            level = height
    return points
