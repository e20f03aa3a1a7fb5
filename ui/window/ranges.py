"""The form's row for an angle or command range: a slider with two ends, and the joint's angle on it."""

from contextlib import suppress
from functools import partial

from maskteach.files.fields import parse_number
from maskteach.lesson.editable import End, RangeField, notch, shifted, spelled
from maskteach.lesson.fitting import Hint
from maskteach.ui.window import style as ui
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.rows import ENTRY, HEIGHT, MENU, Entry, Row, Scale
from maskteach.ui.window.sheet import Spot
from maskteach.ui.window.style import SMALL

FIRM = 28  # pixels: the width of the switch
SHARE = 44  # pixels: the width of the time in range
NEW_WIDTH = 30  # degrees, of a range that posing creates
POSE_STEP = 5  # degrees, so that posed ranges have round ends
LEAST_NOTCHES = 10  # between a range's ends, so that each can be grabbed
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
        self.label(left, y, self.label_width)
        left, end = left + self.label_width, right - FIRM - SHARE - MENU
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
        self._ghost()
        self._ends()
        self._needle()
        inside, right = panel.session.viewer.gauges[key], right - MENU
        free = "by rule" if field.is_ruled else "free"
        if field.is_angle:
            self.tick((key, "firm"), end + FIRM / 2 + 4, y, field.firm, FIRM_TIP, self._toggle)
        if hint := self._hint():
            low, high = map(spelled, hint.fitted)
            tip = f"The policy is {hint.side} this range {hint.share:.0%} of the time. Click to move it to the orange frame, {low} to {high}."
            panel.chip(
                (key, "hint"), (right - SHARE + 1, y), "move", partial(self._write, list(hint.fitted)), tip
            )
        elif field.is_angle:
            text = free if field.span is None else f"{sum(inside) / len(inside):.0%}" if inside else ""
            panel.text((key, "share"), (right, y), text, ui.MUTED, anchor="e")
            panel.spots[key, "share"] = Spot((right - SHARE + 8, top, right, top + HEIGHT), SHARE_TIP)
        else:
            panel.text(
                (key, "kind"), (right, y), field.kind if field.span else free, ui.MUTED, SMALL, anchor="e"
            )
        if field.span:
            self.menu(right + MENU, y)
        return HEIGHT + is_wordy * (HEIGHT - 2)

    def _hint(self) -> Hint | None:
        hint = self.panel.session.feedback.hints.get(self.key)
        return hint if hint and hint.asked == self.field.ends else None

    def _ghost(self) -> None:
        if hint := self._hint():
            low, high = map(self.scale.x, hint.fitted)
            self.panel.put(
                (self.key, "ghost"),
                "rectangle",
                (low, self.y - 10, high, self.y + 10),
                outline=ui.ORANGE,
                width=2,
            )

    def _ends(self) -> None:
        panel, field, y = self.panel, self.field, self.y
        xs = [self.scale.x(value) for value in self.values]
        colour = ui.FAINT if field.span is None else ui.NAVY if field.firm else ui.BLUE
        band = ui.TRACK if field.span is None else ui.NAVY if field.firm else ui.MID_BLUE
        panel.box((self.key, "band"), (xs[0], y - 4, xs[1], y + 4), band)
        for index, x in enumerate(xs):
            self.handle(index, x, y, colour)

    def animate(self) -> None:
        reading = next(
            (each for each in self.panel.session.viewer.now.readings if each.key == self.key), None
        )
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
            lines.append(f"The needle is where the view is: {self._angle:z.3g}{'°' * self.field.is_angle}.")
        if self._hint():
            lines.append("The orange frame is where the policy goes.")
        return " ".join(lines)

    def _write(self, ends: list[End], is_final: bool = True) -> None:
        self.edit(self.field.written(ends, self.field.firm), is_final)

    def _type(self, side: int, text: str) -> None:
        ends: list[End] = [text, self.field.ends[1]] if side == 0 else [self.field.ends[0], text]
        with suppress(ValueError):
            if (
                self.field.kind != "goal"
                and not self.field.limits[0] <= parse_number(text) <= self.field.limits[1]
            ):
                ends = [text, text]  # so that the refusal names the limits, and not the other end
        self._write(ends)

    def _toggle(self, _: float) -> None:
        self.edit(self.field.written(list(self.field.ends), not self.field.firm))

    def hold(self) -> None:
        self._start = self.field.ends, self.values

    def centre_on(self, angle: float, is_final: bool) -> None:
        """Moves the range that was held, as far as the limits let it. A joint that was free gets one."""
        (least, most), (ends, (low, high)) = self.field.limits, self._start
        if self.field.span is None or (low, high) == (least, most):
            ends = low, high = least, least + min(NEW_WIDTH, (most - least) / 2)
        by = min(
            max(round((angle - (low + high) / 2 + low) / POSE_STEP) * POSE_STEP - low, least - low),
            most - high,
        )
        self._write([shifted(end, by) for end in ends], is_final)

    def _grab(self, x: float) -> None:
        low, high = (self.scale.x(value) for value in self.values)
        # An end that is taken hold of moves with the pointer; a click on the bare track fetches the nearer one.
        self._sides = [0, 1] if low + 8 < x < high - 8 else [int(x > (low + high) / 2)]
        is_held = low - 8 <= x <= high + 8
        self._from = self.scale.value(x) if is_held else self.values[self._sides[0]]
        self.hold()
        self._held = self.scale
        self._is_closed = is_held and high - low < 2

    def _drag(self, x: float, is_final: bool) -> None:
        ends, (low, high) = self._start
        scale = self._held or self.scale
        self._held = None if is_final else scale
        step = notch(scale.low, scale.high)
        by = round((scale.value(x) - self._from) / step) * step
        sides = [int(by > 0)] if self._is_closed else self._sides
        gap = min(high - low, LEAST_NOTCHES * step)  # an end that comes closer pushes the other one along
        least = min(scale.low - low if 0 in sides else scale.low + gap - high, 0)
        most = max(scale.high - high if 1 in sides else scale.high - gap - low, 0)
        by = min(max(by, least), most)
        shifts = [
            by if 0 in sides else min(high + by - gap - low, 0),
            by if 1 in sides else max(low + by + gap - high, 0),
        ]
        if by or self.field.ends != ends:
            self._write([shifted(end, shift) for end, shift in zip(ends, shifts, strict=True)], is_final)
