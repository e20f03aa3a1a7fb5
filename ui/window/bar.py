"""The strip above the form: its tabs, and what concerns the whole lesson."""

from functools import partial

from maskteach.evaluation.tuning import tunable
from maskteach.ui.window import style as ui
from maskteach.ui.window.menus import LEVELS, ask_for_phase
from maskteach.ui.window.panel import SidePanel
from maskteach.ui.window.question import Question

ADVICE = (
    "Ranges are advice: the policy may leave them to keep its balance. The stricter, the more that costs it."
)


class BarPanel(SidePanel):
    def draw(self) -> None:
        session, y = self.session, 15
        x = self.tabs("side", {"form": "Lesson", "history": "History"})
        if session.tabs["side"] == "history":
            if session.run.progress.state != "gone":
                x = self.chip(
                    "keep",
                    (x, y),
                    "Take a snapshot",
                    self._ask_name,
                    "Keep the lesson and the policy as they are now",
                )
                self.chip(
                    "fresh",
                    (x, y),
                    "Start again with a fresh policy",
                    session.start_again,
                    "The present policy stays in History",
                )
        elif lesson := session.shown:
            x = self.chip(
                "phase", (x, y), "add phase", partial(ask_for_phase, session), "A new phase, after the last"
            )
            toggle = partial(setattr, session, "shows_formulas", not session.shows_formulas)
            x = self.chip(
                "formulas",
                (x, y),
                "formulas",
                toggle,
                "Show the conditions, reflexes, signals and roles",
                session.shows_formulas,
            )
            if tunable(lesson):
                done = session.coach.tuning
                tip = "Search the params for the best score of this policy. Click again to stop."
                x = self.chip(
                    "tune",
                    (x, y),
                    "tune" if done is None else f"tuning {done:.0%}",
                    session.tune,
                    tip,
                    done is not None,
                )
            if lesson.widen:
                tip = "The lesson's ranges widen as training goes on. Click to switch that off; Undo brings it back."
                x = self.chip("widen", (x, y), "widening", partial(session.edit, ("widen",), None), tip, True)
            if lesson.format > 1:
                self.text("advice", (x + 8, y), "advice", ui.MUTED, ui.SMALL)
                x += ui.text_width("advice", ui.SMALL) + 14
                for level in LEVELS:
                    x = (
                        self.chip(
                            level,
                            (x, y),
                            level,
                            partial(session.edit, ("advice",), level),
                            ADVICE,
                            level == lesson.advice,
                        )
                        - 3
                    )

    def _ask_name(self) -> None:
        offered = f"step {self.session.run.progress.steps:,}"
        self.session.question = Question("A name for the snapshot:", {"OK": self.session.run.keep}, offered)
