"""`maskteach evaluate`, which is also `python evaluate.py`."""

import re
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from maskteach.errors import InputError
from maskteach.ui.commands import options as flags
from maskteach.ui.commands import playing
from maskteach.ui.terminal import require, say, show, show_json

if TYPE_CHECKING:
    from maskteach.evaluation.suite import Suite
    from maskteach.runs.agent import Agent

EPISODES = 10
MOST_TRIES = 4096


def evaluate(
    run: flags.RunArgument = None,
    episodes: Annotated[
        int | None, flags.whole("How many episodes to score; with --suite, per setting [default: 10].", 1)
    ] = None,
    seed: Annotated[int | None, flags.whole("Episode i uses this seed plus i [default: 2000000].", 0)] = None,
    suite: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Score each setting of a suite: a file or shipped name."),
    ] = None,
    gif: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Where to record the first episode, or a suite's worst [default: walker.gif; SUITE-worst.gif].",
        ),
    ] = None,
    no_gif: Annotated[bool, typer.Option("--no-gif", help="Record nothing.")] = False,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Plot the joints over a gait cycle; or a suite's scores [default: SUITE.png].",
        ),
    ] = None,
    fit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the lesson, fitted to what the policy does.")
    ] = None,
    stock: Annotated[bool, typer.Option("--stock", help="Play Gymnasium's own unmodified env.")] = False,
    sample: playing.SampleFlag = False,
    info: playing.InfoFlag = None,
    last: playing.LastFlag = False,
    num_workers: playing.WorkersFlag = 0,
    ray: playing.RayFlag = None,
    as_json: flags.JsonFlag = False,
    allow_import: flags.AllowImportFlag = False,
    order: playing.OrderFlag = None,
    against: Annotated[
        str,
        typer.Option(metavar="WHO", help="In a game: random, a lesson, or another run [default: random]."),
    ] = "",
    tries: Annotated[int | None, flags.whole("Keep the best of N sampled plays of each episode.", 1)] = None,
    actions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each episode's actions, as lines of JSON.")
    ] = None,
    env_arg: flags.EnvArgFlag = None,
) -> None:
    """Score a run on the env's own reward, or its lesson's, and record a GIF."""
    from maskteach.envs import protocols
    from maskteach.evaluation import scores as scoring
    from maskteach.evaluation.suite import load_suite
    from maskteach.runs.folder import RunFolder
    from maskteach.ui.plotting import check_plot_file
    from maskteach.ui.scores import untrained_note

    if gif is not None and no_gif:
        raise InputError("give --gif or --no-gif, not both")
    if suite is None and (num_workers or ray):
        raise InputError("--num-workers and --ray are for suites; add --suite NAME")
    if fit is not None:
        if suite is not None:
            raise InputError("a lesson is fitted on the run's own tasks; give --fit or --suite, not both")
        playing.check_file("--fit", fit)
    if suite is not None and info:
        raise InputError("a suite names its own keys, under `endings`; give --info or --suite, not both")
    if suite is not None and stock:
        raise InputError("a stock env has no tasks; give --stock or --suite, not both")
    if suite is not None and (tries or actions):
        raise InputError("--tries and --actions are for the run's own tasks; leave out --suite")
    if tries and tries > MOST_TRIES:
        raise InputError(f"--tries: {tries:,} is more than the limit of {MOST_TRIES:,}")
    for flag, path in ("--gif", gif), ("--actions", actions):
        if path is not None:
            playing.check_file(flag, path)
    if plot is not None:
        check_plot_file(plot)
        playing.check_file("--plot", plot)
        require("matplotlib", "plot")
    chosen = None if suite is None else load_suite(suite).with_seeds(seed, episodes)
    run, agent = playing.open_agent(run, last, allow_import)
    agent, sample = playing.with_env_arguments(agent, env_arg), sample or agent.is_mixed
    playing.give_orders(agent, order)
    agent.snapshot.opponent = against
    if chosen is not None and seed is None and agent.config.validation.uses(chosen.seeds):
        raise chosen.error(
            ("seeds",), "validation chose this model on some of these; list others, or give --seed"
        )
    if chosen is not None:
        _warn_if_seen(agent, chosen.seeds)
    with agent.make_env() as env:
        can_render = protocols.can_render(env)
    if gif is not None and not can_render:
        raise InputError(f"--gif: {agent.config.env} has no rgb_array render mode; leave the flag out")
    if gif is None and can_render and not no_gif:
        env_name = re.sub(r"\W", "", re.split("[:/]", agent.config.env)[-1].partition("-")[0].lower())
        gif = Path(f"{_stem(chosen)}-worst.gif" if chosen else f"{env_name}.gif")

    steps = agent.snapshot.metadata.steps
    result: dict[str, Any] = {"run": str(run), "model_steps": steps}
    if chosen is None:
        agent = scoring.on_stock_env(agent) if stock else agent
        result |= _plain(agent, episodes or EPISODES, seed, gif, plot, sample, playing.info_keys(info))
        result |= _of_choices(agent, result, sample, tries, actions)
        text = _with_hints(agent, result, fit)
    else:
        result |= _on_suite(agent, chosen, num_workers, ray, gif, plot, sample)
        text = _suite_report(result)
    if not steps:
        note = untrained_note(run, RunFolder.open(run).start() is not None, last)
        text += f"\n\n{note}"
        if as_json:
            say(note)
    show_json(result | {"untrained": not steps}) if as_json else show(text)


