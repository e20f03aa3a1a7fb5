"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from maskteach.errors import InputError


def whole(help: str, least: int, *names: str) -> Any:
    """A flag for a whole number, which may be written 200000, 200_000 or 2e5."""

    def parse(text: str) -> int:
        from maskteach.files.fields import parse_whole

        try:
            number = parse_whole(text)
        except ValueError as cause:
            raise typer.BadParameter(f"{cause}; write it as 200000, 200_000 or 2e5") from None
        if number < least:
            raise typer.BadParameter(f"{text} is too small; give {least} or more")
        return number

    return typer.Option(*names, help=help, parser=parse, metavar="N")


def env_arguments(given: list[str] | None) -> dict[str, Any]:
    """Each value is read as it would be in a config."""
    from maskteach.files.document import parse

    arguments: dict[str, Any] = {}
    for each in given or ():
        name, sign, value = (part.strip() for part in each.partition("="))
        if not (sign and name.isidentifier()) or name in arguments:
            raise InputError(f"--env-arg: write each argument once, as NAME=VALUE, not {each!r}")
        arguments |= parse(f"{name}: {value}", "--env-arg", InputError)[0]
    return arguments


ConfigFlag = Annotated[
    str | None, typer.Option(metavar="FILE", help="A config file or shipped name [default: walk].")
]
LessonFlag = Annotated[
    str | None, typer.Option(metavar="FILE", help="A lesson file, a shipped name, or none.")
]
LearnerFlag = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="ppo, sac, dqn or recurrent [default: the config's, or ppo]."),
]
StepsFlag = Annotated[int | None, whole("The run's total, in physics steps over all envs.", 1)]
SeedFlag = Annotated[int | None, whole("The seed of the run.", 0)]
OutFlag = Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder [default: runs/run-N].")]
ResumeFlag = Annotated[bool, typer.Option("--resume", help="Go on with the run in --out, else the newest.")]
FromFlag = Annotated[Path | None, typer.Option("--from", metavar="RUN", help="Start from this run's policy.")]
WorkersFlag = Annotated[int | None, whole("Processes that step the envs; 0 for the trainer's own.", 0)]
AllowImportFlag = Annotated[
    bool, typer.Option("--allow-import", help="Let a saved run import the modules that it names.")
]
EnvArgFlag = Annotated[
    list[str] | None, typer.Option(metavar="NAME=VALUE", help="An argument of the env; repeat it.")
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
RunArgument = Annotated[
    Path | None,
    typer.Argument(metavar="[RUN]", help="A run folder [default: the newest, else the shipped walker]."),
]
