"""The strip above the form: its tabs, and what concerns the whole lesson."""

from functools import partial

from maskteach.envs.protocols import metadata_of
from maskteach.evaluation.tuning import tunable
from maskteach.lesson.loading import lesson_from_data
from maskteach.lesson.task import task_only
from maskteach.runs.config import Config
from maskteach.runs.defaults import without_lesson
from maskteach.runs.snapshot import Metadata, Snapshot
from maskteach.ui.window import style as ui
from maskteach.ui.window.menus import LEVELS, ask_for_phase
from maskteach.ui.window.panel import SidePanel
from maskteach.ui.window.question import Answers, Question

UNTAUGHT = "no lesson, untrained"
ADVICE = (
    "Ranges are advice: the policy may leave them to keep its balance. The stricter, the more that costs it."
)
BINDING = "Binding ranges are rules: the policy has only the commands that pull into them, and little room to learn."


class BarPanel(SidePanel):
    def draw(self) -> None:
        session, y = self.session, 15
        has_feet = session.shown is not None and metadata_of(session.viewer.env).get("contacts")
        x = self.tabs(
            "side",
            {"form": "Lesson", **({"footfalls": "Footfalls"} if has_feet else {}), "history": "History"},
        )
        if session.tabs["side"] == "history":
            if session.run.progress.state != "gone":
                x = self.chip(
                    "keep",
                    (x, y),
                    "Take a snapshot",
                    self._ask_name,
                    "Keep the lesson and the policy as they are now",
                )
                x = self.chip(
                    "fresh",
                    (x, y),
                    "Fresh policy",
                    session.start_again,
                    "Start again. The present policy stays in History",
                )
            toggle_rival = partial(
                session.attempt, session.models.toggle_rival, UNTAUGHT, self._untaught, session.view
            )
            tip = "Play an untrained policy with no lesson beside the view, on the same seed"
            self.chip(
                "untaught",
                (x, y),
                "Beside no lesson",
                toggle_rival,
                tip,
                session.models.rival_name == UNTAUGHT,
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
                done = session.feedback.tuning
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
            self._strictness(lesson.advice, x, y)

    def _strictness(self, now: str, x: float, y: float) -> None:
        """A chip for each level; where those would not fit, one that asks."""
        session = self.session
        choices: Answers = {level: partial(session.edit, ("advice",), level) for level in LEVELS}
        if x + sum(ui.text_width(word, ui.SMALL) + 16 for word in ("advice", *LEVELS)) > self.width:
            ask = partial(setattr, session, "question", Question(f"{ADVICE}\n\n{BINDING}", choices))
            self.chip("advice", (x, y), f"advice: {now}", ask, "Choose how strictly ranges are taken")
            return
        self.text("advice", (x + 8, y), "advice", ui.MUTED, ui.SMALL)
        x += ui.text_width("advice", ui.SMALL) + 14
        for level, choose in choices.items():
            tip = BINDING if level == "binding" else ADVICE
            x = self.chip(level, (x, y), level, choose, tip, level == now) - 3

    def _untaught(self) -> tuple[Config, Snapshot]:
        lesson = self.session.lesson
        task = lesson_from_data(task_only(lesson)) if lesson and lesson.states_task else None
        config = without_lesson(
            self.session.config.changed({"lesson": None, "onboard": False, "policy": {"ordered": None}})
        )
        return config, Snapshot(Metadata(), task, {})

    def _ask_name(self) -> None:
        offered = f"step {self.session.run.steps:,}"
        self.session.question = Question("A name for the snapshot:", {"OK": self.session.run.keep}, offered)
