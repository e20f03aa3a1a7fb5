"""`maskteach tune`."""

import itertools
from pathlib import Path
from typing import Annotated

import typer

from maskteach.ui.commands import options as flags
from maskteach.ui.commands import playing
from maskteach.ui.terminal import show, show_json


def tune(
    lesson: Annotated[str, typer.Argument(metavar="LESSON", help="A lesson file or shipped name.")],
    config: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The config to play under [default: that of the lesson's env]."),
    ] = None,
    steps: Annotated[int, flags.whole("The most physics steps that the search may take.", 1)] = 50_000,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Where to write the lesson [default: tuned.yaml, or tuned-N.yaml]."
        ),
    ] = None,
    seed: Annotated[int, flags.whole("The seed of the search.", 0)] = 0,
    horizon: Annotated[
        int | None,
        flags.whole("Cut the search's episodes after so many decisions [default: as the budget needs].", 1),
    ] = None,
    episodes: Annotated[int, flags.whole("How many fresh episodes score it, before and after.", 1)] = 10,
    num_workers: Annotated[
        int | None, flags.whole("Processes that play [default: one for each core].", 0)
    ] = None,
    as_json: flags.JsonFlag = False,
) -> None:
    """Search the params that have a range, and write the lesson with the best values."""
    from maskteach.lesson.loading import load_lesson, save_lesson

    names = (Path(f"tuned-{number}.yaml" if number > 1 else "tuned.yaml") for number in itertools.count(1))
    out = out or next(path for path in names if not path.exists())
    playing.check_file("--out", out)
    loaded = load_lesson(lesson)

    from maskteach.evaluation import tuning
    from maskteach.ui.tables import table

    with playing.counting(steps, "steps") as count:
        found = tuning.tune(
            loaded,
            config,
            steps=steps,
            seed=seed,
            horizon=horizon,
            episodes=episodes,
            workers=num_workers,
            progress=lambda done, _: count(done),
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    save_lesson(found.lesson, out)
    kept = [name for name in tuning.scoring_params(loaded) if loaded.params[name].range]
    if as_json:
        return show_json(vars(found) | {"lesson": str(out), "episodes": episodes, "kept": kept})
    rows = [[name, f"{loaded.params[name].value:g}", f"{value:g}"] for name, value in found.params.items()]
    rows.append([f"return on {episodes} fresh episodes", f"{found.before:.1f}", f"{found.after:.1f}"])
    rows.append(["episode length", *(f"{length:.0f}" for length in found.mean_steps)])
    show(table(["untrained", "before", "after"], rows, right=(1, 2)))
    if kept:
        show(f"\nnot searched, since they set what actions earn: {', '.join(kept)}")
    cut = f", in episodes cut after {found.horizon:,} decisions (--horizon)" if found.horizon else ""
    verdict = "nothing better was found in" if found.lesson == loaded else "the search took"
    return show(f"\nwrote {out}; {verdict} {found.steps:,} steps{cut}")
