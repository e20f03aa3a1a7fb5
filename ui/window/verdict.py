"""Whether the last edit helped, as far as the trial has come."""

from maskteach.evaluation.trials import SEGMENTS, TRIES, Verdict
from maskteach.ui.window import style as ui
from maskteach.ui.window.panel import SidePanel
from maskteach.ui.window.sheet import Spot, chip_width
from maskteach.ui.window.style import PAD, SMALL, cut, text_width

WAITING = "After each edit, fresh policies train briefly under the lesson before and after it, and this says which did better."
HOW = "Both train on the same seeds, held strictly to the lesson. The scores are those of early training, so only their difference counts."
OVERTAKEN = "Training has gone further since your last edit than its trials did, so go by the curve."
COLOURS = {"better": ui.BLUE, "worse": ui.BROWN}


class VerdictPanel(SidePanel):
    def draw(self) -> None:
        feedback, trial = self.session.feedback, self.session.feedback.trial
        self.heading("Verdict")
        label = "on" if feedback.gives_verdicts else "off"
        right = self.width - PAD - chip_width(label)
        self.chip(
            "switch",
            (right, 16),
            label,
            feedback.toggle_verdicts,
            "Trials take processor time from training. Click to switch them on or off.",
            feedback.gives_verdicts,
        )
        if trial is None or trial.fault:
            text, colour = (
                (trial.fault, ui.BROWN)
                if trial
                else (
                    OVERTAKEN
                    if feedback.is_overtaken
                    else WAITING
                    if feedback.gives_verdicts
                    else "No trials are made.",
                    ui.MUTED,
                )
            )
            self.text(
                "none",
                (PAD, 29),
                cut(text, 1.8 * (self.width - 2 * PAD), SMALL),
                colour,
                SMALL,
                anchor="nw",
                wrap=self.width - 2 * PAD,
            )
            return
        verdict = trial.verdict
        word = verdict.word if verdict and verdict.word else "trying"
        end = 84 + text_width(word, 13, True) + 18
        self.box("badge", (84, 5, end, 27), COLOURS.get(word, ui.MUTED))
        self.text("word", (93, 16), word, ui.CARD, 13, bold=True)
        edits = "last edit" if trial.edits == 1 else f"last {trial.edits} edits"
        what = f"{trial.steps:,} fresh steps before and after your {edits}"
        done = verdict.segments if verdict else 0
        state = "" if verdict and verdict.is_final else f"; try {done // SEGMENTS + 1} of {TRIES}"
        self.text("what", (end + 10, 16), cut(what + state, right - end - 16), ui.MUTED)
        self.spots["how"] = Spot((0, 0, right - 4, self.height), HOW)
        if verdict:
            self._figures(verdict)

    def _figures(self, verdict: Verdict) -> None:
        shapes = {
            "score": ".0f" if abs(verdict.after.score or 0) >= 10 else ".2f",
            "falls": ".0%",
            "degrees_off": ".1f",
        }
        shapes |= {"objective": ".2f"} if verdict.after.falls is not None else {}
        if min(verdict.before.falls or 0, verdict.after.falls or 0) >= 0.5:
            del shapes["score"]  # it would mostly say what a fall costs
        x: float = PAD
        for name, shape in shapes.items():
            values = getattr(verdict.before, name), getattr(verdict.after, name)
            if values != (None, None):
                title = {"objective": "reward a step", "degrees_off": "degrees off"}.get(name, name)
                text = " \u2192 ".join(
                    "\u2013" if value is None else format(value, f"z{shape}") for value in values
                )
                self.text(("name", name), (x, 44), title, ui.MUTED, SMALL)
                self.text(
                    ("figure", name), (x := x + text_width(title, SMALL) + 5, 44), text, size=SMALL, bold=True
                )
                x += text_width(text, SMALL, True) + 14
