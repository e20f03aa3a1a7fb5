"""The latest moments as traces: each joint against its range, and what touches the ground."""

import time
from collections.abc import Sequence

from maskteach.envs.protocols import metadata_of
from maskteach.lesson.editable import words
from maskteach.teaching import written
from maskteach.ui.window import style as ui
from maskteach.ui.window.figure import joint_limits
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.sheet import Spot
from maskteach.ui.window.style import PAD, SMALL, cut
from maskteach.ui.window.viewer import KEPT, Moment

TOP = 31  # pixels: above the first row
LABEL = 96  # pixels: the width of a row's name
CONTACT = 11  # pixels: the height of a contact's row
LEAST_ROW = 14  # pixels: the least height of a trace
MOST_COLUMNS = 3
TIME_SHARE = 0.15
"""The most of the window's time that the traces take."""


class GaitPanel(Panel):
    _lesson: object = None
    _due = 0.0

    def draw(self) -> None:
        viewer, right = self.session.view, self.details()
        self.text(
            "how",
            (self.width - PAD, 15),
            cut("blue: the range · drag to go back", self.width - right - PAD, SMALL),
            ui.MUTED,
            SMALL,
            anchor="e",
        )
        moments, contacts = list(viewer.moments), metadata_of(viewer.env).get("contacts", ())[:6]
        traced = self._traced(moments)
        rows = max((self.height - 6 - TOP) // LEAST_ROW, 1)
        columns = min(-(-(len(traced) + len(contacts)) // rows), MOST_COLUMNS) or 1
        self._span = (self.width - PAD) / columns
        self._pitch = (self._span - PAD - LABEL) / (KEPT - 1)
        bottom, in_first = (
            self.height - 6 - CONTACT * len(contacts),
            -(-(len(traced) + len(contacts)) // columns) - len(contacts),
        )
        names, share = list(traced), -(-(len(traced) - max(in_first, 0)) // max(columns - 1, 1))
        for column in reversed(range(columns)):
            own = (
                names[max(in_first, 0) + (column - 1) * share :][:share]
                if column
                else names[: max(in_first, 0)]
            )
            self._first_x = PAD + LABEL + column * self._span
            self._xs = [self._first_x + self._pitch * index for index in range(KEPT - len(moments), KEPT)]
            height = ((self.height - 6 if column else bottom) - TOP) / max(len(own), 1)
            for row, name in enumerate(own):
                self._trace(moments, name, traced[name], TOP + row * height, TOP + (row + 1) * height - 3)
        if not traced:
            self.text("none", (PAD, 50), "The lesson has no signals to trace.", ui.MUTED)
        for row, name in enumerate(contacts):
            y = bottom + CONTACT * (row + 1) - 2
            self.text(("contact", name), (PAD, y - 4), cut(words(name), LABEL - 4, 10), ui.MUTED, 10)
            heights = [y - 7 * bool(moment.episode.info.get(name)) for moment in moments]
            self.put(("touch", name), "polygon", self._band([y] * len(moments), heights), fill=ui.MUTED)
        x = self._xs[-1 - viewer.back]
        self.put(
            "cursor", "line", (x, TOP, x, self.height - 5), fill=ui.ORANGE if viewer.back else "", width=2
        )
        self.spots["traces"] = Spot(
            (self._first_x, TOP, self.width, self.height),
            "",
            lambda x: self._go_back(x, False),
            self._go_back,
        )

    def animate(self) -> None:
        """Many traces are drawn less often, so that the view keeps its pace."""
        if self.session.is_held or time.monotonic() >= self._due:
            began = time.monotonic()
            self.redraw()
            self._due = began + (time.monotonic() - began) / TIME_SHARE

    def _traced(self, moments: Sequence[Moment]) -> dict[str, tuple[float, float] | None]:
        """The joints with their limits, then the goals; if there are neither, the signals."""
        lesson = written(self.session.view.teacher.lesson)
        if lesson is None:
            return {}
        if self._lesson is not lesson:
            self._lesson, self._limits = lesson, joint_limits(lesson)
        traced: dict[str, tuple[float, float] | None] = dict(self._limits)
        goals = sorted(
            {
                each.name
                for moment in moments
                for each in moment.readings
                if each.kind == "goals" and each.low != each.high
            }
        )
        now = self.session.view.decided.decision
        numbers = [name for name in (*lesson.memory, *lesson.signals) if now and name in now.signals]
        return traced | dict.fromkeys(goals) or dict.fromkeys(numbers)

    def _trace(
        self,
        moments: Sequence[Moment],
        name: str,
        limits: tuple[float, float] | None,
        top: float,
        bottom: float,
    ) -> None:
        values, ranges, value = [], [], 0.0
        for moment in moments:
            value = moment.decision.signals.get(name, value) if moment.decision else value
            values.append(value)
            ranges.append(
                next(
                    (
                        tuple(sorted((each.sign * each.low, each.sign * each.high)))
                        for each in moment.readings
                        if each.name == name and each.kind != "commands"
                    ),
                    (value, value),
                )
            )
        low, high = limits or (min(*values, *min(ranges)), max(*values, *(end for _, end in ranges)))
        scale = (bottom - top) / (high - low or 1)

        def ys(numbers: Sequence[float]) -> list[float]:
            return [min(max(bottom - (number - low) * scale, top), bottom) for number in numbers]

        self.text(
            ("name", name),
            (self._first_x - LABEL, (top + bottom) / 2),
            cut(words(name), LABEL - 4, SMALL),
            size=SMALL,
        )
        self.box(
            ("ground", name),
            (self._first_x, top, self._first_x + self._span - PAD - LABEL, bottom),
            "#f4f6f9",
        )
        self.put(("band", name), "polygon", self._band(*map(ys, zip(*ranges, strict=True))), fill=ui.MID_BLUE)
        points = [number for pair in zip(self._xs, ys(values), strict=True) for number in pair]
        self.put(("trace", name), "line", points + points[-2:], fill=ui.INK)

    def _band(self, lows: Sequence[float], highs: Sequence[float]) -> list[float]:
        """One polygon, with steps, between two rows of heights."""
        edges = []
        for heights in (highs, lows):
            edge = [(self._xs[0], heights[0])]
            for x, y in zip(self._xs, heights, strict=True):
                if y != edge[-1][1]:
                    edge += [(x - self._pitch / 2, edge[-1][1]), (x - self._pitch / 2, y)]
            edges.append([*edge, (self._xs[-1], heights[-1])])
        return [number for point in edges[0] + edges[1][::-1] for number in point]

    def _go_back(self, x: float, _: bool) -> None:
        self.session.is_held = True
        self.session.view.rewind(KEPT - 1 - round(((x - PAD) % self._span - LABEL) / self._pitch))
