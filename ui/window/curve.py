"""The learning curve, with a mark at each edit, and the run's figures."""

import math

from PIL import Image, ImageDraw

from maskteach.envs.protocols import metadata_of
from maskteach.lesson.editable import words
from maskteach.ui.window import style as ui
from maskteach.ui.window.figure import dot
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.style import PAD, SMALL, text_width

FIGURES, FINE, MOST_POINTS = 178, 2, 400
Points = list[tuple[float, float]]


def _short(number: float) -> str:
    for unit, size in (("M", 1e6), ("k", 1e3)):
        if abs(number) >= size:
            return f"{number / size:.4g}{unit}"
    return f"{number + 0.0:.4g}"


def _step(span: float, most: float) -> float:
    """The smallest round step that cuts a span into no more than so many parts."""
    power = 10.0 ** math.floor(math.log10(span / most))
    return next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= most)


class CurvePanel(Panel):
    _drawn: object = None

    def draw(self) -> None:
        self.heading("Learning")
        progress = self.session.progress
        if progress.reason:
            self.box("alarm", (PAD, 30, self.width - PAD, self.height - 8), ui.PALE_ORANGE, ui.ORANGE)
            self.text(
                "stopped", (2 * PAD, 46), f"Training stopped at step {progress.steps:,}", ui.BROWN, bold=True
            )
            self.text("reason", (2 * PAD, 58), progress.reason, anchor="nw", wrap=self.width - 4 * PAD)
            self._drawn = None
            return
        rows = self.session.rows
        trained = [(row["steps"], row["return"]) for row in rows if "return" in row]
        scored = [(row["steps"], row["validation"]["mean_return"]) for row in rows if "validation" in row]
        self._figures(trained)
        self._plot(
            (PAD + 34, 34, max(self.width - FIGURES - 2 * PAD, 60), max(self.height - 22, 50)),
            trained,
            scored,
        )

    def _figures(self, trained: Points) -> None:
        session = self.session
        last: dict[str, float] = next((row for row in reversed(session.rows) if "episodes" in row), {})
        scores = [
            (row.get("stage", 0), row["validation"]["mean_return"])
            for row in session.rows
            if "validation" in row
        ]
        figures = {
            "steps": f"{session.progress.steps:,}",
            "steps a second": f"{session.speed:,.0f}" if session.speed else "",
            "training return": f"{trained[-1][1]:.0f}" if trained else "",
            "best validation": f"{max(scores)[1]:.0f}" if scores else "",
        }
        episodes = int(last.get("episodes", 0))
        for name, how in metadata_of(session.viewer.env).get("episode_metrics", {}).items():
            total = last.get(name, 0)
            figure = (
                f"{total:,.0f} of {episodes:,}" if how == "sum" else f"{total / (episodes or 1):.1f} each"
            )
            figures[words(name)] = figure if episodes else ""
        figures.setdefault("episodes", f"{episodes:,}")
        for line, (name, figure) in enumerate(list(figures.items())[: max((self.height - 28) // 20, 0)]):
            y = 38 + 20 * line
            self.text(("name", name), (self.width - FIGURES, y), name, ui.MUTED)
            self.text(("figure", name), (self.width - PAD, y), figure or "\u2013", bold=True, anchor="e")

    def _plot(self, box: ui.Box, trained: Points, scored: Points) -> None:
        left, top, right, bottom = box
        total = max(self.session.progress.total, self.session.progress.steps)
        values = [value for _, value in trained + scored] or [0.0]
        step = _step(max(values) - min(values) or 1, max((bottom - top) / 34, 2))
        lines = range(math.floor(min(values) / step), math.floor(max(values) / step) + 2)

        def place(steps: float, value: float) -> tuple[float, float]:
            return (right - left - 8) * steps / total + 4, (bottom - top - 8) * (lines[-1] - value / step) / (
                len(lines) - 1
            ) + 4

        image = None
        if self._drawn != (state := (box, total, len(trained + scored))):
            self._drawn = state
            levels = [place(0, line * step)[1] for line in lines]
            curves = [[place(*point) for point in points] for points in (trained, scored)]
            image = _curves((int(right - left), int(bottom - top)), levels, *curves)
        self.picture("plot", (left, top), image)
        for line in lines if trained or scored else ():
            self.text(
                ("y", line),
                (left - 4, top + place(0, line * step)[1]),
                _short(line * step),
                ui.MUTED,
                SMALL,
                anchor="e",
            )
        stride = _step(total, max((right - left) / 70, 2))
        for index in range(int(total / stride) + 1):
            at = left + place(index * stride, 0)[0], bottom + 9
            self.text(("x", index), at, _short(index * stride), ui.MUTED, SMALL, anchor="center")
        for x in {round(left + place(steps, 0)[0]) for steps in self.session.edits}:
            self.put(("edit", x), "line", (x, top, x, bottom - 4), fill=ui.ORANGE, dash=(2, 3))
            self.put(("flag", x), "polygon", (x - 4, top - 3, x + 5, top - 3, x, top + 4), fill=ui.ORANGE)
        if not (trained or scored):
            is_training = self.session.progress.state == "training"
            hint = "Waiting for the first episodes to end" if is_training else "Press Start to train"
            self.text("hint", ((left + right) / 2, (top + bottom) / 2), hint, ui.MUTED, anchor="center")
        right = max(right, min(330, self.width - PAD))
        for name, mark, colour in (
            ("edit", "▼", ui.ORANGE),
            ("validation", "●", ui.NAVY),
            ("training", "━", ui.MID_BLUE),
        ):
            if (right := right - text_width(name, SMALL)) < 100:
                break
            self.text(name, (right, 16), name, ui.MUTED, SMALL)
            self.text((name, "mark"), (right - 3, 16), mark, colour, SMALL, anchor="e")
            right -= 26


def _curves(size: tuple[int, int], levels: list[float], trained: Points, scored: Points) -> Image.Image:
    image = Image.new("RGB", (size[0] * FINE, size[1] * FINE), ui.CARD)
    draw = ImageDraw.Draw(image)
    for y in levels:
        draw.line((0, round(y) * FINE, image.width, round(y) * FINE), ui.TRACK, FINE)
    thinned = trained[:: -(len(trained) // MOST_POINTS + 1)]
    for points, colour, width in ((thinned, ui.MID_BLUE, 5), (scored, ui.NAVY, 3)):
        if points:
            draw.line([(x * FINE, y * FINE) for x, y in points], colour, width)
    for x, y in scored:
        dot(draw, (x * FINE, y * FINE), 3 * FINE, ui.NAVY)
    return image.reduce(FINE)
