"""`maskteach teach`."""

import subprocess
import sys
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from maskteach.errors import InputError
from maskteach.ui.commands import options as flags
from maskteach.ui.startup import load_learner
from maskteach.ui.terminal import say, show

WITHOUT = "To train without a window, run `maskteach train`; with --watch it takes up each saved edit."


def teach(
    config: flags.ConfigFlag = None,
    lesson: flags.LessonFlag = None,
    learner: flags.LearnerFlag = None,
    steps: flags.StepsFlag = None,
    seed: flags.SeedFlag = None,
    out: flags.OutFlag = None,
    resume: flags.ResumeFlag = False,
    num_workers: flags.WorkersFlag = None,
    allow_import: flags.AllowImportFlag = False,
    no_verdicts: Annotated[
        bool,
        typer.Option("--no-verdicts", help="Make no trials of edits, as for an env that is dear to run."),
    ] = False,
    start: flags.FromFlag = None,
    actors: Annotated[
        int | None,
        flags.whole("Processes that collect rollouts [default: none, which leaves a core for the view].", 1),
    ] = None,
) -> None:
    """Train in a window, and edit the lesson while it learns. With no flags, it offers the gallery and recent runs."""
    from maskteach.runs.plan import plan_run

    is_bare = not resume and {config, lesson, learner, steps, seed, out, num_workers, start} == {None}
    if is_bare:
        _check_window()
        if (chosen := _choose()) is None:
            return
        lesson, out, resume = (None, chosen, True) if isinstance(chosen, Path) else (chosen, None, False)
    plan = plan_run(
        config, lesson, steps, seed, out, resume, num_workers, allow_import, learner, start, actors or 0
    )
    if not is_bare:
        _check_window()

    load_learner()
    from maskteach.runs.folder import RunFolder
    from maskteach.ui.window.session import Session

    session = Session(plan, not no_verdicts)  # its processes must not inherit PySimpleGUI or a display
    try:
        from maskteach.ui.window.app import App

        app = App(session)
        app.run()
    finally:
        session.close()
    folder = RunFolder.open(plan.out)
    saved = folder.snapshot("last").metadata.steps
    show(f"saved {plan.out}: {saved:,} steps; go on with: maskteach teach --resume --out {plan.out}")
    if not session.is_saved and session.run.progress.state != "gone":
        show(f"your edited lesson is {plan.out / 'lessons' / f'{folder.record.lessons[-1].number:03d}.yaml'}")
    if session.run.progress.reason:
        say(f"error: {session.run.progress.reason}")
    if app.signal or session.run.progress.reason:
        raise typer.Exit(128 + app.signal if app.signal else 1)


def _choose() -> str | Path | None:
    """The first page opens in a process of its own, while this one loads the learner."""
    from maskteach.parallel.processes import Worker

    with closing(Worker(partial(partial, _first_page))) as page:
        page.send("__call__")
        load_learner()
        chosen: str | Path | None = page.receive()
    return chosen


def _first_page() -> str | Path | None:
    from maskteach.ui.window.start import choose

    return choose()


def _check_window() -> None:
    """Tries Tk in a process of its own, so that this one holds no display when it forks the trainer."""
    probe = subprocess.run(
        [sys.executable, "-c", "import tkinter; tkinter.Tk()"], capture_output=True, text=True
    )
    if probe.returncode:
        cause = probe.stderr.strip().rpartition("\n")[2].partition(": ")[2]
        need = (
            "a display" if "TclError" in probe.stderr else "tkinter, which Debian and Ubuntu call python3-tk"
        )
        raise InputError(f"the window needs {need} ({cause}). {WITHOUT}")
    if find_spec("PySimpleGUI") is None:
        raise InputError(
            f'the window needs PySimpleGUI; in the checkout, run: pip install -e ".[window]". {WITHOUT}'
        )
