"""`maskteach init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from maskteach.ui.terminal import show


def init(
    env_id: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE", help="A Gymnasium or PettingZoo id, module:Id, or a robot's MJCF or URDF file."
        ),
    ],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for config.yaml and lesson.yaml.")
    ] = Path(),
    torques: Annotated[
        bool,
        typer.Option("--torques", help="Command a MuJoCo body by its own actions, not by target angles."),
    ] = False,
    learner: Annotated[
        str, typer.Option(metavar="NAME", help="ppo, or sac for an env whose steps are dear.")
    ] = "ppo",
) -> None:
    """Write a starter config and lesson for an env or a robot. They run as they are."""
    from maskteach.runs.starter import write_starter

    made = write_starter(env_id, out, torques, learner)
    config, lesson = (shlex.quote(str(out / name)) for name in ("config.yaml", "lesson.yaml"))
    for note in made.notes:
        show(note)
    show(f"wrote {config} and {lesson}; add your rules to the lesson, then:")
    show(f"  maskteach check {lesson} --config {config}")
    show(f"  maskteach train --config {config}")
