"""The first page of a bare `maskteach teach`: the gallery, a blank lesson, and the latest runs."""

import time
import tkinter as tk
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from maskteach.envs.protocols import metadata_of
from maskteach.errors import InputError
from maskteach.lesson.editable import words
from maskteach.lesson.loading import load_lesson
from maskteach.lesson.names import Names
from maskteach.lesson.schema import Lesson
from maskteach.runs.building import make_env
from maskteach.runs.config import load_config
from maskteach.runs.folder import RunFolder, recent_runs
from maskteach.ui.window import style as ui
from maskteach.ui.window.figure import Figure, Pose, joint_limits, lit_joints
from maskteach.ui.window.layout import make_start_window
from maskteach.ui.window.sheet import Sheet, Spot

GALLERY = ("walk", "march", "crouch", "hop", "blank")
CARD, GAP, MARGIN, RUN, MOST_RUNS = (222, 236), 12, 24, 40, 5
Choice = str | Path | None
"""A shipped lesson, a run to go on with, or nothing."""


def choose() -> Choice:
    runs = {path: text for path in recent_runs()[:MOST_RUNS] if (text := _described(path))}
    width = 2 * MARGIN + len(GALLERY) * (CARD[0] + GAP) - GAP
    window = make_start_window((width, 150 + CARD[1] + max(len(runs), 1) * (RUN + 4) + MARGIN))
    chosen: list[Choice] = [None]

    def pick(choice: Choice, _: object) -> None:
        chosen[0] = choice
        window.TKroot.quit()

    sheet = StartSheet(window["start"].widget, runs, pick)
    keys: dict[object, Choice] = {"Return": GALLERY[0], "Escape": None}
    offered: list[Choice] = [*GALLERY, *runs]
    for key, choice in [*keys.items(), *enumerate(offered[:9], 1)]:
        window.TKroot.bind(f"<Key-{key}>", partial(pick, choice))
    sheet.canvas.focus_force()
    window.read()
    with suppress(tk.TclError):
        window.close()
    return chosen[0]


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
        self, canvas: tk.Canvas, runs: dict[Path, str], pick: Callable[[Choice, object], None]
    ) -> None:
        super().__init__(canvas)
        self.runs, self.pick = runs, pick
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
        top = 150 + CARD[1]
        self.text("runs", (MARGIN, top - 24), "Or go on with a run", size=15, bold=True)
        if not self.runs:
            self.text("none", (MARGIN, top + 8), "There is none under runs/ yet.", ui.MUTED, 13)
        for index, (run, text) in enumerate(self.runs.items()):
            box = MARGIN, (y := top + index * (RUN + 4)), self.width - MARGIN, y + RUN
            self.box(run, box, ui.CARD, ui.LINE)
            self.text(
                (run, "name"), (MARGIN + 12, y + RUN / 2), ui.cut(str(run), 220, 13, True), size=13, bold=True
            )
            self.text((run, "text"), (MARGIN + 250, y + RUN / 2), text, ui.MUTED, 13)
            self.spots[run] = Spot(box, press=partial(self.pick, run))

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
