"""`maskteach preview`."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from maskteach.errors import InputError
from maskteach.ui.commands import options as flags
from maskteach.ui.commands import playing
from maskteach.ui.diagnosis import ENDINGS, diagnosis_lines
from maskteach.ui.terminal import show, show_json

MOST_DECISIONS = 2000


def preview(
    lesson: Annotated[str, typer.Argument(metavar="LESSON", help="A lesson file or shipped name.")],
    config: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The config to play under [default: the lesson's own]."),
    ] = None,
    episodes: Annotated[
        int | None, flags.whole("How many episodes to play [default: 5; with --trace, 1].", 1)
    ] = None,
    seed: Annotated[int, flags.whole("Episode i uses this seed plus i.", 0)] = 3_000_000,
    gif: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Where to record the first episode [default: preview.gif]."),
    ] = None,
    no_gif: Annotated[bool, typer.Option("--no-gif", help="Record nothing.")] = False,
    trace: Annotated[
        bool, typer.Option("--trace", help="Print each step's phase, signals, mask, rules and transition.")
    ] = False,
    as_json: flags.JsonFlag = False,
    order: playing.OrderFlag = None,
) -> None:
    """Play a lesson with an untrained policy: record a GIF, and say how the episodes ended."""
    if gif is not None and (gif.is_dir() or no_gif):
        raise InputError("give --gif or --no-gif" if no_gif else f"--gif: {gif} is a folder; name a file")
    if gif is not None:
        playing.check_file("--gif", gif)

    from maskteach.envs import protocols
    from maskteach.runs.building import config_lesson
    from maskteach.runs.defaults import config_for

    settings = config_for(config, lesson)
    loaded = config_lesson(settings)

    import torch

    from maskteach.evaluation.scores import record_preview
    from maskteach.rollout.diagnosis import diagnose
    from maskteach.rollout.play import summarize
    from maskteach.rollout.tracing import decision
    from maskteach.runs.agent import Agent
    from maskteach.runs.watching import is_deterministic
    from maskteach.teaching import written
    from maskteach.ui.trace import trace_lines

    torch.set_num_threads(1)
    agent = Agent.untrained(settings, loaded)
    playing.give_orders(agent, order)

    def act(obs: Any, masks: Any) -> Any:
        actions = agent.choose(obs, masks, is_deterministic(agent))
        if trace:
            [slot], [choices] = player.slots, player.batch.as_choices(actions, 1).tolist()
            when = {"seed": slot.episode.seed, "step": slot.episode.decisions + 1}
            rows.append(when | asdict(decision(slot.teacher, choices)))
        return actions

    def watch(slot: Any) -> None:
        if trace and slot.episode.decisions:  # a row gives the transition that its own step made
            rows[-1] |= {"transition": slot.teacher.fired, "reward": slot.reward}

    rows: list[dict[str, Any]] = []
    played = []
    with agent.make_env() as env:
        player = agent.player([env], training=True)
        try:
            for each in range(seed, seed + (episodes or (1 if trace else 5))):
                torch.manual_seed(each)
                played += player.play([each], act, watch, MOST_DECISIONS)
        finally:  # what led to a fault is the most useful trace of all
            if rows and not as_json:
                show(trace_lines(rows, written(loaded), player.batch.codec.starts) + "\n")
        tally = player.take_tally()
        phases = {key[1]: count for key, count in tally.items() if key[0] == "phase" and key[1]}
        result = summarize(played, env) | {
            "endings": [episode.cause for episode in played],
            "diagnosis": diagnose(player, played, tally),
            "steps": [episode.steps for episode in played],
            "time_per_phase": {
                name: phases.get(name, 0) / sum(phases.values()) for name in getattr(loaded, "phases", ())
            },
        }
        can_render = protocols.can_render(env)
    if gif is not None and not can_render:
        raise InputError(f"--gif: {settings.env} has no rgb_array render mode; leave the flag out")
    if can_render and not no_gif:
        result |= playing.try_gif(record_preview, agent, seed, gif or Path("preview.gif"), MOST_DECISIONS)
    result |= {"trace": rows} if trace else {}
    show_json(result) if as_json else show(_report(result, seed))


def _report(result: dict[str, Any], seed: int) -> str:
    words = ENDINGS | {"cut": f"cut off after {MOST_DECISIONS:,} decisions"}
    endings = [words[ending] for ending in result["endings"]]
    lines = [
        f"seed {seed + index}: {ending} at step {steps:,}, return {total:.1f}"
        for index, (ending, steps, total) in enumerate(
            zip(endings, result["steps"], result["returns"], strict=True)
        )
    ]
    counts = ", ".join(f"{count} {ending}" for ending, count in Counter(endings).most_common())
    lines.append(f"untrained: mean return {result['mean_return']:.1f}; {counts}")
    if shares := result["time_per_phase"]:
        lines.append("time per phase: " + ", ".join(f"{name} {share:.0%}" for name, share in shares.items()))
    if result["time_in_range"] is not None:
        lines.append(f"time in range: {result['time_in_range']:.0%} (angle ranges are targets, not walls)")
        lines.append(f"degrees off: {result['degrees_off']:.1f}")
    lines += diagnosis_lines(result["diagnosis"])
    if "gif" in result:
        lines.append(f"recorded {result['gif']}")
    return "\n".join(lines)
