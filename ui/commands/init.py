"""`maskteach init`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from maskteach.errors import InputError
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
) -> None:
    """Write a starter config and lesson for an env or a robot. They run as they are."""
    from maskteach.files.writing import write_file
    from maskteach.runs.starter import starter

    made = starter(env_id, torques)
    files = {out / name: text for name, text in made.files.items()}
    if taken := [path for path in files if os.path.exists(path)]:
        raise InputError(f"{taken[0]} exists already; name another folder with --out")
    for path, text in files.items():
        write_file(path, text.encode())
    config, lesson, *_ = (shlex.quote(str(path)) for path in files)
    for note in made.notes:
        show(note)
    show(f"wrote {config} and {lesson}; add your rules to the lesson, then:")
    show(f"  maskteach check {lesson} --config {config}")
    show(f"  maskteach train --config {config}")
