"""The orders of the body in view: a slider or buttons for each, with the real value beside the ordered one."""

from functools import partial

from maskteach.lesson.editable import words
from maskteach.lesson.schema import Order
from maskteach.ui.window import style as ui
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.rows import Scale
from maskteach.ui.window.session import Session
from maskteach.ui.window.sheet import Spot, chip_width
from maskteach.ui.window.style import PAD, SMALL, cut

TOP = 44  # pixels: above the first row
ROW = 26  # pixels: a row's height
LABEL = 80  # pixels: the width of a row's name
FIGURES = 210  # pixels: the width of the figures on the right
KEY_STEPS = 10
"""So many presses of an arrow key go through an order's range."""
ARROWS = ("Up", "Down", "Left", "Right", "Shift-Left", "Shift-Right")
_KEY_WORDS = {"Up": "\u2191 \u2193", "Left": "\u2190 \u2192", "Shift-Left": "Shift \u2190 \u2192"}


def arrow_orders(session: Session) -> dict[str, tuple[str, int]]:
    """For each arrow key, an order and which way it goes: the first up and down, the last left and right."""
    names = [name for name, order in (session.shown.orders if session.shown else {}).items() if order.range]
    keys = dict(zip(("Up", "Left", "Shift-Left"), names[:1] + names[-1:] + names[1:-1], strict=False))
    back = {"Up": "Down", "Left": "Right", "Shift-Left": "Shift-Right"}
    return {key: (name, 1) for key, name in keys.items()} | {
        back[key]: (name, -1) for key, name in keys.items()
    }


def steer(session: Session, key: str) -> None:
    assert session.shown is not None
    name, way = arrow_orders(session)[key]
    order, now = session.shown.orders[name], session.orders_on_show.get(name, [0.0])[0]
    assert order.range is not None
    step = float(f"{(order.range[1] - order.range[0]) / KEY_STEPS:.1g}")
    session.order(name, order.within(round((round(now / step) + way) * step, 9)))


class SteeringPanel(Panel):
    def draw(self) -> None:
        session = self.session
        self.details()
        if not (session.shown and (now := session.view.decided.decision)):
            return
        tip = "Training draws its own orders, whatever you set here. This lets the view draw them too."
        at = self.width - PAD - chip_width("at random"), 15
        self.chip("random", at, "at random", session.draw_orders, tip, session.orders is None)
        keys = {
            name: _KEY_WORDS[key] for key, (name, _) in arrow_orders(session).items() if key in _KEY_WORDS
        }
        pitch = min(ROW, (self.height - TOP) / max(len(session.shown.orders) - 0.5, 1))
        for index, (name, order) in enumerate(session.shown.orders.items()):
            y, value = TOP + index * pitch, now.signals.get(name, 0.0)
            self.text(("name", name), (PAD, y), cut(words(name), LABEL - 4))
            x = float(PAD + LABEL)
            for number, choice in enumerate(order.choices):
                x = self.chip(
                    (name, choice),
                    (x, y),
                    words(choice),
                    partial(session.order, name, number),
                    is_on=number == value,
                )
            if order.range:
                self._slider(name, order, y, value)
                self.text(
                    ("keys", name), (self.width - PAD, y), keys.get(name, ""), ui.MUTED, SMALL, anchor="e"
                )

    def _slider(self, name: str, order: Order, y: float, value: float) -> None:
        assert order.range is not None
        scale = Scale(order.range, PAD + LABEL + 6, self.width - FIGURES)
        self.box(("track", name), (scale.left, y - 2, scale.right, y + 2), ui.TRACK)
        self.box(("ordered", name), (scale.x(value) - 4, y - 8, scale.x(value) + 4, y + 8), ui.BLUE)
        text = f"{value:z.2f}"
        recent = [
            each.following[name][0]
            for each in list(self.session.view.moments)[-10:]
            if name in each.following
        ]
        if recent:
            x = scale.x(real := sum(recent) / len(recent))
            self.put(("real", name), "polygon", (x - 5, y + 11, x + 5, y + 11, x, y + 1), fill=ui.ORANGE)
            text += f"   real {real:z.2f}"
        self.text(("figures", name), (scale.right + 14, y), text)

        def drag(x: float, _: bool) -> None:
            self.session.order(name, order.within(0.0) if abs(x - scale.x(0)) < 4 else scale.value(x))

        self.spots[name] = Spot(
            (scale.left - 8, y - 12, scale.right + 8, y + 12), "", lambda x: drag(x, False), drag
        )

    def animate(self) -> None:
        self.redraw()
