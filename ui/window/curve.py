"""The learning curve, with a mark at each edit, and the run's figures."""

import math
from itertools import cycle

from PIL import Image, ImageDraw

from maskteach.envs.protocols import metadata_of
from maskteach.lesson.editable import words
from maskteach.lesson.widening import RECENT
from maskteach.ui.window import style as ui
from maskteach.ui.window.figure import dot
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.saved_models import Item, Rows
from maskteach.ui.window.sheet import Spot
from maskteach.ui.window.style import PAD, SMALL, cut, text_width

FIGURES = 170  # pixels: the width of the figures on the right
FINE = 2  # it is drawn so many times larger and then shrunk, for smooth lines
MOST_POINTS = 400  # more would not show
LATELY = 20  # the episodes that the latest figures cover
BY_SEAT = "_as_"  # as in wins_as_player_0; the seats are added up
OVERLAYS = ("#8a5cc2", "#00897b", "#a0522d", "#5a6777")
NOISE = "Training adds noise to explore, so it does worse than the view and validation, which play without."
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
        progress = self.session.run.progress
        if progress.reason:
            self.box("alarm", (PAD, 30, self.width - PAD, self.height - 8), ui.PALE_ORANGE, ui.ORANGE)
            self.text(
                "stopped",
                (2 * PAD, 46),
                f"Training stopped at step {self.session.run.steps:,}",
                ui.BROWN,
                bold=True,
            )
            self.text("reason", (2 * PAD, 58), progress.reason, anchor="nw", wrap=self.width - 4 * PAD)
            self._drawn = None
            return
        models = self.session.models
        self._trained, self._scored = _points(self.session.run.earlier.followed_by(self.session.run.rows))
        self._figures()
        box = PAD + 30, 34, max(self.width - FIGURES - 2 * PAD, 60), max(self.height - 22, 50)
        self._plot(box, [item for item in models.items(self.session.run) if item.path in models.overlaid])

    def _figures(self) -> None:
        session = self.session
        scores = [
            (row.get("stage", 0), row["validation"]["mean_return"])
            for row in session.run.rows
            if "validation" in row
        ]
        figures = {
            "steps": f"{session.run.steps:,}",
            "steps a second": f"{session.run.speed:,.0f}" if session.run.speed else "",
            "best validation": ui.figure(max(scores)[1]) if scores else "",
        }
        lately = {f"return, last {RECENT}": ui.figure(self._trained[-1][1]) if self._trained else ""}
        counts = [row for row in session.run.rows if "episodes" in row] or [{"episodes": 0}]
        first: dict[str, float] = next(
            (row for row in reversed(counts) if row["episodes"] <= counts[-1]["episodes"] - LATELY), {}
        )
        episodes = counts[-1]["episodes"] - first.get("episodes", 0)
        metrics = metadata_of(session.viewer.env).get("episode_metrics", {})
        for name, how in {key.partition(BY_SEAT)[0]: how for key, how in metrics.items()}.items():
            keys = [key for key in metrics if key.partition(BY_SEAT)[0] == name]
            rate = sum(counts[-1].get(key, 0) - first.get(key, 0) for key in keys) / (episodes or 1)
            lately[words(name)] = (
                "" if not episodes else f"{rate:.0%}" if how == "sum" and rate <= 1 else f"{rate:z.1f}"
            )
        lines = [*figures.items(), ("Lately, with training's noise", None), *lately.items()]
        left = self.width - FIGURES
        pitch = min(max((self.height - 34) // (len(lines) - 1), 14), 20)
        for line, (name, figure) in enumerate(lines[: max((self.height - 34) // pitch + 1, 0)]):
            y = 18 + pitch * line + 6 * (line >= len(figures))
            if figure is None:
                self.text("lately", (left, y), cut(name, FIGURES - 4, SMALL), ui.BROWN, SMALL)
                self.spots["lately"] = Spot((left, y - 10, self.width, self.height), NOISE)
            else:
                self.text(("name", name), (left, y), name, ui.MUTED)
                self.text(("figure", name), (self.width - PAD, y), figure or "\u2013", bold=True, anchor="e")

    def _plot(self, box: ui.Box, overlays: list[Item]) -> None:
        (left, top, right, bottom), progress = box, self.session.run.progress
        curves = [(self._trained, ui.MID_BLUE, False), (self._scored, ui.NAVY, True)]
        for item, colour in zip(overlays, cycle(OVERLAYS)):
            own = (
                _points(item.rows)
                if item.rows
                else ([(0, item.score or 0), (progress.total, item.score or 0)], [])
            )
            curves[:0] = [(own[0], colour, False), (own[1], colour, True)]
        carried = self.session.run.earlier.steps
        total = max(carried + progress.total, self.session.run.steps, *(item.steps for item in overlays))
        values = [value for points, _, _ in curves for _, value in points]
        step, lines = axis(
            values,
            getattr(self.session.viewer.env.spec, "reward_threshold", None),
            max((bottom - top) / 28, 2),
        )

        def place(steps: float, value: float) -> tuple[float, float]:
            return (right - left - 8) * steps / total + 4, (bottom - top - 8) * (lines[-1] - value / step) / (
                len(lines) - 1
            ) + 4

        image = None
        if self._drawn != (state := (box, total, len(values), id(self.session.run.rows), values[-1:])):
            self._drawn = state
            placed = [
                ([place(*point) for point in points], colour, has_dots) for points, colour, has_dots in curves
            ]
            image = _curves(
                (int(right - left), int(bottom - top)), [place(0, line * step)[1] for line in lines], placed
            )
        self.picture("plot", (left, top), image)
        for line in lines if values else ():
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
        for x in {
            round(left + place(carried + steps, 0)[0])
            for steps in [*self.session.run.edits, *[0] * bool(carried)]
        }:
            self.put(("edit", x), "line", (x, top, x, bottom - 4), fill=ui.ORANGE, dash=(2, 3))
            self.put(("flag", x), "polygon", (x - 4, top - 3, x + 5, top - 3, x, top + 4), fill=ui.ORANGE)
        if not values:
            hint = (
                "Waiting for the first episodes to end"
                if progress.state == "training"
                else "Press Start to train"
            )
            self.text("hint", ((left + right) / 2, (top + bottom) / 2), hint, ui.MUTED, anchor="center")
        for line, (item, colour) in enumerate(zip(overlays, cycle(OVERLAYS))):
            self.text(
                ("overlay", line),
                (right - 6, bottom - 14 - 14 * line),
                cut(item.name, 200, SMALL),
                colour,
                SMALL,
                True,
                "e",
            )
        self.spots["plot"] = Spot(box, lambda x: self._reading((x - left - 4) / (right - left - 8) * total))
        self._legend(max(right, min(330, self.width - PAD)))

    def _reading(self, steps: float) -> str:
        lines = []
        for name, points in (("training", self._trained), ("validation", self._scored)):
            if points:
                at, value = min(points, key=lambda point: abs(point[0] - steps))
                lines.append(f"{name}: {value:z.4g} at step {at:,.0f}")
        return "\n".join(lines)

    def _legend(self, right: float) -> None:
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


def _points(rows: Rows) -> tuple[Points, Points]:
    """The returns in training, and in validation."""
    trained = [(row["steps"], row["return"]) for row in rows if "return" in row]
    return trained, [(row["steps"], row["validation"]["mean_return"]) for row in rows if "validation" in row]


def axis(values: list[float], goal: float | None, most: float) -> tuple[float, range]:
    """A step, and its multiples to draw. They take in 0 and the score that solves the env, so a small gain looks small."""
    ends = [*values, 0.0, goal or 0.0]
    step = _step(max(ends) - min(ends) or 1, most)
    first = math.floor(min(ends) / step)
    return step, range(first, max(math.ceil(max(ends) / step), first + 1) + 1)


def _curves(
    size: tuple[int, int], levels: list[float], curves: list[tuple[Points, str, bool]]
) -> Image.Image:
    image = Image.new("RGB", (size[0] * FINE, size[1] * FINE), ui.CARD)
    draw = ImageDraw.Draw(image)
    for y in levels:
        draw.line((0, round(y) * FINE, image.width, round(y) * FINE), ui.TRACK, FINE)
    for points, colour, has_dots in curves:
        fine = [(x * FINE, y * FINE) for x, y in points[:: -(len(points) // MOST_POINTS + 1)]]
        if fine:
            draw.line(fine, colour, 5 if colour == ui.MID_BLUE else 3 if has_dots else 2)
        for point in fine if has_dots else ():
            dot(draw, point, 3 * FINE, colour)
    return image.reduce(FINE)
