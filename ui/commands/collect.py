"""`maskteach collect`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from maskteach.errors import InputError
from maskteach.ui.commands import options as flags
from maskteach.ui.commands import playing
from maskteach.ui.terminal import require, say, show, show_json


def collect(
    suite: Annotated[
        list[str], typer.Option(metavar="FILE", help="A suite file or shipped name. Repeat it for more.")
    ],
    run: flags.RunArgument = None,
    episodes: Annotated[int, flags.whole("How many episodes the dataset shall hold.", 1)] = 100,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The dataset's folder [default: datasets/SUITES-v0].")
    ] = None,
    min_length: Annotated[int, flags.whole("The fewest physics steps of an episode that is kept.", 1)] = 1,
    shuffle: Annotated[bool, typer.Option("--shuffle", help="Take the settings in a random order.")] = False,
    seed: Annotated[int | None, flags.whole("The seed of --shuffle [default: 0].", 0)] = None,
    last: playing.LastFlag = False,
    num_workers: playing.WorkersFlag = 0,
    ray: playing.RayFlag = None,
    as_json: flags.JsonFlag = False,
    allow_import: flags.AllowImportFlag = False,
) -> None:
    """Gather a run's successful episodes into a Minari dataset. Run it again to go on after a break."""
    from maskteach.evaluation.suite import describe_task, load_suite
    from maskteach.ui.scores import listing

    if seed is not None and not shuffle:
        raise InputError(
            "--seed is the seed of --shuffle, so add that; episodes take their seeds from the suite"
        )
    suites = [load_suite(name) for name in suite]
    for module in ("minari", "h5py"):
        require(module, "datasets")
    out = out or Path("datasets", "-".join([*(re.sub(r"\W", "_", each.name) for each in suites), "v0"]))
    run, agent = playing.open_agent(run, last, allow_import)

    from maskteach.datasets import collector

    try:
        with playing.counting(episodes) as progress:
            result: dict[str, Any] = {"run": str(run), "dataset": str(out)} | collector.collect(
                agent,
                suites,
                episodes,
                out,
                min_length=min_length,
                shuffle=(seed or 0) if shuffle else None,
                workers=num_workers,
                ray=ray,
                progress=progress,
            )
    except KeyboardInterrupt:
        say(f"interrupted; what was kept waits in {out}, and the same command goes on from there")
        raise typer.Exit(130) from None
    for fault, count in list(result["faults"].items())[:5]:
        say(f"warning: dropped {count} episode(s) in which the env misbehaved: {fault}")
    for each in result["skipped"]:
        say(f"warning: skipped a setting of {each['suite']} that kept failing: {describe_task(each['task'])}")
    shares = ", ".join(f"{name} {count}" for name, count in result["suites"].items())
    show_json(result) if as_json else show(listing(result | {"suites": shares}))
    if result["episodes"] < episodes:
        say(f"only {result['episodes']} of {episodes} episodes could be kept: every setting has been skipped")
        raise typer.Exit(1)
