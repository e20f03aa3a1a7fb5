"""The first page of a bare `maskteach teach`: the gallery, any env or robot, a person's own lessons, and runs."""

import os
import re
import time
import tkinter as tk
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from tkinter import filedialog
from typing import Any

from maskteach.envs.protocols import metadata_of
from maskteach.errors import InputError
from maskteach.lesson.editable import words
from maskteach.lesson.loading import load_lesson
from maskteach.lesson.names import Names
from maskteach.lesson.schema import Lesson
from maskteach.robots.sources import DEFAULT, names_robot, robot_file
from maskteach.runs.building import make_env
from maskteach.runs.config import load_config
from maskteach.runs.folder import RunFolder, recent_runs
from maskteach.runs.starter import starter, write_starter
from maskteach.ui.window import style as ui
from maskteach.ui.window.figure import Figure, Pose, joint_limits, lit_joints
from maskteach.ui.window.layout import make_start_window
from maskteach.ui.window.sheet import Sheet, Spot

GALLERY = ("walk", "march", "crouch", "hop", "blank")
CARD = (222, 216)  # pixels: a gallery lesson's
GAP = 12  # pixels: between two parts
MARGIN = 24  # pixels: around the contents
RUN = 34  # pixels: the height of a listed run
MOST_RUNS = 5  # as many as fit beneath the cards
Choice = str | Path | None
"""A lesson's name or file, a run to go on with, or nothing."""
MOST_LESSONS = 5  # the same
MOST_LOOKED_AT = 60  # files; each takes time to read
LISTS = 400
"""Where the lessons and the runs begin."""
ROBOT_FILES = [("Robots", "*.xml *.urdf *.mjcf"), ("All files", "*")]


def choose() -> Choice:
    runs = {path: text for path in recent_runs()[:MOST_RUNS] if (text := _described(path))}
    width = 2 * MARGIN + len(GALLERY) * (CARD[0] + GAP) - GAP
    lessons = _own_lessons()
    window = make_start_window((width, LISTS + 20 + max(len(runs), len(lessons), 1) * (RUN + 4) + MARGIN))
    chosen: list[Choice] = [None]

    def pick(choice: Choice, event: object) -> None:
        if choice is not None and isinstance(getattr(event, "widget", None), tk.Entry):
            return
        chosen[0] = choice
        window.TKroot.quit()

    sheet = StartSheet(window["start"].widget, runs, lessons, pick)
    keys: dict[object, Choice] = {"Return": GALLERY[0], "Escape": None}
    offered: list[Choice] = [*GALLERY, *runs]
    for key, choice in [*keys.items(), *enumerate(offered[:9], 1)]:
        window.TKroot.bind(f"<Key-{key}>", partial(pick, choice))
    sheet.canvas.focus_force()
    window.read()
    with suppress(tk.TclError):
        window.close()
    return chosen[0]


def _own_lessons() -> dict[str, str]:
    """Those in this folder and the ones inside it, the latest first, each with its env."""
    files = [path for pattern in ("*.y*ml", "*/*.y*ml") for path in Path().glob(pattern) if path.is_file()]
    found = {}
    for path in sorted(files, key=lambda path: -path.stat().st_mtime)[:MOST_LOOKED_AT]:
        with suppress(InputError), warnings.catch_warnings(action="ignore"):
            found[os.path.join(os.curdir, path)] = load_lesson(path).env
    return dict(list(found.items())[:MOST_LESSONS])


def _described(run: Path) -> str:
    try:
        folder = RunFolder.open(run)
        last, config = folder.snapshot("last"), folder.config(allow_import=True)  # reading imports nothing
        best = folder.kept()
    except InputError:
        return ""
    facts = [
        words(last.lesson.name) if last.lesson else "no lesson",
        config.env,
        f"{last.metadata.steps:,} steps",
    ]
    facts += [f"best {best.metadata.score:.4g}"] if best and best.metadata.score is not None else []
    return "  ·  ".join(
        [*facts, time.strftime("%Y-%m-%d %H:%M", time.localtime((run / "checkpoint.npz").stat().st_mtime))]
    )


