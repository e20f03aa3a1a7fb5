"""What the episode in view does to a robot's motors: the joints that are worst off."""

from maskteach.lesson.editable import words
from maskteach.ui.window import style as ui
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.style import PAD, SMALL, cut

TOP, ROW, LABEL = 44, 16, 150  # pixels
SHARES = {"at_torque_limit": "time at its limit", "at_stop": "time at a stop"}
COLUMN = 100  # pixels


class WearPanel(Panel):
    def draw(self) -> None:
        self.details()
        viewer = self.session.view
        if not (viewer.wear and viewer.slot.episode.decisions):
            return
        joints = viewer.wear.figures()["joints"]
        peaks = {
            name: (each["peak_torque"] or 0) / (each["max_torque"] or 1e99) for name, each in joints.items()
        }
        worst = sorted(joints, key=lambda name: (-sum(joints[name][key] for key in SHARES), -peaks[name]))
        left, right = PAD + LABEL, self.width - PAD - COLUMN * len(SHARES) - 40
        self.text(
            "peak", (left, TOP), cut("peak torque in this episode", right + 40 - left, SMALL), ui.MUTED, SMALL
        )
        for column, title in enumerate(SHARES.values(), 1):
            self.text(title, (right + 40 + COLUMN * column, TOP), title, ui.MUTED, SMALL, anchor="e")
        for line, name in enumerate(worst[: (self.height - TOP - 10) // ROW], 1):
            y = TOP + ROW * line
            self.text(("name", line), (PAD, y), cut(words(name), LABEL - 6, SMALL), size=SMALL)
            self.box(("track", line), (left, y - 4, right, y + 4), ui.TRACK)
            self.box(
                ("bar", line),
                (left, y - 4, left + (right - left) * min(peaks[name], 1), y + 4),
                ui.ORANGE if peaks[name] > 0.9 else ui.MID_BLUE,
            )
            self.text(("peak", line), (right + 40, y), f"{peaks[name]:.0%}", size=SMALL, anchor="e")
            for column, key in enumerate(SHARES, 1):
                self.text(
                    (key, line),
                    (right + 40 + COLUMN * column, y),
                    f"{joints[name][key]:.0%}",
                    size=SMALL,
                    anchor="e",
                )
