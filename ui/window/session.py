"""What the window's controls do besides editing, and the poll that keeps all its parts up to date."""

import re
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import torch

from maskteach.lesson.check import static_findings
from maskteach.lesson.editable import place_words
from maskteach.lesson.loading import with_params
from maskteach.lesson.schema import Lesson
from maskteach.runs.plan import Plan
from maskteach.teaching import Given
from maskteach.training.coach import notes
from maskteach.ui.window.editing import Editing
from maskteach.ui.window.feedback import Feedback
from maskteach.ui.window.news import NOTES, hear
from maskteach.ui.window.question import Question
from maskteach.ui.window.run import Run
from maskteach.ui.window.saving import Saving

_KEY = re.compile(r"\b(phases|rules)(\.\w+)+")


class Session(Editing):
    """All that the window's panels read and work."""

    def __init__(self, plan: Plan, gives_verdicts: bool = True) -> None:
        with ExitStack() as on_failure:
            run = Run(plan)
            on_failure.callback(run.close)
            feedback = Feedback(gives_verdicts)
            on_failure.callback(feedback.close)
            torch.set_num_threads(1)
            super().__init__(run, feedback, plan.out)
            self.saving = Saving(self, plan.config._source.name)
            self.saving.take_up_window_state(plan)
            on_failure.pop_all()
        self.tip = ""
        self.is_paused = self.shows_formulas = False
        self.is_held = False
        """Whether the view stands still. `is_paused` speaks of the training."""
        self.orders: Given | None = None
        """Those that the person has set for the view; None while they are drawn."""
        self.posed, self.posed_frames = "", 0
        """The phase that is on the stage, if any; and how often a drag has been drawn there."""
        self.scrubbed: tuple[str, float] | None = None
        """The phase whose ghost the stage shows, and the share of it that has passed."""
        self._checked: tuple[Lesson | None, list[str]] = None, []
        self.tabs = {"side": "form", "detail": _first_detail(self.lesson)}

    def close(self) -> None:
        self.feedback.close()
        self.saving.write_window_state()
        self.run.close()

    def start(self) -> None:
        self.pause(False)
        self.run.order("start")

    def pause(self, is_paused: bool) -> None:
        if is_paused != self.is_paused:
            self.is_paused = is_paused
            if self.run.progress.state == "training":
                self.note = "Training is paused; the view goes on." if is_paused else NOTES["training"]
            self.run.order("pause" if is_paused else "resume")

    def order(self, name: str, value: float) -> None:
        """The others stay as they are on show."""
        self.orders = self.orders_on_show | {name: [value]}

    @property
    def orders_on_show(self) -> Given:
        now, names = self.view.decided.decision, self.shown.orders if self.shown else ()
        return self.orders or {name: [now.signals[name]] for name in names if now and name in now.signals}

    def pose(self, phase: str, share: float | None = None) -> None:
        """Puts a phase on the stage, or with a share its ghost. The empty name brings the live view back."""
        if self.viewer.posable:
            self.posed, self.scrubbed = phase, None if share is None else (phase, share)
        elif phase:
            self.viewer.go_to(phase)

    def draw_orders(self) -> None:
        self.orders = None

    @property
    def findings(self) -> list[str]:
        """Those of the lesson's text, and of the latest diagnosis: the window's own, or that of a validation."""
        if self.shown is not None and self._checked[0] is not self.shown:
            found = static_findings(self.shown)
            self._checked = (
                self.shown,
                [re.sub(r"^.*?(?=phases\.|rules)", "", each.message, count=1) for each in found],
            )
        rows = [row for row in self.run.rows if "validation" in row][-1:]
        latest = self.feedback.diagnosis or next(
            (row for row in rows if row["steps"] > max(self.run.edits, default=0)), {}
        )
        return [
            _KEY.sub(self._place, each)
            for each in (*self._checked[1], *latest.get("findings", ()), *notes(self.run.rows))
        ]

    def _place(self, key: re.Match[str]) -> str:
        parts = [int(part) if part.isdecimal() else part for part in key[0].split(".")]
        return place_words(self.shown, parts) if self.shown else key[0]

    def tune(self) -> None:
        self.feedback.toggle_tuning(self.config, replace(self.viewer.agent.snapshot, lesson=self.lesson))

    def _offer_tuned(self) -> None:
        ended, self.feedback.tuned = self.feedback.tuned, None
        assert ended is not None
        found = ended.result
        if ended.fault:
            self.note = f"The params could not be tuned: {ended.fault}"
        elif found.after <= found.before:
            self.note = f"Tuning found nothing better in {found.steps:,} steps."
        else:
            values = ", ".join(f"{name} {value:g}" for name, value in found.params.items())
            text = f"On fresh episodes, this policy scores {found.after:.4g} in place of {found.before:.4g} with: {values}"
            take = partial(self.change, partial(with_params, params=found.params))
            self.question = Question(text, {"Take these values": take})

    def poll(self) -> None:
        """Takes in the news of the trainer, the feedback and the lesson's file."""
        for news in self.run.news():
            hear(self, news)
        if self.posed and not (self.shown and self.posed in self.shown.phases):
            self.pose(next(iter(self.shown.phases), "") if self.shown else "")
        self.feedback.poll()
        self.feedback.retire_trial(self.run.rows)
        for viewer in filter(None, (self.view, self.models.rival)):
            viewer.hold_orders(self.orders)
        if self.shown is self.lesson and not self.question:
            if self.feedback.tuned:
                self._offer_tuned()
            elif self.file.has_news():
                self.attempt(self.saving.take_up_file)
            if not self.run.restarts:
                snapshot = replace(self.viewer.agent.snapshot, lesson=self.lesson)
                self.feedback.look_for_hints(self.config, snapshot, max(self.run.edits, default=0))
                if self.tabs["detail"] == "findings":
                    self.feedback.diagnose(self.config, snapshot)
            self.saving.write_window_state()


def _first_detail(lesson: Lesson | None) -> str:
    if lesson is None:
        return "mask"
    if lesson.has_path or lesson.features or lesson.prefer:
        return "timeline" if lesson.has_path else "choices"
    if lesson.orders:
        return "orders"
    return "gait" if lesson.joints or any(block.angles for _, block in lesson.limits()) else "mask"