class StartSheet(Sheet):
    def __init__(
        self,
        canvas: tk.Canvas,
        runs: dict[Path, str],
        lessons: dict[str, str],
        pick: Callable[[Choice, object], None],
    ) -> None:
        super().__init__(canvas)
        self.runs, self.lessons, self.pick, self.fault = runs, lessons, pick, ""
        self._has_written, self.kind = False, "gait"
        self.entry = ui.entry(canvas)
        self.entry.bind("<Return>", lambda _: self._start(self.entry.get().strip()))
        with make_env(load_config(GALLERY[0])) as env:
            self.figure: Figure = metadata_of(env)["figure"]
        self.width, self.height = canvas.winfo_reqwidth(), canvas.winfo_reqheight()
        self.redraw()

    def draw(self) -> None:
        self.text("title", (MARGIN, 34), "What would you like to teach?", size=20, bold=True)
        self.text(
            "how",
            (MARGIN, 62),
            "Each picture is a phase of the lesson. Click a lesson to open it; you can change all of it there.",
            ui.MUTED,
            13,
        )
        for index, name in enumerate(GALLERY):
            self._card(name, load_lesson(name), MARGIN + index * (CARD[0] + GAP), 86)
        self._sources(CARD[1] + 116)
        third = self.width // 3
        self._list("Your lessons", self.lessons, MARGIN, third, "There is none in this folder yet.")
        self._list(
            "Or go on with a run",
            self.runs,
            third + GAP,
            self.width - MARGIN,
            "There is none under runs/ yet.",
        )

    def _sources(self, y: int) -> None:
        self.text("own", (MARGIN, y), "Any body or env", size=15, bold=True)
        self.put("entry", "window", (190, y), window=self.entry, width=240, height=26, anchor="w")
        x = self.chip("open", (438, y), "Open this env id", lambda: self._start(self.entry.get().strip()))
        x = self.chip("file", (x + 20, y), "Open a robot's file\u2026", self._ask_for_robot)
        x = self.chip("pup", (x, y), "The shipped quadruped", partial(self._start, str(robot_file(DEFAULT))))
        self.text("for", (x + 8, y), "for", ui.MUTED)
        x += 32
        for kind, label in {"gait": "a gait", "move": "a move", "stairs": "stairs"}.items():
            x = self.chip(
                kind,
                (x, y),
                label,
                partial(self._choose_kind, kind),
                "What a robot is to learn",
                kind == self.kind,
            )
        words = self.fault or "Such as Walker2d-v5 or Taxi-v4. A starter is written to a new folder here."
        self.text(
            "fault",
            (190, y + 26),
            ui.cut(words, self.width - 190 - MARGIN),
            ui.BROWN if self.fault else ui.MUTED,
        )

    def _choose_kind(self, kind: str) -> None:
        self.kind = kind
        self.redraw()

    def _ask_for_robot(self) -> None:
        self._start(
            filedialog.askopenfilename(parent=self.canvas, title="Open a robot", filetypes=ROBOT_FILES) or ""
        )

    def _start(self, source: str) -> None:
        if not source or self._has_written:  # clicks pile up while a starter is written
            return
        stem = re.sub(r"\W+", "-", Path(source.rpartition(":")[2]).stem.lower())
        folder = next(
            path for number in count(1) if not (path := Path(stem + f"-{number}" * (number > 1))).exists()
        )
        try:
            if ":" in source and not names_robot(source):
                raise InputError(
                    "an env of your own needs its config: maskteach init module:Id, then teach --config"
                )
            write_starter(starter(source, kind=self.kind if names_robot(source) else "gait"), folder)
        except InputError as error:
            self.fault = str(error)
            self.redraw()
        else:
            self._has_written = True
            self.pick(str(folder / "lesson.yaml"), None)

    def _list(self, title: str, items: Mapping[Any, str], left: int, right: int, empty: str) -> None:
        self.text(title, (left, LISTS - 6), title, size=15, bold=True)
        if not items:
            self.text((title, "none"), (left, LISTS + 26), empty, ui.MUTED, 13)
        for index, (item, text) in enumerate(items.items()):
            box = left, (y := LISTS + 14 + index * (RUN + 4)), right, y + RUN
            self.box(item, box, ui.CARD, ui.LINE)
            self.text(
                (item, "name"),
                (left + 12, y + RUN / 2),
                ui.cut(os.path.normpath(item), 180, 13, True),
                size=13,
                bold=True,
            )
            self.text(
                (item, "text"), (left + 200, y + RUN / 2), ui.cut(text, right - left - 206, 13), ui.MUTED, 13
            )
            self.spots[item] = Spot(box, press=partial(self.pick, item))

    def _card(self, name: str, lesson: Lesson, left: int, top: int) -> None:
        box, names = (left, top, left + CARD[0], top + CARD[1]), Names(lesson)
        self.box(name, box, ui.CARD, ui.BLUE if name == GALLERY[0] else ui.LINE)
        phases = list(lesson.phases.items())[:: max(len(lesson.phases) - 1, 1)]
        size = (CARD[0] - 4) // 2, 104
        for index, (title, phase) in enumerate(phases):
            ranges = {names.resolve(joint): (*span.range, span.firm) for joint, span in phase.angles.items()}
            image = Pose(self.figure, ranges, joint_limits(lesson), size).draw(
                lit_joints(self.figure, next(iter(names.sides.values()), ()))
            )
            x = left + CARD[0] / 2 + size[0] * (index - len(phases) / 2)
            self.picture((name, title), (x, top + 8), image)
            self.text(
                (name, title, "name"),
                (x + size[0] / 2, top + 118),
                words(title),
                ui.MUTED,
                ui.SMALL,
                anchor="center",
            )
        about = lesson._source.text.partition("\n")[0].removeprefix("# ").partition(". ")[0].rstrip(".")
        self.text((name, "name"), (left + 12, top + 152), name, size=16, bold=True)
        self.text(
            (name, "about"), (left + 12, top + 168), f"{about}.", ui.MUTED, anchor="nw", wrap=CARD[0] - 24
        )
        self.spots[name] = Spot(box, press=partial(self.pick, name))
