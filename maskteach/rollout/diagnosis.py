"""Why a lesson fails: what ended its episodes, and which of its parts never came into play."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from maskteach.bodies.footfalls import Footfalls, footfall_figures, gait_findings
from maskteach.envs.protocols import decision_seconds, metadata_of
from maskteach.lesson.schema import Lesson
from maskteach.rollout.adherence import range_figures
from maskteach.rollout.moves import move_figures
from maskteach.rollout.play import Episode, Player
from maskteach.teaching import Options, Tally, declared

UNTAUGHT_EPISODES = 3  # played without the lesson, to see whether it does harm
UNTAUGHT_DECISIONS = 500  # the least that each of those may last
RARELY = 0.05
"""A goal that is met in a smaller share of its decisions counts as never met."""
WIDE_OF_IT = 0.2
"""An order that is missed by more than this share of its range is not followed."""


def diagnose(player: Player, episodes: Sequence[Episode], tally: Tally) -> dict[str, Any]:
    """Figures, and under "findings" the faults in words. It may play a few episodes in the player's first env."""
    env, lesson = player.slots[0].env, player.batch.lesson
    endings = Counter((each.cause, each.phase) for each in episodes)
    figures: dict[str, Any] = {
        "endings": [
            {"ending": why, "phase": phase, "episodes": count}
            for (why, phase), count in endings.most_common()
        ],
        "mean_steps": fmean(each.steps for each in episodes),
    }
    findings = []
    if feet := metadata_of(env).get("contacts"):
        figures |= footfall_figures(feet, sum((each.footfalls for each in episodes), Footfalls()))
        distances = [each.info["distance"] for each in episodes if "distance" in each.info]
        figures |= {"distance": fmean(distances)} if distances else {}
        seconds = fmean(each.decisions for each in episodes) * (decision_seconds(env) or 0)
        if not (
            declared(lesson).orders or player.batch.moves
        ):  # or it may have been told to stand, or to come back
            figures |= {"seconds": seconds} if distances and seconds else {}
            findings += gait_findings(figures, figures.get("distance"), seconds)
    if isinstance(lesson, Lesson):
        is_comparable = feet or (_is_all_advice(lesson, player) and player.batch.facts.team_size == 1)
        if is_comparable and not lesson.has_path:
            figures["steps_without_lesson"] = _untaught_steps(player, episodes)
        figures |= {"ignores_orders": True} if any(_disobeyed(lesson, episodes, WIDE_OF_IT / 2)) else {}
        findings += [
            *(_failed_moves(episodes) or _falls(figures, len(episodes))),
            *([] if all(each.has_succeeded for each in episodes) and not feet else _unused(lesson, tally)),
            *_unmet(episodes),
            *_disobeyed(lesson, episodes, WIDE_OF_IT),
        ]
    return figures | {"findings": findings}


def _is_all_advice(lesson: Lesson, player: Player) -> bool:
    """Any other env is never played without its rules, which may be there to protect it."""
    has_advice = any(True for _, block in lesson.limits() for _ in block.ranges())
    return has_advice and not (player.batch.setup().has_rules or lesson.selector)


def _untaught_steps(player: Player, episodes: Sequence[Episode]) -> float:
    """The length of an episode with no lesson and nothing learned: commands stay in the middle."""
    options = player.batch.options
    plain = Player(
        [player.slots[0].env], None, Options(bins=options.bins, python_teachers=options.python_teachers)
    )
    layout, at_random = plain.batch.layout, plain.random_actor(0)
    commands = sorted(plain.batch.setup().ordered)

    def act(obs: Any, masks: Any) -> Any:
        [choices] = np.array(at_random(obs, masks))
        choices[commands] = np.array(layout.sizes)[commands] // 2
        return plain.batch.nearest([0], choices[None])

    seeds = [each.seed for each in episodes[:UNTAUGHT_EPISODES]]
    limit = max(UNTAUGHT_DECISIONS, *(each.decisions for each in episodes))
    return fmean(each.steps for each in plain.play(seeds, act, limit=limit, ranges=False))


def _falls(figures: dict[str, Any], count: int) -> Iterator[str]:
    falls = [each for each in figures["endings"] if each["ending"] == "fell"]
    if 2 * (fallen := sum(each["episodes"] for each in falls)) > count:
        where = f", most often in the phase {falls[0]['phase']}" if falls[0]["phase"] else ""
        yield f"the body falls in {fallen} of {count} episode(s){where}"
    own, plain = figures["mean_steps"], figures.get("steps_without_lesson", 0)
    if falls and 2 * own < plain:
        yield f"the lesson does harm: episodes last {own:,.0f} steps, against {plain:,.0f} with none; try milder poses"


def _failed_moves(episodes: Sequence[Episode]) -> list[str]:
    figures = move_figures(each.attempt for each in episodes)
    return [
        f"the move fails in {each['phase']}: {each['cause']}, in {each['episodes']} of {figures['moves_tried']}"
        for each in figures.get("move_failures", ())
    ]


def _unused(lesson: Lesson, tally: Tally) -> Iterator[str]:
    entered = {key[2] for key, count in tally.items() if key[0] == "transition" and count}
    endings = {target for phase in lesson.phases.values() for target, step in phase.next.items() if step.end}
    for name, phase in lesson.phases.items():
        if phase.toward and not tally["phase", name]:
            continue  # the move's failure says why
        if not (decisions := tally["phase", name]):
            yield from [f"the phase {name} is never reached"] * (name not in entered | endings)
            continue
        for target, step in phase.next.items():
            if not (tally["transition", name, target] or step.end):
                yield f"phases.{name}.next.{target} never fires, in {decisions:,} decisions"


def _disobeyed(lesson: Lesson, episodes: Sequence[Episode], share: float) -> Iterator[str]:
    decisions = sum(each.decisions for each in episodes)
    for name in episodes[0].misses:
        low, high = lesson.orders[name].range or (0, 0)
        if (miss := sum(each.misses[name] for each in episodes) / decisions) > share * (high - low):
            yield f"the order {name} is not followed: it is missed by {miss:.2g} on average"


def _unmet(episodes: Sequence[Episode]) -> Iterator[str]:
    """A rule that seldom holds may be there to charge for just those moments."""
    least = RARELY * sum(episode.decisions for episode in episodes)
    for each in range_figures(episode.adherence for episode in episodes):
        counts = "rules" not in each["key"] or each["decisions"] >= least
        if counts and each["key"][-2] == "goals" and (met := 1 - each["below"] - each["above"]) < RARELY:
            how = f"met in only {met:.0%} of its decisions" if met > 0.005 else "never met"
            yield f"{'.'.join(map(str, each['key']))} is {how}"
