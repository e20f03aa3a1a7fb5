"""`maskteach graduate`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from maskteach.errors import InputError
from maskteach.ui.commands import options as flags
from maskteach.ui.commands import playing
from maskteach.ui.commands.export import note_if_untrained
from maskteach.ui.terminal import require, say, show, show_json


def graduate(
    run: flags.RunArgument = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The ONNX file to write.")] = Path("student.onnx"),
    dataset: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Start from this dataset of `maskteach collect`.")
    ] = None,
    rounds: Annotated[int, flags.whole("How often the student plays, and is corrected.", 0)] = 10,
    samples: Annotated[int, flags.whole("The least number of decisions that each round adds.", 1)] = 10_000,
    valid_weight: Annotated[
        float, typer.Option(metavar="X", help="The weight of the valid-action loss; 0 for none.")
    ] = 1.0,
    episodes: Annotated[int, flags.whole("How many episodes score the student.", 1)] = 20,
    seed: Annotated[int, flags.whole("The seed of the student's weights and practice.", 0)] = 0,
    allow_rule_breaks: Annotated[
        bool, typer.Option("--allow-rule-breaks", help="Write a student even if it may break a rule.")
    ] = False,
    last: playing.LastFlag = False,
    as_json: flags.JsonFlag = False,
    allow_import: flags.AllowImportFlag = False,
) -> None:
    """Teach a student that needs no teacher, and write it as an ONNX file."""
    from maskteach.ui.scores import listing

    if not 0 <= valid_weight < math.inf:
        raise InputError(f"--valid-weight: {valid_weight} is no weight; give 0 or more")
    if seed >= 2**31:
        raise InputError(f"--seed: {seed} is too large; stay below {2**31}")
    playing.check_file("--out", out)
    require("onnx", "onnx")
    for module in ("minari", "h5py") if dataset else ():
        require(module, "datasets")
    run, agent = playing.open_agent(run, last, allow_import)

    from maskteach.export import dagger

    plan = dagger.DaggerSettings(rounds, samples, valid_weight, seed, episodes, dataset, allow_rule_breaks)
    result = {"run": str(run), "student": str(out)} | dagger.graduate(agent, plan, out, say)
    result |= note_if_untrained(run, agent, last)
    if result["wrappers"]:
        say(f"warning: the student needs these wrappers around the env: {', '.join(result['wrappers'])}")
    if result["unkept_rules"]:
        say(f"warning: nothing holds this student to {', '.join(result['unkept_rules'])}")
    faults = result["env_faults"]
    if faults:
        say(
            f"warning: the env ended {len(faults)} of the student's episodes with a fault, such as {faults[0]}"
        )
    shares = {key: f"{result[key]:.1%} of its decisions" for key in ("lesson_breaks", "outside_mask")}
    show_json(result) if as_json else show(listing(result | shares))
