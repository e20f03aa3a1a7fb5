"""Runs `maskteach teach` on a virtual screen, works it with xdotool, and lets a test look at its state."""

import math
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from itertools import combinations

import psutil
import pytest

from maskteach.ui.cli import main
from maskteach.ui.window.session import Session

PATIENCE = int(os.environ.get("WINDOW_PATIENCE", "90"))
A_FILE, QUADRUPED, A_MOVE = (640, 332), (780, 332), (980, 332)
"""Where the start page offers them."""


@contextmanager
def virtual_screen(size="1366x768"):
    """Gives the name of a display. Where tools are missing a test is skipped, but never in CI."""
    missing = [tool for tool in ("Xvfb", "xdotool") if not shutil.which(tool)]
    if missing := missing + [name for name in ("_tkinter", "PySimpleGUI") if not find_spec(name)]:
        give_up = pytest.fail if os.environ.get("CI", "").lower() in ("true", "1") else pytest.skip
        give_up(f"needs {', '.join(missing)}; run .ci/system-packages")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", f"{size}x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()


def _teach(pipe, display, folder, arguments):
    """The real command, except that at each tick it answers the test's questions."""
    os.setsid()
    os.chdir(folder)
    os.environ["DISPLAY"] = display
    sys.stdout = sys.stderr = open("terminal.txt", "w", buffering=1)  # noqa: SIM115
    poll = Session.poll

    def poll_and_answer(session):
        if pipe.poll():
            app = sys._getframe(1).f_locals["self"]
            names = {"app": app, "session": session, "viewer": session.viewer, "form": app.form}
            pipe.send(eval(pipe.recv(), names))
        poll(session)

    Session.poll = poll_and_answer
    main(["teach", *map(str, arguments)])


