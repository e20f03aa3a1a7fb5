"""`maskteach evaluate`, which is also `python evaluate.py`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from maskteach.errors import InputError
from maskteach.ui.commands import options as flags
from maskteach.ui.terminal import say, show


def evaluate(
    run: flags.RunArgument = None,
    episodes: Annotated[int, flags.whole("How many episodes to score.", 1)] = 10,
    seed: Annotated[int, flags.whole("Episode i uses this seed plus i.", 0)] = 2_000_000,
    gif: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Where to record the first episode [default: walker.gif]."),
    ] = None,
    no_gif: Annotated[bool, typer.Option("--no-gif", help="Record nothing.")] = False,
    stock: Annotated[bool, typer.Option("--stock", help="Play Gymnasium's own unmodified env.")] = False,
    last: Annotated[bool, typer.Option("--last", help="Score the last model, not the best.")] = False,
    as_json: flags.JsonFlag = False,
    allow_import: flags.AllowImportFlag = False,
) -> None:
    """Score a run on the env's own reward, and record a GIF."""
    from maskteach.runs.folder import RunFolder

    run = flags.run_to_open(run)
    validation = RunFolder.open(run).config(allow_import).validation
    if gif is not None and (gif.is_dir() or no_gif):
        raise InputError(
            f"--gif: {gif} is a folder; name a file" if gif.is_dir() else "give --gif or --no-gif"
        )
    if seed < validation.seed + validation.episodes and validation.seed < seed + episodes:
        say(f"warning: seeds from {validation.seed} chose this model, so they flatter it; use another --seed")

    import torch

    from maskteach.runs import evaluate as scoring
    from maskteach.runs.agent import load

    torch.set_num_threads(1)
    agent = load(run, which="last" if last else "best", allow_import=allow_import)
    name = "".join(c for c in agent.config.env.rpartition("/")[2].partition("-")[0].lower() if c.isalnum())
    agent = scoring.on_stock_env(agent) if stock else agent
    result = {"run": str(run), "model_steps": agent.snapshot.facts.steps} | scoring.evaluate(
        agent, episodes, seed
    )
    with agent.make_env() as env:
        can_render = "rgb_array" in env.metadata.get("render_modes", ())
    if gif is not None or (can_render and not no_gif):
        scoring.record(agent, seed, gif := gif or Path(f"{name}.gif"))
        result["gif"] = str(gif)
    print(json.dumps(result)) if as_json else show(_report(result))


def _report(result: dict[str, Any]) -> str:
    lines = []
    for name, value in result.items():
        if name == "time_in_range" and value is not None:
            value = f"{value:.0%} (angle ranges are targets, not walls)"
        if name != "returns" and value is not None:
            lines.append(
                f"{name.replace('_', ' '):16} {f'{value:.1f}' if isinstance(value, float) else value}"
            )
    return "\n".join(lines)