def _plain(
    agent: "Agent",
    episodes: int,
    seed: int | None,
    gif: Path | None,
    plot: Path | None,
    sample: bool,
    info: tuple[str, ...],
) -> dict[str, Any]:
    from maskteach.evaluation import scores as scoring
    from maskteach.training.validation import unseen_seeds
    from maskteach.ui.gait import plot_gait
    from maskteach.ui.scores import mode_note

    seed = unseen_seeds(agent.config, episodes).start if seed is None else seed
    _warn_if_seen(agent, range(seed, seed + episodes))
    cycles = scoring.gait_cycles(agent, seed) if plot else []
    result = scoring.with_other_mode(agent, scoring.evaluate(agent, episodes, seed, sample, info))
    if (other := result.get("other_mode")) and other["differs"]:
        say(f"warning: {mode_note(other)}")
    if plot is not None:
        plot_gait(cycles, plot)
        result["plot"] = str(plot)
    if gif is not None:
        result |= playing.try_gif(scoring.record, agent, seed, gif, None, sample)
    return result


def _of_choices(
    agent: "Agent", scores: dict[str, Any], sample: bool, tries: int | None, path: Path | None
) -> dict[str, Any]:
    from maskteach.evaluation import choices

    seeds = range(scores["seed"], scores["seed"] + scores["episodes"])
    result = {"baselines": choices.baselines(agent, seeds, sample)} if agent.batch.view.tables else {}
    if tries or path:
        best, plays = choices.evaluate_tries(agent, seeds, tries or 1, sample or bool(tries))
        result |= {"best_of_tries": best | {"tries": tries}} if tries else {}
        if path:
            choices.write_plays(plays, path)
    return result | ({"actions_file": str(path)} if path else {})


def _with_hints(agent: "Agent", result: dict[str, Any], fit: Path | None) -> str:
    """Adds the hints to the result, writes the fitted lesson if asked to, and gives the text of it all."""
    from maskteach.lesson.fitting import find_hints, fitted_lesson
    from maskteach.lesson.loading import save_lesson
    from maskteach.lesson.widening import unwidened
    from maskteach.ui.diagnosis import diagnosis_lines
    from maskteach.ui.ranges import hint_lines, range_table
    from maskteach.ui.scores import choices_table, info_table, listing
    from maskteach.ui.wear import wear_report

    lesson = agent.snapshot.lesson
    hints = find_hints(lesson, result["ranges"]) if lesson else []
    result["hints"] = [asdict(hint) for hint in hints]
    if fit is not None:
        if not (lesson and result["ranges"]):
            raise InputError("--fit: this run's lesson has no angles, goals or advised commands to fit")
        fit.parent.mkdir(parents=True, exist_ok=True)
        save_lesson(fitted_lesson(unwidened(lesson), hints), fit)
        result["fitted"] = str(fit)
    parts = [
        listing(result),
        "\n".join(diagnosis_lines(result["diagnosis"])),
        *([info_table(result["info"])] if "info" in result else []),
    ]
    if {"baselines", "best_of_tries"} & result.keys():
        parts.append(choices_table(result))
    if result["ranges"]:
        parts.append(range_table(result["ranges"]))
    if "wear" in result:
        parts.append(wear_report(result["wear"]))
    if hints:
        parts.append(hint_lines(hints) + ("" if fit else "\n--fit FILE writes the lesson with them moved."))
    return "\n\n".join(parts)


def _on_suite(
    agent: "Agent",
    suite: "Suite",
    workers: int,
    ray: str | None,
    gif: Path | None,
    plot: Path | None,
    sample: bool,
) -> dict[str, Any]:
    from maskteach.evaluation import scores as scoring
    from maskteach.ui.scores import plot_suite

    with playing.counting(len(suite.tasks()) * len(suite.seeds)) as progress:
        result = scoring.evaluate_suite(agent, suite, workers, ray, progress, sample)
    if find_spec("matplotlib"):
        plot_suite(result, plot := plot or Path(f"{_stem(suite)}.png"))
        result["plot"] = str(plot)
    else:
        say('there is no plot without matplotlib; in the checkout, run: pip install -e ".[plot]"')
    if gif is not None:
        result |= playing.try_gif(
            scoring.record, agent, result["worst"]["seed"], gif, result["worst"]["task"], sample
        )
    return result


def _suite_report(result: dict[str, Any]) -> str:
    from maskteach.evaluation.suite import describe_task
    from maskteach.ui.scores import listing, suite_table

    worst = result["worst"]
    where = f"return {worst['return']:.1f} on seed {worst['seed']}, {describe_task(worst['task'])}"
    facts = {
        name: result.get(name) for name in ("run", "suite", "episodes", "mask_violations", "plot", "gif")
    }
    return f"{suite_table(result)}\n\n{listing(facts | {'worst_episode': where})}"


def _stem(suite: "Suite") -> str:
    return re.sub(r"\W", "_", suite.name)


def _warn_if_seen(agent: "Agent", seeds: range | tuple[int, ...]) -> None:
    if (validation := agent.config.validation).uses(seeds):
        say(f"warning: seeds from {validation.seed} chose this model, so they flatter it; use another --seed")
