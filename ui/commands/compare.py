"""`maskteach compare`."""

import math
from importlib.util import find_spec
from itertools import count, product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from maskteach.errors import InputError
from maskteach.parallel.cluster.connection import split_address
from maskteach.ui.commands import options as flags
from maskteach.ui.commands import playing
from maskteach.ui.terminal import say, show, show_json

if TYPE_CHECKING:
    from maskteach.runs.config import Config

NO_LESSON = "no lesson"
LEAST_POINTS = 10


def compare(
    config: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="A config to try; repeat it [default: walk].")
    ] = None,
    lesson: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="A lesson to try, or none; repeat it.")
    ] = None,
    learner: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A learner to try: ppo, sac, dqn or recurrent; repeat it."),
    ] = None,
    steps: flags.StepsFlag = None,
    seeds: Annotated[int, flags.whole("How many runs of each variant.", 1)] = 3,
    seed: Annotated[int, flags.whole("The first run's seed.", 0)] = 0,
    episodes: Annotated[int, flags.whole("How many unseen episodes score each run.", 1)] = 100,
    mark: Annotated[
        float | None, typer.Option(metavar="RETURN", help="Report the steps until validation reaches this.")
    ] = None,
    every: Annotated[int | None, flags.whole("Physics steps between the points of a curve.", 1)] = None,
    last: Annotated[bool, typer.Option("--last", help="Score the last models, not the best.")] = False,
    sample: playing.SampleFlag = False,
    info: playing.InfoFlag = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For runs, JSON and plot [default: runs/compare-N].")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Keep the finished runs in --out.")] = False,
    num_workers: Annotated[int, flags.whole("How many runs at once, each in its own process.", 0)] = 0,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster.")] = None,
    as_json: flags.JsonFlag = False,
) -> None:
    """Train variants over seeds, and compare them. By default, the lesson against no lesson."""
    if mark is not None and not math.isfinite(mark):
        raise InputError(f"--mark: {mark} is no return; give a finite number")
    if ray is not None:
        split_address(ray)
    if resume and out is None:
        raise InputError("--resume: name the comparison with --out")
    configs = {
        name: _budgeted(each, steps, every)
        for name, each in _named(config or [], lesson or [], learner or []).items()
    }
    next(iter(configs.values())).changed({"seed": seed + seeds - 1}, "the flags")
    if len(envs := sorted({each.env for each in configs.values()})) > 1:
        say(f"warning: the variants have different envs ({', '.join(envs)}), so their scores may not compare")
        configs = {f"{name} on {each.env}": each for name, each in configs.items()}
    if not (can_plot := find_spec("matplotlib") is not None):
        say('warning: there will be no plot; in the checkout, run: pip install -e ".[plot]"')
    out = out or next(path for number in count(1) if not (path := Path(f"runs/compare-{number}")).exists())

    from maskteach.evaluation import compare as comparing
    from maskteach.evaluation.variants import Variant
    from maskteach.ui import comparison

    variants = [Variant.read(name, each) for name, each in configs.items()]
    say(f"{len(variants)} variant(s) x {seeds} seed(s), in {out}")
    try:
        result = comparing.compare(
            variants,
            range(seed, seed + seeds),
            out,
            episodes=episodes,
            mark=mark,
            which="last" if last else "best",
            sample=sample,
            info=playing.info_keys(info),
            resume=resume,
            workers=num_workers,
            ray=ray,
            report=_report,
        )
    except KeyboardInterrupt:
        say(f"interrupted; to keep the finished runs, repeat the command with --resume --out {out}")
        raise typer.Exit(130) from None
    show_json(result) if as_json else show(comparison.report(result))
    if can_plot:
        comparison.plot(result, out / "curves.png")
    say(f"saved {out / comparing.RESULTS}" + (f" and {out / 'curves.png'}" if can_plot else ""))


def _report(name: str, run: dict[str, Any]) -> None:
    say(
        f"{name}, seed {run['seed']}: scored {run['scoring']['mean_return']:.1f} after {run['seconds']:.0f} s"
    )


def _named(configs: list[str], lessons: list[str], learners: list[str]) -> dict[str, "Config"]:
    """Each config with each lesson and learner. A lone variant is joined by itself without a lesson."""
    from maskteach.runs.defaults import DEFAULT, baseline_for, config_for, without_lesson

    lessons = ["none" if lesson.lower() == "none" else lesson for lesson in lessons]
    for flag, given in (("--config", configs), ("--lesson", lessons), ("--learner", learners)):
        if twice := [name for name in given if given.count(name) > 1]:
            raise InputError(f"{flag}: {twice[0]} is given twice; for more runs, raise --seeds")
    # With no config, `none` takes the env of the lesson that it is compared with.
    first = next((lesson for lesson in lessons if lesson != "none"), None)
    untaught = without_lesson if configs else baseline_for
    variants = {}
    for (config, config_name), (lesson, lesson_name), learner in product(
        _short(configs).items(), _short(lessons).items(), learners or (None,)
    ):
        parts = [config_name if len(configs) > 1 or not lessons else "", lesson_name, learner]
        name = " + ".join(filter(None, parts)) or DEFAULT
        if lesson == "none":
            variants[name] = untaught(config_for(config, first, learner))
        else:
            variants[name] = config_for(config, lesson, learner)
    if len(variants) == 1:
        [(name, only)] = variants.items()
        if only.lesson or any(stage.lesson for stage in only.stages):
            variants[NO_LESSON if name != NO_LESSON else "none"] = untaught(only)
    return variants


def _short(names: list[str]) -> dict[str | None, str]:
    """A file goes by its stem, unless two would then share a name."""
    stems = [
        NO_LESSON if name == "none" else name if ":" in Path(name).name else Path(name).stem for name in names
    ]
    is_clear = len(set(stems)) == len(stems)
    return dict(zip(names, stems if is_clear else names, strict=True)) or {None: ""}


def _budgeted(config: "Config", steps: int | None, every: int | None) -> "Config":
    """Every run takes all its steps, and is validated often enough to draw a curve."""
    steps = steps or config.steps
    every = every or min(config.validation.every, max(steps // LEAST_POINTS, 1))
    return config.changed({"steps": steps, "validation": {"every": every, "stop_at": None}}, "the flags")
