"""The form's rows for what is true or false: conditions, with a line for each comparison, and goals."""

from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from maskteach.files.fields import parse_number
from maskteach.lesson.conditions import COMPARISONS, IS_FALSE, IS_TRUE, Clause, clauses, joined
from maskteach.lesson.editable import ConditionField, FlagGoalField, spelled, words
from maskteach.lesson.names import Names
from maskteach.ui.window import style as ui
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.question import Question
from maskteach.ui.window.rows import HEIGHT, Entry, Row
from maskteach.ui.window.style import SMALL, cut

JOIN = 56  # pixels: the width of `and` or `or`
SIGNAL = 112  # pixels: the width of its name
COMPARISON = 56  # pixels: the width of its sign
VALUE = 100  # pixels: the width of its field


class ConditionRow(Row[ConditionField]):
    def __init__(self, panel: Panel, field: ConditionField) -> None:
        super().__init__(panel, field)
        self._places: list[tuple[float, float]] = []

    def draw(self, left: float, top: float, right: float) -> float:
        self._row, self._places = clauses(self.field.text), []
        while len(self.entries) < len(self._row):
            self.entries.append(Entry(self.panel, partial(self._type, len(self.entries))))
        for index, clause in enumerate(self._row):
            self._line(index, clause, left, top + HEIGHT * (index + 0.5), right)
        self.animate()
        return HEIGHT * len(self._row)

    def _line(self, index: int, clause: Clause, left: float, y: float, right: float) -> None:
        panel, name = self.panel, partial(lambda part: (self.key, index, part))
        if index:
            other = "or" if clause.join == "and" else "and"
            panel.chip(
                name("join"),
                (left + 14, y),
                clause.join,
                partial(self._set, index, join=other),
                f"Click for {other}",
            )
        else:
            self.label(left + 14, y, JOIN - 14)
        label, x = cut(words(clause.signal), SIGNAL - 20, SMALL), left + JOIN
        panel.chip(
            name("signal"),
            (x, y),
            label,
            partial(self._offer, name("signal"), self._signals, index, "signal"),
            clause.signal,
        )
        offer = partial(self._offer, name("comparison"), lambda: COMPARISONS, index, "comparison")
        panel.chip(name("comparison"), (x := x + SIGNAL, y), clause.comparison, offer)
        x += COMPARISON
        is_number = _number(clause.value) is not None
        room = VALUE if is_number or not clause.value else min(max(right - 126 - x, VALUE), 2 * VALUE)
        if clause.value:
            self.entries[index].place(x, y, room - 50 * is_number, clause.value)
            for way, sign, at in (
                ((-1, "\u2212", x + VALUE - 48), (1, "+", x + VALUE - 23)) if is_number else ()
            ):
                panel.chip(name(sign), (at, y), sign, partial(self._nudge, index, way))
        self._places.append((x + room + 6, y))
        if len(self._row) > 1:
            panel.chip(
                name("remove"),
                (right - 24, y),
                "\u00d7",
                partial(self._write, self._row[:index] + self._row[index + 1 :]),
                "Remove this comparison",
            )
        if index == len(self._row) - 1:
            more = [*self._row, Clause("and", "steps", ">=", "1")]
            panel.chip(name("add"), (right - 64, y), "and", partial(self._write, more), "Add a comparison")

    def animate(self) -> None:
        viewer = self.panel.session.viewer
        for index, (clause, at) in enumerate(
            zip(self._row, self._places, strict=True) if self._places else ()
        ):
            value, holds = viewer.value(clause.signal), viewer.value(clause.text)
            text = "" if value is None else f"now {value:z.3g}"
            self.panel.text(
                (self.key, index, "now"), at, text, ui.BLUE if holds else ui.MUTED, SMALL, bold=bool(holds)
            )

    def _signals(self) -> list[str]:
        lesson = self.panel.session.shown
        assert lesson is not None
        names = Names(lesson)
        clock = ["seconds"] * bool(self.panel.session.viewer.teacher.decision_seconds)
        own = [*lesson.signals, *lesson.memory, *lesson.orders]
        return list(dict.fromkeys([*clock, "steps", *map(names.by_role, own), *own]))

    def _offer(self, spot: Hashable, options: Callable[[], Iterable[str]], index: int, part: str) -> None:
        answers = {words(each): partial(self._set, index, **{part: each}) for each in options()}
        self.panel.session.question = Question("", dict(answers), at=self.panel.place_of(spot))

    def _set(self, index: int, **changes: str) -> None:
        clause = replace(self._row[index], **changes)
        if "signal" in changes and clause.signal.endswith("down"):
            clause = replace(clause, comparison=IS_TRUE)
        elif "signal" in changes or not clause.value:
            now = self.panel.session.viewer.value(clause.signal) or 0
            comparison = (
                ">="
                if "signal" in changes and clause.comparison in (IS_TRUE, IS_FALSE)
                else clause.comparison
            )
            clause = replace(clause, comparison=comparison, value=spelled(float(f"{now:.2g}")))
        self._write([*self._row[:index], clause, *self._row[index + 1 :]])

    def _type(self, index: int, text: str) -> None:
        self._set(index, value=text or "0")

    def _nudge(self, index: int, way: int) -> None:
        clause, seconds = self._row[index], self.panel.session.viewer.teacher.decision_seconds
        step = (
            seconds if clause.signal == "seconds" and seconds else 0.1 ** len(clause.value.partition(".")[2])
        )
        self._set(index, value=spelled(round((_number(clause.value) or 0) + way * step, 9)))

    def _write(self, row: list[Clause]) -> None:
        self.edit(joined(row))


def _number(text: str) -> float | None:
    with suppress(ValueError):
        return parse_number(text)
    return None


class FlagGoalRow(Row[FlagGoalField]):
    def draw(self, left: float, top: float, right: float) -> float:
        x, y, span = left + self.label_width, top + HEIGHT / 2, self.field.span
        self.label(left, y, self.label_width)
        for word in ("true", "false"):
            written = self.field.written([word, word], False)
            x = self.panel.chip(
                (self.key, word),
                (x, y),
                word,
                partial(self.edit, written),
                is_on=bool(span and span.range[0] == word),
            )
        met = self.panel.session.viewer.gauges[self.key]
        text = f"goal, met {sum(met) / len(met):.0%} of the time" if met else "goal"
        self.panel.text((self.key, "kind"), (x + 8, y), text, ui.MUTED, SMALL)
        self.menu(right, y)
        return HEIGHT