class Window:
    def __init__(self, display, folder, *arguments):
        self.display, self.folder = display, folder
        context = multiprocessing.get_context("fork")
        self._pipe, theirs = context.Pipe()
        self.process = context.Process(target=_teach, args=(theirs, display, folder, arguments))
        self.process.start()
        theirs.close()

    def __enter__(self):
        try:
            self.xdotool("mousemove", 0, 0)
            self.wait("form.width > 1 and app.frames > 1")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.join()

    @property
    def terminal(self):
        return (self.folder / "terminal.txt").read_text()

    def ask(self, expression):
        self._pipe.send(expression)
        try:
            assert self._pipe.poll(PATIENCE), f"the window froze: {self.terminal}"
            return self._pipe.recv()
        except (EOFError, OSError):
            self.process.join(10)
            raise AssertionError(f"the window died: {self.terminal}") from None

    def wait(self, expression):
        deadline = time.monotonic() + PATIENCE
        while not (answer := self.ask(expression)):
            assert time.monotonic() < deadline, f"never true: {expression}; {self.ask('session.note')}"
            time.sleep(0.02)
        return answer

    def wait_for_text(self, panel, text):
        return self.wait(f"[each for each in app.panels[{panel!r}].written() if {text!r} in each]")

    def xdotool(self, *words):
        env = os.environ | {"DISPLAY": self.display}
        return subprocess.run(["xdotool", *map(str, words)], env=env, check=True, capture_output=True).stdout

    def key(self, *keys):
        self.xdotool("key", *keys)

    def point(self, widget, x=None, y=None):
        """Moves the pointer to a place in a widget, by default its middle."""
        left, top, width, height = self.ask(
            f"[(w := {widget}).winfo_rootx(), w.winfo_rooty(), w.winfo_width(), w.winfo_height()]"
        )
        x, y = (width / 2, height / 2) if x is None else (x, y)
        self.xdotool("mousemove", round(left + x), round(top + y))

    def click(self, widget, x=None, y=None):
        self.point(widget, x, y)
        self.xdotool("click", 1)

    def press(self, button):
        self.wait(f"app.window[{button!r}].widget['state'] != 'disabled'")
        self.click(f"app.window[{button!r}].widget")

    def click_spot(self, panel, name):
        """Scrolls to it first, if need be."""
        sheet = "app.asking" if panel == "asking" else f"app.panels[{panel!r}]"
        box = f"(s := {sheet}).spots.get({name!r}) and (s.spots[{name!r}].box, s.scrolled, s.height, s.canvas.winfo_ismapped())"
        while True:
            (left, top, right, bottom), scrolled, height, _ = self.wait(
                f"(found := {box}) and found[3] and found"
            )
            if 0 <= (y := (top + bottom) / 2 - scrolled) < height:
                return self.click(f"{sheet}.canvas", (left + right) / 2, y)
            self.key("Next" if y > 0 else "Prior")
            self.wait(f"{sheet}.scrolled != {scrolled}")

    def answer(self, *labels, typed=None):
        """Clicks its way through menus and questions."""
        for label in labels:
            asked = self.wait(
                f"app.asking.question and {label!r} in app.asking.spots and id(app.asking.question)"
            )
            if typed is not None and self.ask("app.asking.question.typed is not None"):
                self.xdotool("type", "--", typed)
                self.wait(f"app.asking.entry.get() == {typed!r}")
            self.click_spot("asking", label)
            self.wait(f"id(app.asking.question) != {asked}")

    def pose(self, phase, joint, degrees):
        """Drags a handle of a phase's stick figure."""
        (x, y), zero, tip, corner, scrolled = self.wait(
            f"(p := form.posers.get({phase!r})) and (*p.pose.limbs[{joint!r}], p.corner, form.scrolled)"
        )
        angle, edits = math.radians(zero + degrees), self.ask("len(session.past)")
        for point, button in (
            (tip, "mousedown"),
            ((x + 40 * math.cos(angle), y - 40 * math.sin(angle)), "mouseup"),
        ):
            self.point("form.canvas", corner[0] + point[0], corner[1] + point[1] - scrolled)
            self.xdotool(button, 1)
        self.wait(f"len(session.past) > {edits} and form._followed[0] is session.lesson")

    def drag_handle(self, name, *points):
        """On the stage, through these offsets from where the handle is, in pixels. Waits for the edit."""
        box = f"(s := app.panels['stage'].spots.get(('handle', {name!r}))) and s.box"
        left, top, right, bottom = self.wait(
            f"(app.panels['stage']._followed or ())[:2] == (session.shown, session.posed) and {box}"
        )
        edits, x, y = self.ask("len(session.past)"), (left + right) / 2, (top + bottom) / 2
        self.point("app.panels['stage'].canvas", x, y)
        self.xdotool("mousedown", 1)
        for across, down in points:
            frames = self.ask("session.posed_frames")
            self.point("app.panels['stage'].canvas", x + across, y + down)
            self.wait(f"session.posed_frames > {frames}")
        self.xdotool("mouseup", 1)
        self.wait(
            f"len(session.past) > {edits} and (form not in app._shown or form._followed[0] is session.lesson)"
        )

    def drag_spot(self, panel, name, pixels):
        left, top, right, bottom = self.wait(f"(s := app.panels[{panel!r}].spots.get({name!r})) and s.box")
        self.point(f"app.panels[{panel!r}].canvas", (left + right) / 2, (top + bottom) / 2)
        self.xdotool("mousedown", 1, "mousemove_relative", "--", pixels, 0, "mouseup", 1)

    def click_start_page(self, x, y, until=None):
        """Before the window proper has opened: once, or until that folder is there."""
        page = self.xdotool("search", "--sync", "--onlyvisible", "--name", "^maskteach$").split()[0].decode()
        if until is None:
            time.sleep(3)
            self.xdotool("mousemove", "--window", page, x, y, "click", 1)
        deadline = time.monotonic() + PATIENCE
        while until and not (self.folder / until).exists():
            assert time.monotonic() < deadline, self.terminal
            with suppress(subprocess.CalledProcessError):  # the page has closed
                self.xdotool("mousemove", "--window", page, x, y, "click", 1)
            time.sleep(0.5)

    def open_robot(self, path):
        """On the start page. With no window manager, its dialog must be given the keyboard."""
        self.click_start_page(*A_FILE)
        dialog = self.xdotool("search", "--sync", "--onlyvisible", "--name", "^Open a robot$").split()[0]
        time.sleep(1)
        self.xdotool("windowfocus", "--sync", dialog.decode(), "type", "--delay", 2, str(path))
        self.key("Return")

    def close(self):
        """Without saving."""
        is_saved = self.ask("session.is_saved")
        self.key("ctrl+q")
        if not is_saved:
            self.click_spot("asking", "Close without saving")

    def drag(self, key, start, end):
        """Drags along a range's slider, from one value to another."""
        first, last, y = self.ask(
            f"[(r := form.rows[{key!r}]).scale.x({start}), r.scale.x({end}), r.y - form.scrolled]"
        )
        self.point("form.canvas", first, y)
        self.xdotool("mousedown", 1)
        for x in ((first + last) / 2, last):
            self.point("form.canvas", x, y)
        self.xdotool("mouseup", 1)

    def type_into(self, key, box, text):
        widget = f"form.rows[{key!r}].entries[{box}].widget"
        self.wait(f"{key!r} in form.rows and {widget}.winfo_ismapped()")
        self.click(widget)
        self.wait(f"app.root.focus_get() is {widget}")
        self.key("ctrl+slash")
        self.xdotool("type", "--", text)
        self.key("Return")

    def wait_for_dialog(self):
        self.wait("'filedialog' in str(app.root.tk.call('focus'))")

    def answer_dialog(self, path):
        self.wait_for_dialog()
        self.key("ctrl+slash")
        self.xdotool("type", "--delay", 2, str(path))
        self.key("Return")

    def flaws(self):
        """The texts on show that are shortened, reach past their panel, or overlap."""
        panels = self.ask(
            "[(c.winfo_width(), c.winfo_height() if not hasattr(p, 'ends_at') else 1e9, "
            "[(c.itemcget(i, 'text'), c.bbox(i)) for i in c.find_all() if c.type(i) == 'text' and c.bbox(i)]) "
            "for p in [*app._shown, *[app.asking] * bool(app.asking.question)] for c in [p.canvas]]"
        )
        found = []
        for width, height, texts in panels:
            texts = [(text, box) for text, box in texts if text.strip()]
            found += [
                f"{text!r} is shortened" for text, _ in texts if text.endswith("\u2026") and len(text) > 24
            ]
            found += [
                f"{text!r} is cut off"
                for text, (left, top, right, bottom) in texts
                if min(left, top, width - right, height - bottom) < -2
            ]
            found += [
                f"{one!r} overlaps {other!r}"
                for (one, a), (other, b) in combinations(texts, 2)
                if min(a[2] - b[0], b[2] - a[0]) > 3 and min(a[3] - b[1], b[3] - a[1]) > 5
            ]
        return found

    def processes(self):
        """Every live process that the command has started, and the window's own."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if os.getsid(process.pid) == self.process.pid and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def ended(self):
        """The command's exit code, once all its processes are gone."""
        deadline = time.monotonic() + PATIENCE
        while left := self.processes():
            assert time.monotonic() < deadline, f"stray processes: {left}"
            time.sleep(0.05)
        self.process.join()
        return self.process.exitcode
