"""The form's row for an angle or command range: a slider with two ends, and the joint's angle on it."""

from functools import partial

from maskteach.lesson.editable import End, RangeField, notch, shifted, spelled
from maskteach.ui.window import style as ui
from maskteach.ui.window.panel import Panel, Spot
from maskteach.ui.window.rows import ENTRY, HEIGHT, LABEL, Entry, Row, Scale
from maskteach.ui.window.style import SMALL
from maskteach.ui.window.viewer import dotted

FIRM, SHARE = 34, 50
FIRM_TIP = (
    "A target range pulls the joint towards it, and is often left.\n"
    "A firm one also allows only strong commands back, once the joint is about to leave it."
)
SHARE_TIP = "How often the joint in view lay in this range, in the latest decisions that the range governed."


class RangeRow(Row[RangeField]):
    def __init__(self, panel: Panel, field: RangeField) -> None:
        super().__init__(panel, field)
        self.entries = [Entry(panel, partial(self._type, side)) for side in (0, 1)]
        self.values = list(field.limits)
        """The ends as numbers. An expression has the value that it last had while its range held."""
        self._known: object = None
        self._angle: float | None = None
        self._holds = False
        self._held: Scale | None = None
        """The scale during a drag. That of a goal follows its range, and must not move under the pointer."""

    def draw(self, left: float, top: float, right: float) -> float:
        panel, field, key = self.panel, self.field, self.key
        self.y = y = top + HEIGHT / 2
        self.label(left, y)
        left, end = left + LABEL, right - FIRM - SHARE
        is_wordy = any(isinstance(each, str) for each in field.ends)
        width = (end - left - 6) / 2 if is_wordy else ENTRY
        for entry, x, value in zip(self.entries, (left, end - width), field.ends, strict=True):
            entry.place(x, y + is_wordy * (HEIGHT - 2), width, spelled(value))
        limits = (self._held.low, self._held.high) if self._held else field.limits
        self.scale = scale = Scale(limits, left + ENTRY + 16, end - ENTRY - 16)
        panel.box((key, "track"), (scale.left, y - 2, scale.right, y + 2), ui.TRACK)
        panel.spots[key] = Spot(
            (scale.left - 12, top, scale.right + 12, top + HEIGHT), self._tip, self._grab, self._drag
        )
        if self._known != field.ends:
            self._known = field.ends
            values = [panel.session.viewer.value(each) for each in field.ends]
            self.values = [old if new is None else new for old, new in zip(self.values, values, strict=True)]
        self._gauge = gauge = panel.session.viewer.gauges[dotted(key)]
        self._ends()
        self._needle()
        if field.is_angle:
            x, share = end + FIRM / 2 + 4, gauge.time_in_range
            panel.box(
                (key, "firm"), (x - 7, y - 7, x + 7, y + 7), ui.NAVY if field.firm else ui.CARD, ui.MUTED
            )
            panel.put((key, "tick"), "line", (x - 4, y, x - 1, y + 4, x + 5, y - 4), fill=ui.CARD, width=2)
            panel.spots[key, "firm"] = Spot((x - 12, top, x + 12, top + HEIGHT), FIRM_TIP, self._toggle)
            text = "free" if field.span is None else "" if share is None else f"{share:.0%}"
            panel.text((key, "share"), (right, y), text, ui.MUTED, anchor="e")
            panel.spots[key, "share"] = Spot((right - SHARE + 8, top, right, top + HEIGHT), SHARE_TIP)
        else:
            panel.text((key, "kind"), (right, y), field.kind, ui.MUTED, SMALL, anchor="e")
        return HEIGHT + is_wordy * (HEIGHT - 2)

    def _ends(self) -> None:
        panel, field, y = self.panel, self.field, self.y
        xs = [self.scale.x(value) for value in self.values]
        colour = ui.FAINT if field.span is None else ui.NAVY if field.firm else ui.BLUE
        band = ui.TRACK if field.span is None else ui.NAVY if field.firm else ui.MID_BLUE
        panel.box((self.key, "band"), (xs[0], y - 4, xs[1], y + 4), band)
        side = self._gauge.pressed
        for index, x in enumerate(xs):
            self.handle(index, x, y, ui.ORANGE if side == 2 * index - 1 else colour)
        if side:
            x = xs[side > 0] + 6 * side
            panel.put((self.key, "pressed"), "polygon", (x, y - 6, x, y + 7, x + 8 * side, y), fill=ui.ORANGE)

    def animate(self) -> None:
        reading = next((each for each in self.panel.session.viewer.readings if each.key == self.key), None)
        if reading is not None:
            self._angle = reading.value
            if self.values != [reading.low, reading.high]:
                self.values = [reading.low, reading.high]
                self._ends()
        if reading is not None or self._holds:
            self._holds = reading is not None
            self._needle()

    def _needle(self) -> None:
        if self._angle is not None:
            x, y = self.scale.x(self._angle), self.y
            points = (x - 5, y - 12, x + 5, y - 12, x + 1, y - 6, x + 1, y + 7, x - 1, y + 7, x - 1, y - 6)
            self.panel.put((self.key, "needle"), "polygon", points, fill=ui.INK if self._holds else ui.FAINT)

    def _tip(self, _: float) -> str:
        low, high = map(spelled, self.field.limits)
        lines = [
            f"Drag an end, or the middle. The scale runs from {low} to {high}{'°' * self.field.is_angle}."
        ]
        if self._angle is not None:
            lines.append(
                f"The needle is the joint's angle, {self._angle:.0f}°."
                if self.field.is_angle
                else f"The needle is the signal, {self._angle:.3g}."
            )
        if side := self._gauge.pressed:
            lines.append(
                f"The policy keeps pressing against the {'maximum' if side > 0 else 'minimum'}: try moving it."
            )
        return "\n".join(lines)

    def _write(self, ends: list[End], is_final: bool = True) -> None:
        self.edit(self.field.written(ends, self.field.firm), is_final)

    def _type(self, side: int, text: str) -> None:
        self._write([text, self.field.ends[1]] if side == 0 else [self.field.ends[0], text])

    def _toggle(self, _: float) -> None:
        self.edit(self.field.written(list(self.field.ends), not self.field.firm))

    def _grab(self, x: float) -> None:
        low, high = (self.scale.x(value) for value in self.values)
        # An end that is taken hold of moves with the pointer; a click on the bare track fetches the nearer one.
        self._sides = [0, 1] if low + 8 < x < high - 8 else [int(x > (low + high) / 2)]
        is_held = low - 8 <= x <= high + 8
        self._from = self.scale.value(x) if is_held else self.values[self._sides[0]]
        self._start = self.field.ends, self.values
        self._held = self.scale
        self._is_closed = is_held and high - low < 2

    def _drag(self, x: float, is_final: bool) -> None:
        ends, (low, high) = self._start
        scale = self._held or self.scale
        self._held = None if is_final else scale
        step = notch(scale.low, scale.high)
        by = round((scale.value(x) - self._from) / step) * step
        sides = [int(by > 0)] if self._is_closed else self._sides
        least = min(scale.low - low, 0) if 0 in sides else min(low - high, 0)
        most = max(scale.high - high, 0) if 1 in sides else max(high - low, 0)
        by = min(max(by, least), most)
        if by or self.field.ends != ends:
            self._write(
                [shifted(end, by) if side in sides else end for side, end in enumerate(ends)], is_final
            )
