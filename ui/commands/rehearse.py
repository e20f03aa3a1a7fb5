"""`maskteach rehearse`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from maskteach.errors import InputError
from maskteach.ui.commands import options as flags
from maskteach.ui.commands import playing
from maskteach.ui.terminal import say, show, show_json


def rehearse(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The folder of a run, or of an export.")],
    file: Annotated[str, typer.Argument(metavar="FILE", help="The robot's own MJCF or URDF file.")],
    episodes: Annotated[int, flags.whole("How many episodes to score.", 1)] = 10,
    seconds: Annotated[
        float | None, typer.Option(metavar="S", help="The length of an episode [default: the run's].")
    ] = None,
    seed: Annotated[int | None, flags.whole("Episode i uses this seed plus i [default: 2000000].", 0)] = None,
    gif: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to record the first episode.")
    ] = None,
    order: playing.OrderFlag = None,
    as_json: flags.JsonFlag = False,
    allow_import: flags.AllowImportFlag = False,
) -> None:
    """Play a run or an export in the robot's own file, with that file's meshes, solver and time step."""
    from maskteach.evaluation import scores as scoring
    from maskteach.evaluation.episodes import with_tasks
    from maskteach.export.loading import load
    from maskteach.runs.robot_settings import on_own_file
    from maskteach.training.validation import unseen_seeds
    from maskteach.ui.scores import listing
    from maskteach.ui.wear import wear_report

    if seconds is not None and not 0.02 <= seconds <= 2000:
        raise InputError(f"--seconds is {seconds:g}; give 0.02 to 2000")
    if gif is not None:
        playing.check_file("--gif", gif)
    agent = load(run, allow_import=allow_import)
    agent.config, notes = on_own_file(with_tasks(agent.config, ()), file, seconds)
    if order:
        agent.order(**playing.read_orders(order))
    for note in notes:
        say(note)
    seed = unseen_seeds(agent.config, episodes).start if seed is None else seed
    with agent.make_env() as env:
        result: dict[str, Any] = {
            "run": str(run),
            "file": file,
            "time_step_ms": 1000 * env.get_wrapper_attr("model").opt.timestep,
        }
    result |= scoring.evaluate(agent, episodes, seed)
    if gif is not None:
        scoring.record_as_is(agent, seed, gif)
        result["gif"] = str(gif)
    show_json(result) if as_json else show(f"{listing(result)}\n\n{wear_report(result['wear'])}")
