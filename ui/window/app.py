"""The running window: it paces the view, keeps the panels up to date, and answers buttons and keys."""

import math
import signal
import time
import tkinter as tk
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tkinter import filedialog
from typing import Any

from maskteach.ui.window import style as ui
from maskteach.ui.window.asking import AskingPanel
from maskteach.ui.window.bar import BarPanel
from maskteach.ui.window.choices import ChoicesPanel
from maskteach.ui.window.curve import CurvePanel
from maskteach.ui.window.findings import FindingsPanel
from maskteach.ui.window.footfalls import FootfallPanel
from maskteach.ui.window.form import FormPanel
from maskteach.ui.window.history import HistoryPanel
from maskteach.ui.window.layout import CONTROLS, PLACES, UNDER_THE_STAGE, make_window
from maskteach.ui.window.mask import MaskPanel
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.phases import PhasePanel
from maskteach.ui.window.question import Answers, Question
from maskteach.ui.window.recorder import Recorder
from maskteach.ui.window.scene import ScenePanel
from maskteach.ui.window.session import Session
from maskteach.ui.window.signals import SignalsPanel
from maskteach.ui.window.stage import StagePanel
from maskteach.ui.window.status import StatusPanel
from maskteach.ui.window.steering import ARROWS, SteeringPanel, arrow_orders, steer
from maskteach.ui.window.timeline import TimelinePanel
from maskteach.ui.window.traces import GaitPanel
from maskteach.ui.window.verdict import VerdictPanel
from maskteach.ui.window.wear import WearPanel

MOST_FPS = 35  # a quicker env shows only some of its decisions
LONGEST_TICK = 0.04  # seconds, so that the mouse is answered promptly
POSING_TICK = 0.008  # seconds, while the view stands still for the stage
FIGURES_EVERY = 0.5  # seconds; more often they could not be read
LINGER = 0.7  # seconds that an episode's end stays on show
LINGER_ON_FAULT = 4.0  # long enough to read the fault
FILE_TYPES = [("Lessons", "*.yaml *.yml *.json"), ("All files", "*")]
SLOW = 0.25
HIDDEN_TICK = 0.3
"""In seconds, while the window is minimised."""
KINDS: dict[str, type[Panel]] = {
    "scene": ScenePanel,
    "phases": PhasePanel,
    "gait": GaitPanel,
    "mask": MaskPanel,
    "signals": SignalsPanel,
    "orders": SteeringPanel,
    "findings": FindingsPanel,
    "footfalls": FootfallPanel,
    "curve": CurvePanel,
    "verdict": VerdictPanel,
    "bar": BarPanel,
    "history": HistoryPanel,
    "status": StatusPanel,
    "timeline": TimelinePanel,
    "choices": ChoicesPanel,
    "wear": WearPanel,
    "stage": StagePanel,
}


