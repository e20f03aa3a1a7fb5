"""Flags that several commands share, and the config that they add up to."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from maskteach.errors import InputError, RunError

if TYPE_CHECKING:
    from maskteach.runs.config import Config


def whole(help: str, least: int, *names: str) -> Any:
    """A flag for a whole number, which may be written 200000, 200_000 or 2e5."""

    def parse(text: str) -> int:
        from maskteach.lesson.fields import parse_whole

        try:
            number = parse_whole(text)
        except ValueError as cause:
            raise typer.BadParameter(f"{cause}; write it as 200000, 200_000 or 2e5") from None
        if number < least:
            raise typer.BadParameter(f"{text} is too small; give {least} or more")
        return number

    return typer.Option(*names, help=help, parser=parse, metavar="N")


ConfigFlag = Annotated[
    str | None, typer.Option(metavar="FILE", help="A config file or shipped name [default: walker].")
]
LessonFlag = Annotated[
    str | None, typer.Option(metavar="FILE", help="A lesson file, a shipped name, or none.")
]
StepsFlag = Annotated[int | None, whole("The run's total, in physics steps over all envs.", 1)]
SeedFlag = Annotated[int | None, whole("The seed of the run.", 0)]
OutFlag = Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder [default: runs/run-N].")]
ResumeFlag = Annotated[bool, typer.Option("--resume", help="Go on with the run in --out, else the newest.")]
WorkersFlag = Annotated[int | None, whole("Processes that step the envs; 0 for the trainer's own.", 0)]
AllowImportFlag = Annotated[
    bool, typer.Option("--allow-import", help="Let a saved run import the modules that it names.")
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
RunArgument = Annotated[
    Path | None,
    typer.Argument(metavar="[RUN]", help="A run folder [default: the newest, else the shipped walker]."),
]


@dataclass(frozen=True)
class Plan:
    """The arguments of a Trainer."""

    config: "Config"
    out: Path
    lesson: Any
    resume: bool


def plan_run(
    config: str | None,
    lesson: str | None,
    steps: int | None,
    seed: int | None,
    out: Path | None,
    resume: bool,
    num_workers: int | None = None,
    allow_import: bool = False,
) -> Plan:
    """Checks the flags, and the files that they name, without loading torch."""
    from maskteach.lesson.files import load_lesson
    from maskteach.runs.building import config_lesson
    from maskteach.runs.defaults import config_for
    from maskteach.runs.folder import RunFolder, fresh_path, newest_run

    flags = {"steps": steps, "seed": seed, "num_workers": num_workers}
    changes = {name: value for name, value in flags.items() if value is not None}
    if not resume:
        settings = config_for(config, lesson).changed(changes, "the flags")
        RunFolder(out := out or fresh_path()).check_free()
        return Plan(settings, out, config_lesson(settings), False)
    if (out := out or newest_run()) is None:
        raise RunError("--resume: there is no run under runs/; name one with --out")
    # A config that the user names is trusted, as in a new run; so the first command works again with --resume.
    given = config_for(config, None) if config is not None else None
    saved = RunFolder.open(out).config(allow_import=True)
    if not (given and set(saved.imports()) <= set(given.imports())):
        RunFolder.open(out).config(allow_import)
    if seed is not None and seed != saved.seed:
        raise InputError(f"--seed: the run in {out} has the seed {saved.seed}; leave the flag out")
    if given is not None:
        for key in ("env", "env_kwargs", "wrappers", "envs", "ppo", "reward"):
            if getattr(given, key) != getattr(saved, key):
                raise given.error(
                    (key,), f"the run in {out} has another value, and keeps it; leave --config out"
                )
        saved._source = given._source  # so modules are looked for beside it, never in the run folder
    return Plan(saved.changed(changes, "the flags"), out, lesson and load_lesson(lesson), True)


def run_to_open(run: Path | None) -> Path:
    from maskteach.runs.folder import TRAINED, newest_run

    return run or newest_run(trained=True) or TRAINED
