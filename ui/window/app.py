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

from maskteach.errors import InputError
from maskteach.ui.window import style as ui
from maskteach.ui.window.curve import CurvePanel
from maskteach.ui.window.form import FormPanel
from maskteach.ui.window.layout import CONTROLS, make_window
from maskteach.ui.window.mask import MaskPanel
from maskteach.ui.window.panel import Panel
from maskteach.ui.window.phases import PhasePanel
from maskteach.ui.window.recorder import Recorder
from maskteach.ui.window.scene import ScenePanel
from maskteach.ui.window.session import Session
from maskteach.ui.window.status import StatusPanel

MOST_FPS, LONGEST_TICK, FIGURES_EVERY = 30, 0.04, 0.5
LINGER, LINGER_ON_FAULT = 0.7, 4.0
FILE_TYPES = [("Lessons", "*.yaml *.yml *.json"), ("All files", "*")]


class App:
    def __init__(self, session: Session) -> None:
        self.session, self.recorder = session, Recorder(session)
        self.window = window = make_window()
        self.root: tk.Toplevel = window.TKroot
        self.form = FormPanel(window["form"].widget, session)
        kinds = {
            "scene": ScenePanel,
            "phases": PhasePanel,
            "mask": MaskPanel,
            "curve": CurvePanel,
            "status": StatusPanel,
        }
        self.panels: dict[str, Panel] = {
            name: kind(window[name].widget, session) for name, kind in kinds.items()
        }
        self.panels["form"] = self.form
        self.frames = 0
        self.signal = 0
        """The signal that closed the window, if one did."""
        self._is_open = True
        self._failure: BaseException | None = None
        self._due = self._figures_due = time.monotonic()
        self._moment: object = None
        self._news: object = None
        self._buttons: dict[str, tuple[bool, str]] = {}
        self._actions: dict[str, Callable[[], None]] = {
            "start": session.start,
            "pause": lambda: session.pause(not session.is_paused),
            "stop": session.stop,
            "step": self._single_step,
            "reset": lambda: session.viewer.reset(),
            "record": self.recorder.toggle,
            "undo": session.undo,
            "redo": session.redo,
            "open": self._open,
            "save": lambda: self._save(session.path),
            "save_as": lambda: self._save(None),
        }
        self._bind_keys()

    def _bind_keys(self) -> None:
        for name, control in CONTROLS.items():
            for event in control.events:
                self._bind(event, partial(self._do, name), in_boxes="-" in event or event == "<F5>")
        for index in range(9):
            self._bind(f"<Key-{index + 1}>", partial(self._go_to, index), in_boxes=False)
        self._bind("<Next>", lambda: self.form.scroll(0.8 * self.form.height), in_boxes=True)
        self._bind("<Prior>", lambda: self.form.scroll(-0.8 * self.form.height), in_boxes=True)
        self._bind("<Control-q>", self.close, in_boxes=True)
        self.form.canvas.bind("<Destroy>", lambda _: self.close())

    def _bind(self, event: str, action: Callable[[], None], in_boxes: bool) -> None:
        self.root.bind(
            event, lambda key: action() if in_boxes or not isinstance(key.widget, tk.Entry) else None
        )

    def run(self) -> None:
        """Returns when the window has closed."""
        numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
        before = {number: signal.signal(number, self._signalled) for number in numbers}
        self.root._root().report_callback_exception = self._failed  # type: ignore[attr-defined]
        self.form.canvas.focus_force()
        self.root.after(0, self._tick)
        try:
            while self._is_open and (event := self.window.read()[0]) in self._actions:
                self._do(event)
        finally:
            self._is_open = False
            with suppress(tk.TclError):
                self.window.close()
            self.recorder.close()
            for number, handler in before.items():
                signal.signal(number, handler)
        if self._failure is not None:
            raise self._failure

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
            try:
                self._actions[name]()
            except InputError as error:
                self.session.refuse((), error)

    def _tick(self) -> None:
        if self.signal:
            self.close()
        if not self._is_open:
            return
        self.session.poll()
        for panel in self.panels.values():
            panel.follow_pointer()
        self._play()
        self._show()
        self.root.update_idletasks()  # or a busy machine would go from tick to tick and never paint
        wait = LONGEST_TICK if self.session.is_paused else min(self._due - time.monotonic(), LONGEST_TICK)
        self.root.after(max(math.ceil(wait * 1000), 2), self._tick)

    def _play(self) -> None:
        """Makes the decisions that are due. On a slow machine it skips frames first, and then slows down."""
        viewer, now = self.session.viewer, time.monotonic()
        if self.session.is_paused or now < self._due:
            return
        stride = math.ceil(viewer.fps / MOST_FPS)
        period = stride / viewer.fps
        frames = min(int((now - self._due) / period) + 1, 2)
        self._due = max(self._due + frames * period, now)
        for _ in range(frames * stride):
            self._step()
            if viewer.is_over:
                self._due = now + (LINGER_ON_FAULT if viewer.fault else LINGER)
                return

    def _step(self) -> None:
        self.session.viewer.step()
        self.recorder.capture()

    def _single_step(self) -> None:
        self.session.pause(True)
        self._step()

    def _go_to(self, index: int) -> None:
        if self.session.shown is not None and index < len(self.session.shown.phases):
            self.session.viewer.go_to(list(self.session.shown.phases)[index])

    def _show(self) -> None:
        session, viewer, now = self.session, self.session.viewer, time.monotonic()
        news = (
            id(session.shown),
            id(session.lesson),
            session.refusal,
            session.note,
            session.is_paused,
            self.recorder.film,
        )
        if news != self._news or now >= self._figures_due:
            for name in ("form", "phases", "curve", "status", *["mask"] * (news != self._news)):
                self.panels[name].redraw()
            self._news, self._figures_due = news, now + FIGURES_EVERY
            self._show_controls()
        episode = viewer.slot.episode
        step_count = (
            episode.seed,
            episode.decisions,
            viewer.teacher.phase,
            viewer.fault,
            id(session.shown),
            session.is_paused,
        )
        if step_count != self._moment:
            self._moment = step_count
            self.frames += 1
            for panel in self.panels.values():
                if panel.width > 1:
                    panel.animate()

    def _controls(self) -> dict[str, tuple[bool, str]]:
        """For each button, whether it can be pressed, and its label."""
        session, state = self.session, self.session.progress.state
        can = dict.fromkeys(("open", "save", "save_as"), session.lesson is not None) | {
            "start": state not in ("training", "stopping", "gone"),
            "stop": state == "training",
            "record": session.viewer.can_render,
            "undo": bool(session.past),
            "redo": bool(session.future),
        }
        labels = {
            "pause": "Resume" * session.is_paused,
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
                    self.window[name].widget.configure(background=ui.BLUE if is_enabled else ui.CARD)

    def _open(self) -> None:
        if name := filedialog.askopenfilename(parent=self.root, title="Open a lesson", filetypes=FILE_TYPES):
            self.session.open(Path(name))

    def _save(self, path: Path | None) -> None:
        assert self.session.lesson is not None
        options: dict[str, Any] = {
            "initialfile": f"my-{self.session.lesson.name}.yaml",
            "defaultextension": ".yaml",
        }
        if name := path or filedialog.asksaveasfilename(
            parent=self.root, title="Save the lesson", filetypes=FILE_TYPES, **options
        ):
            self.session.save(Path(name))
