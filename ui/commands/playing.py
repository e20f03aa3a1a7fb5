"""What the commands that play a trained run have in common."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from maskteach.errors import InputError, RunError
from maskteach.ui.commands import options as flags
from maskteach.ui.terminal import say

if TYPE_CHECKING:
    from maskteach.runs.agent import Agent

NO_DISPLAY = "If the env needs a display, use xvfb-run; --no-gif leaves the GIF out"
LastFlag = Annotated[bool, typer.Option("--last", help="Use the run's last model, not its best.")]
WorkersFlag = Annotated[
    int, flags.whole("Processes that play episodes; 0 for this one. With --ray, the most tasks at once.", 0)
]
SampleFlag = Annotated[bool, typer.Option("--sample", help="Draw the actions, as in training.")]
InfoFlag = Annotated[
    list[str] | None, typer.Option(metavar="KEY", help="Also report this key of the info; repeat it.")
]
OrderFlag = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=VALUE",
        help="Set an order, or with a,b,c each in turn; repeat it. The rest are at rest.",
    ),
]
RayFlag = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Play on this Ray cluster.")]


def info_keys(given: list[str] | None) -> tuple[str, ...]:
    """Several may stand in one flag, with commas between them."""
    return tuple(dict.fromkeys(key.strip() for each in given or () for key in each.split(",") if key.strip()))


def give_orders(agent: "Agent", given: list[str] | None) -> None:
    """In a way that holds in every process that plays this agent."""
    agent.update(replace(agent.snapshot, orders=read_orders(given)))


def read_orders(given: list[str] | None) -> dict[str, list[str]]:
    orders = {}
    for each in given or ():
        name, sign, values = each.partition("=")
        if not sign or name in orders:
            raise InputError(f"--order: write each order once, as NAME=VALUE, not {each!r}")
        orders[name] = values.split(",")
    return orders


def open_agent(run: Path | None, last: bool, allow_import: bool) -> tuple[Path, "Agent"]:
    from maskteach.runs.folder import RunFolder
    from maskteach.runs.plan import run_to_open

    run = run_to_open(run)
    RunFolder.open(run).config(allow_import)  # a bad folder is refused before torch takes its time to load

    import torch

    from maskteach.runs.agent import load

    torch.set_num_threads(1)
    return run, load(run, which="last" if last else "best", allow_import=allow_import)


def with_env_arguments(agent: "Agent", given: list[str] | None) -> "Agent":
    """The same agent, for an env that is made with other arguments."""
    from maskteach.runs.agent import Agent

    if not given:
        return agent
    config = agent.config.changed({"env_kwargs": agent.config.env_kwargs | flags.env_arguments(given)})
    return Agent(config, agent.snapshot, "--env-arg: the run's model")


def check_file(flag: str, path: Path) -> None:
    """Refuses a file that could not be written, before the work that fills it."""
    folder = next(parent for parent in path.absolute().parents or [path] if os.path.exists(parent))
    if os.path.isdir(path):
        raise InputError(f"{flag}: {path} is a folder; name a file")
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{flag}: {folder} is no folder that can be written to; choose another place")


@contextmanager
def counting(total: int, unit: str = "episodes") -> Iterator[Callable[[int], None]]:
    """A progress bar, if standard error is a terminal. It has no thread, since workers are forked."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = unit, BarColumn(), MofNCompleteColumn()
    hidden = not console.is_terminal
    with Progress(*columns, console=console, auto_refresh=False, transient=True, disable=hidden) as bar:
        task = bar.add_task("", total=total)
        yield lambda done: bar.update(task, completed=done, refresh=True)


def try_gif(
    record: Callable[..., object], agent: "Agent", seed: int, path: Path, *more: Any
) -> dict[str, str]:
    """Calls `record` with the rest in a child, since a renderer that finds no display may end its process.

    Gives what to add to the result. A score is worth more than its GIF, so a failure is only a warning.
    """
    from maskteach.parallel.jobs import run_jobs

    try:
        list(run_jobs(_record, [(record, agent.config, agent.snapshot, seed, path, *more)], workers=1))
    except RunError as error:
        say(f"warning: no GIF was recorded: {str(error).strip().splitlines()[-1]}. {NO_DISPLAY}")
        return {}
    return {"gif": str(path)}


def _record(job: tuple[Any, ...]) -> None:
    from maskteach.runs.agent import Agent

    record, config, snapshot, *arguments = job
    record(Agent(config, snapshot), *arguments)