class App:
    def __init__(self, session: Session) -> None:
        self.session, self.recorder = session, Recorder(session)
        self.window = window = make_window()
        self.root: tk.Toplevel = window.TKroot
        self.form = FormPanel(window["form"].widget, session)
        self.asking = AskingPanel(tk.Canvas(self.root), session)
        self.panels: dict[str, Panel] = {
            name: kind(window[name].widget, session) for name, kind in KINDS.items()
        }
        self.panels["form"] = self.form
        self.is_slow = self._is_staged = False
        self._tabs: dict[str, str] = {}
        self._shown: list[Panel] = []
        self.frames = 0
        self.signal = 0
        """The signal that closed the window, if one did."""
        self._is_open = True
        self._failure: BaseException | None = None
        self._due = self._figures_due = time.monotonic()
        self._moment: object = None
        self._news: object = None
        self._tip = ""
        self._buttons: dict[str, tuple[bool, str]] = {}
        self._actions: dict[str, Callable[[], None]] = {
            "start": session.start,
            "pause": lambda: session.pause(not session.is_paused),
            "stop": partial(session.run.order, "stop"),
            "hold": lambda: setattr(session, "is_held", not session.is_held),
            "back": self._step_back,
            "step": self._single_step,
            "slow": lambda: setattr(self, "is_slow", not self.is_slow),
            "reset": self._reset,
            "record": self.recorder.toggle,
            "undo": session.undo,
            "redo": session.redo,
            "open": self._open,
            "save": self._save,
            "save_as": self._save_as,
        }
        self._bind_keys()

    def _bind_keys(self) -> None:
        for name, control in CONTROLS.items():
            for event in control.events:
                self._bind(event, partial(self._do, name), in_boxes="-" in event or event == "<F5>")
        for index in range(9):
            self._bind(f"<Key-{index + 1}>", partial(self._go_to, index), in_boxes=False)
        for key in ARROWS:
            self._bind(f"<{key}>", partial(self._arrow, key), in_boxes=False)
        self._bind("<Next>", lambda: self.form.scroll(0.8 * self.form.height), in_boxes=True)
        self._bind("<Prior>", lambda: self.form.scroll(-0.8 * self.form.height), in_boxes=True)
        self._bind("<Control-q>", self._ask_to_close, in_boxes=True)
        self.root.bind("<Escape>", lambda _: self._escape())
        self.root.bind("<ButtonPress-1>", self._clicked, add=True)
        self.form.canvas.bind("<Destroy>", lambda _: self.close())

    def _bind(self, event: str, action: Callable[[], None], in_boxes: bool) -> None:
        def pressed(key: "tk.Event[tk.Misc]") -> None:
            if not self.session.question and (in_boxes or not isinstance(key.widget, tk.Entry)):
                action()

        self.root.bind(event, pressed)

    def _arrow(self, key: str) -> None:
        """They steer; without orders, left and right go through the decisions."""
        if key in arrow_orders(self.session):
            steer(self.session, key)
        elif key in ("Left", "Right") and not arrow_orders(self.session):
            self._do("back" if key == "Left" else "step")

    def _escape(self) -> None:
        self.session.question = None
        self.session.dismiss()

    def _clicked(self, event: "tk.Event[tk.Misc]") -> None:
        """A click beside the question that is on show leaves it unanswered."""
        is_inside = f"{event.widget}.".startswith(f"{self.asking.canvas}.")
        if self.session.question is self.asking.question and not is_inside:
            self.session.question = None

    def run(self) -> None:
        """Returns when the window has closed."""
        numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
        before = {number: signal.signal(number, self._signalled) for number in numbers}
        self.root._root().report_callback_exception = self._failed  # type: ignore[attr-defined]
        self.form.canvas.focus_force()
        self.root.after(0, self._tick)
        try:
            while self._is_open and (event := self.window.read()[0]) is not None:
                self._do(event) if event in self._actions else self._ask_to_close()
        finally:
            self._is_open = False
            with suppress(tk.TclError):
                self.window.close()
            self.recorder.close()
            for number, handler in before.items():
                signal.signal(number, handler)
        if self._failure is not None:
            raise self._failure

    def _ask_to_close(self) -> None:
        self.form.finish_typing()
        if self.session.is_saved:
            return self.close()
        answers: Answers = {
            "Save and close": partial(self._save, self.close),
            "Close without saving": self.close,
        }
        where = (
            f"Saving writes them to {path}."
            if (path := self.session.file.path)
            else "Saving asks for a file."
        )
        self.session.question = Question(f"The lesson has edits that only the run has kept. {where}", answers)

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            with suppress(tk.TclError):
                self.root.tk.call("destroy", ".__tk_filedialog", f"{self.root}.__tk_filedialog")
            self.root.quit()

    def _signalled(self, number: int, _: object) -> None:
        self.signal = number

    def _failed(self, _: object, error: BaseException, __: object) -> None:
        if self._is_open:
            self._failure = error
            self.close()

    def _do(self, name: str) -> None:
        self.form.finish_typing()
        self.form.canvas.focus_set()
        if self._controls()[name][0]:
            self.session.attempt(self._actions[name])

    def _tick(self) -> None:
        if self.signal:
            self.close()
        if not self._is_open:
            return
        self.session.poll()
        if not self.root.winfo_viewable():
            self.root.after(round(1000 * HIDDEN_TICK), self._tick)
            return
        for panel in self._shown:
            panel.follow_pointer()
        self.asking.follow()
        self._play()
        self._show()
        self.root.update_idletasks()  # or a busy machine would go from tick to tick and never paint
        wait = LONGEST_TICK if self.session.is_held else min(self._due - time.monotonic(), LONGEST_TICK)
        wait = POSING_TICK if self.session.posed else wait
        self.root.after(max(math.ceil(wait * 1000), 2), self._tick)

    def _play(self) -> None:
        """Makes the decisions that are due. On a slow machine it skips frames first, and then slows down."""
        viewer, now = self.session.view, time.monotonic()
        if self.session.is_held or self.session.posed or now < self._due:
            return
        fps = viewer.fps * (SLOW if self.is_slow else 1)
        stride = math.ceil(fps / MOST_FPS)
        period = stride / fps
        frames = min(int((now - self._due) / period) + 1, 2)
        self._due = max(self._due + frames * period, now)
        for _ in range(frames * stride):
            self._step()
            if viewer.is_over and not viewer.back and (self.session.models.rival or viewer).is_over:
                self._due = now + (LINGER_ON_FAULT if viewer.fault else LINGER)
                return

    def _step(self) -> None:
        view, rival = self.session.view, self.session.models.rival
        is_live = not view.back
        if rival is None or not is_live:
            view.step()
        elif view.is_over and rival.is_over:
            self._reset()
        else:  # the one that ends first waits
            for each in (view, rival):
                if not each.is_over:
                    each.step()
        if is_live:
            self.recorder.capture()

    def _reset(self) -> None:
        self.session.view.reset()
        if rival := self.session.models.rival:
            rival.reset(self.session.view.slot.episode.seed)

    def _step_back(self) -> None:
        self.session.is_held = True
        self.session.view.rewind(self.session.view.back + 1)

    def _single_step(self) -> None:
        self.session.is_held = True
        self._step()

    def _go_to(self, index: int) -> None:
        if self.session.shown is not None and index < len(self.session.shown.phases):
            self.session.viewer.go_to(list(self.session.shown.phases)[index])

    def _turn_tabs(self) -> None:
        self._tabs = dict(self.session.tabs)
        hidden = {name for place, names in PLACES.items() for name in names if name != self._tabs[place]}
        self._is_staged = bool(self.session.posed)
        hidden |= set(UNDER_THE_STAGE) if self._is_staged else {"stage"}
        for name in hidden:
            self.panels[name].tip.hide()
        self._shown = [panel for name, panel in self.panels.items() if name not in hidden]
        for name in self._tabs.values():
            tk.Misc.tkraise(self.panels[name].canvas)
        stage = self.panels["stage"].canvas
        stage.place_configure(rely=0 if self._is_staged else 1.1)
        tk.Misc.tkraise(stage)

    def _show(self) -> None:
        session, models, now = self.session, self.session.models, time.monotonic()
        layout = id(session.shown), id(session.view), session.shows_formulas, dict(session.tabs)
        notes = (
            session.refusal,
            session.note,
            session.is_paused,
            session.is_held,
            session.posed,
            session.scrubbed,
            models.rival_name,
            self.is_slow,
            self.recorder.film,
            session.feedback.gives_verdicts,
        )
        news = layout, notes, id(session.lesson), len(models.overlaid), session.feedback.tuning is None
        if session.tabs != self._tabs or bool(session.posed) != self._is_staged:
            self._turn_tabs()
        if news != self._news or now >= self._figures_due:
            for panel in self._shown:
                if (
                    not isinstance(panel, ScenePanel | GaitPanel | SignalsPanel | MaskPanel | SteeringPanel)
                    or news != self._news
                ):
                    panel.redraw()
            self._news, self._figures_due = news, now + FIGURES_EVERY
            self._show_controls()
        elif session.tip != self._tip:
            self.panels["status"].redraw()
        self._tip = session.tip
        if (moments := (id(session.view.now), id(models.rival and models.rival.now))) != self._moment:
            self._moment, self._kept = (
                moments,
                (session.view.now, models.rival and models.rival.now),
            )  # so that no id is used again
            self.frames += 1
            for panel in self._shown:
                if panel.width > 1:
                    panel.animate()

    def _controls(self) -> dict[str, tuple[bool, str]]:
        """For each button, whether it can be pressed, and its label."""
        session, state = self.session, self.session.run.progress.state
        can = dict.fromkeys(("open", "save", "save_as"), session.lesson is not None) | {
            "start": state not in ("training", "stopping", "gone"),
            "stop": state == "training",
            "record": session.view.can_render,
            "undo": bool(session.past),
            "redo": bool(session.future),
        }
        labels = {
            "pause": "Resume" * session.is_paused,
            "hold": "Play" * session.is_held,
            "slow": "Fast" * self.is_slow,
            "record": "End GIF" * (self.recorder.film is not None),
        }
        return {
            name: (can.get(name, True), labels.get(name) or each.label) for name, each in CONTROLS.items()
        }

    def _show_controls(self) -> None:
        before, self._buttons = self._buttons, self._controls()
        for name, (is_enabled, label) in self._buttons.items():
            if before.get(name) != (is_enabled, label):
                self.window[name].update(label, disabled=not is_enabled)
                if name == "start":
                    self.window[name].widget.configure(background=ui.MID_BLUE if is_enabled else ui.CARD)

    def _open(self) -> None:
        if name := filedialog.askopenfilename(parent=self.root, title="Open a lesson", filetypes=FILE_TYPES):
            self.session.saving.open(Path(name))

    def _save(self, then: Callable[[], None] = lambda: None) -> None:
        file = self.session.file

        def write() -> None:
            assert file.path is not None
            self.session.saving.save(file.path)
            then()

        if file.path is None:
            self._save_as(then)
        elif file.on_disk() == file.text:
            write()
        else:
            answers: Answers = {
                "Save under another name": partial(self._save_as, then),
                "Overwrite it": write,
            }
            self.session.question = Question(f"{file.path} has been changed outside the window.", answers)

    def _save_as(self, then: Callable[[], None] = lambda: None) -> None:
        assert self.session.lesson is not None
        options: dict[str, Any] = {
            "initialfile": f"my-{self.session.lesson.name}.yaml",
            "defaultextension": ".yaml",
        }
        self.asking.follow()
        if name := filedialog.asksaveasfilename(
            parent=self.root, title="Save the lesson", filetypes=FILE_TYPES, **options
        ):
            self.session.saving.save(Path(name))
            then()
