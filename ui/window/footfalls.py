"""The footfall chart: when each foot is to be on the ground, and beneath that, when it was."""

from collections import defaultdict
from functools import partial
from itertools import groupby
from statistics import fmean

from maskteach.lesson.editable import words
from maskteach.lesson.unfolding import swaps_roles, unfolded
from maskteach.ui.window import style as ui
from maskteach.ui.window.footfall_edits import Chart, Column, Gait
from maskteach.ui.window.panel import SidePanel
from maskteach.ui.window.sheet import Spot
from maskteach.ui.window.style import PAD, SMALL, cut

LABEL = 96  # pixels: the width of a row's name
TOP = 112  # pixels: above the first row
ROW = 40  # pixels: a row's height
SLICES = 4  # of a phase, in each of which a foot's contact is shown
UNTIMED = 0.2
"""The seconds that a phase is drawn with if no clock ends it."""
CELL_TIP = "Click to put this foot up or down. A foot that goes up also gets a pose that lifts it."
APART_TIP = "Write each phase out for both sides, so that they can differ, as in a limp"


class FootfallPanel(SidePanel):
    _chart: Chart | None = None
    _held_scale: float | None = None
    """Pixels for a second, which stay the same during a drag."""

    def draw(self) -> None:
        session, viewer = self.session, self.session.viewer
        if session.shown is None:
            return
        if self._chart is None or self._chart.lesson is not session.shown:
            self._chart = Chart(session.shown, viewer.env, viewer.teacher.decision_seconds or 1 / viewer.fps)
        chart = self._chart
        self._starts(chart)
        columns = chart.columns(viewer.teacher.names.grouping)
        lengths = [column.seconds or UNTIMED for column in columns]
        self._scale = self._held_scale or 0.85 * (self.width - LABEL - 2 * PAD) / (sum(lengths) or 1)
        left, row = float(PAD + LABEL), min(ROW, (self.height - TOP - 60) / max(len(chart.feet), 1))
        for at, foot in enumerate(chart.feet):
            self.text(
                ("foot", foot),
                (PAD, TOP + row * (at + 0.3)),
                cut(words(foot.removesuffix("_down")), LABEL - 6),
            )
        touched = self._touched()
        for index, (column, seconds) in enumerate(zip(columns, lengths, strict=True)):
            right = left + seconds * self._scale
            self._head(index, column, left, right)
            for at, (foot, contact) in enumerate(chart.feet.items()):
                box = left, TOP + row * at, right, TOP + row * (at + 1)
                self._cell(index, column, foot, box, touched[column.phase, column.names.swapped, contact])
            self._edge(index, column, left, right, TOP + row * len(chart.feet))
            left = right
        legend = "Dark: the foot is to be down. White: up. The strip beneath each is what it did in the view, darker the more it was down."
        self.text(
            "legend",
            (PAD, TOP + row * len(chart.feet) + 12),
            legend,
            ui.MUTED,
            SMALL,
            anchor="nw",
            wrap=self.width - 2 * PAD,
        )

    def _starts(self, chart: Chart) -> None:
        self.text("start", (PAD, 20), "Start from", ui.MUTED)
        x = float(PAD + LABEL)
        for name, gait in chart.gaits().items():
            tip = f"Replace the phases with a {name}. Undo brings them back."
            x = self.chip(("gait", name), (x, 20), name, partial(self._take, gait), tip)
        if swaps_roles(chart.lesson):
            self.chip(
                "apart",
                (PAD + LABEL, 48),
                "let left and right differ",
                partial(self.session.change, unfolded),
                APART_TIP,
            )

    def _take(self, gait: Gait) -> None:
        chart = self._chart
        assert chart is not None
        self.session.change(lambda _: chart.with_gait(gait))

    def _head(self, index: int, column: Column, left: float, right: float) -> None:
        middle, width = (left + right) / 2, right - left - 4
        self.text(
            ("phase", index),
            (middle, TOP - 28),
            cut(words(column.phase), width, bold=True),
            bold=True,
            anchor="center",
        )
        length = "no clock" if column.seconds is None else f"{column.seconds:.2g} s"
        self.text(
            ("length", index), (middle, TOP - 12), cut(length, width, SMALL), ui.MUTED, SMALL, anchor="center"
        )

    def _cell(
        self, index: int, column: Column, foot: str, box: ui.Box, touched: dict[int, list[bool]]
    ) -> None:
        chart, (left, top, right, bottom) = self._chart, box
        assert chart is not None
        is_down, middle = chart.goal(column, foot)[1], top + 0.6 * (bottom - top)
        fill, word = {True: (ui.NAVY, "down"), False: (ui.CARD, "up"), None: (ui.TRACK, "either")}[is_down]
        self.box(("cell", index, foot), (left + 1, top, right - 1, middle), fill, ui.FAINT)
        at = (left + right) / 2, (top + middle) / 2
        self.text(
            ("word", index, foot),
            at,
            cut(word, right - left - 4, SMALL),
            ui.CARD if is_down else ui.MUTED,
            SMALL,
            anchor="center",
        )
        self.spots[index, foot] = Spot(
            (left, top, right, middle),
            CELL_TIP,
            lambda _: self.session.change(lambda _: chart.toggled(column, foot)),
        )
        for part, samples in touched.items():
            grey, step = round(245 - 190 * fmean(samples)), (right - left - 2) / SLICES
            strip = left + 1 + part * step, middle + 3, left + 1 + (part + 1) * step, bottom - 6
            self.box(("did", index, foot, part), strip, f"#{grey:02x}{grey:02x}{grey:02x}")

    def _edge(self, index: int, column: Column, left: float, right: float, bottom: float) -> None:
        chart = self._chart
        if column.seconds is None or chart is None:
            return

        def drag(x: float, is_final: bool) -> None:
            seconds, self._held_scale = (x - left) / self._scale, None if is_final else self._scale
            self.session.change(lambda _: chart.lasting(column, seconds), is_final=is_final)

        self.box(("edge", index), (right - 2, TOP - 36, right + 2, bottom - 6), ui.BLUE)
        self.spots["edge", index] = Spot(
            (right - 6, TOP - 36, right + 6, bottom), "Drag to set the phase's length", lambda _: None, drag
        )

    def _touched(self) -> dict[tuple[str, bool, str], dict[int, list[bool]]]:
        """For each phase, turn of the roles and contact: whether it touched, in each part of the phase."""
        found: dict[tuple[str, bool, str], dict[int, list[bool]]] = defaultdict(partial(defaultdict, list))
        moments = [each for each in self.session.viewer.moments if each.decision]
        for (phase, swapped), group in groupby(
            moments, lambda each: (each.decision and each.decision.phase, each.swapped)
        ):
            stay = list(group)
            for part in range(SLICES):
                info = stay[(2 * part + 1) * len(stay) // (2 * SLICES)].episode.info
                for contact in self._chart.feet.values() if self._chart else ():
                    found[str(phase), swapped, contact][part].append(bool(info.get(contact)))
        return found
