"""The best model and the snapshots, each to watch, to lay over the curve, or to go back to."""

from collections.abc import Callable
from functools import partial

from maskteach.ui.window import style as ui
from maskteach.ui.window.panel import ScrollingPanel
from maskteach.ui.window.saved_models import Item
from maskteach.ui.window.style import PAD, SMALL, cut

ROW = 46  # pixels: a row's height
BUTTONS = 270  # pixels: the width of a row's buttons
EMPTY = "A snapshot keeps the lesson and the policy, so that you can watch it, compare its curve, and go back to it. The best model shows here too, once one has been validated."


class HistoryPanel(ScrollingPanel):
    def draw(self) -> None:
        session, models, right = self.session, self.session.models, self.width - self.BAR
        items = models.items(session.run)
        if not items:
            self.text("none", (PAD, 16), EMPTY, ui.MUTED, anchor="nw", wrap=right - 2 * PAD)
        for index, item in enumerate(items):
            top, x = index * (ROW + 4), float(right - BUTTONS)
            self.box(("card", index), (0, top, right, top + ROW), ui.CARD)
            self.text(
                ("name", index), (PAD, top + 15), cut(item.name, x - 2 * PAD, 13, True), size=13, bold=True
            )
            score = "" if item.score is None else f"  ·  validation {item.score:z.4g}"
            self.text(("facts", index), (PAD, top + 33), f"step {item.steps:,}{score}", ui.MUTED, SMALL)
            buttons: dict[str, tuple[Callable[[Item], None], str, bool]] = {
                "watch": (
                    models.toggle_watching,
                    "Play it in the view. Click again for the newest policy.",
                    bool(models.watched and models.watched.path == item.path),
                ),
                "beside": (
                    lambda item: models.toggle_rival(item.name, item.open, session.view),
                    "Play it beside the view, on the same seed",
                    models.rival_name == item.name,
                ),
                "overlay": (models.toggle_overlay, "Draw it over the curve", item.path in models.overlaid),
                "restore": (
                    session.restore,
                    "Go back to its lesson and policy. What is here now stays in History.",
                    False,
                ),
            }
            for label, (action, tip, is_on) in buttons.items():
                if label != "restore" or session.run.progress.state != "gone":
                    x = self.chip(
                        (index, label),
                        (x + 4, top + ROW / 2),
                        label,
                        partial(session.attempt, action, item),
                        tip,
                        is_on,
                    )
        self.ends_at(len(items) * (ROW + 4))
