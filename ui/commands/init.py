"""`maskteach init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from maskteach.errors import InputError
from maskteach.ui.commands import options as flags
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
    move: Annotated[bool, typer.Option("--move", help="For a robot: teach a move, such as a flip.")] = False,
    stairs: Annotated[bool, typer.Option("--stairs", help="For a robot: teach it to take stairs.")] = False,
    recording: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the move's phases from this CSV or .npz file.")
    ] = None,
    rate: Annotated[
        float | None,
        typer.Option(metavar="HZ", help="The recording's frames a second [default: by its time]."),
    ] = None,
    degrees: Annotated[bool, typer.Option("--degrees", help="Its angles are degrees, not radians.")] = False,
    env_arg: flags.EnvArgFlag = None,
) -> None:
    """Write a starter config and lesson for an env or a robot. They run as they are."""
    from maskteach.runs.starter import Clip, starter, write_starter

    if stairs and (move or recording):
        raise InputError("--stairs is for a gait; give it without --move and --recording")
    if recording is None and (degrees or rate is not None):
        raise InputError("--rate and --degrees describe a recording; name one with --recording")
    kind = "stairs" if stairs else "move" if move or recording else "gait"
    clip = Clip(recording, rate, degrees) if recording else None
    made = starter(env_id, torques, learner, kind, clip, flags.env_arguments(env_arg))
    write_starter(made, out)
    config, lesson = (shlex.quote(str(out / name)) for name in ("config.yaml", "lesson.yaml"))
    for note in made.notes:
        show(note)
    show(f"wrote {config} and {lesson}; {'read' if recording else 'add your rules to'} the lesson, then:")
    show(f"  maskteach check {lesson} --config {config}")
    show(f"  maskteach train --config {config}")
