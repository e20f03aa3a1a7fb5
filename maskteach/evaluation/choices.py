"""Scores for problems of choice: the best of several tries, and a policy beside the rule of thumb and chance."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from maskteach.errors import RunError
from maskteach.files.writing import write_together, writing
from maskteach.masks.choices import choice_keys
from maskteach.masks.layout import Array
from maskteach.masks.survey import Env
from maskteach.rollout.acting import drawing_from
from maskteach.rollout.play import Actor, EnvSlot, Episode, Masks, Observations, Player, summarize
from maskteach.runs.acting import BaseAgent
from maskteach.runs.agent import Agent
from maskteach.training.validation import MOST_ENVS

BATCH = 256


def best_of(player: Player, act: Actor, seed: int, tries: int) -> tuple[Episode, list[Any]]:
    """The best of so many plays of one episode, and the actions that its env got."""
    actions: dict[int, list[Any]] = defaultdict(list)

    def note(slot: EnvSlot) -> None:
        if slot.episode.decisions:
            actions[id(slot.episode)].append(slot.action)

    with drawing_from(seed):
        best = max(player.play([seed] * tries, act, note, ranges=False), key=lambda episode: episode.total)
    return best, actions[id(best)]


def evaluate_tries(
    agent: BaseAgent, seeds: Sequence[int], tries: int, sample: bool
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The scores of each episode's best try; and for each, its `seed`, `return` and `actions`."""
    with ExitStack() as stack:
        envs = [stack.enter_context(agent.make_env()) for _ in range(min(tries, BATCH))]
        if "team_size" in envs[0].metadata:
            raise RunError("--tries and --actions are for one agent, and this env has a team; leave them out")
        player, act = agent.player(envs), partial(agent.choose, deterministic=not sample)
        found = [best_of(player, act, seed, tries) for seed in seeds]
        scores = summarize([episode for episode, _ in found], envs[0])
    return scores, [{"seed": each.seed, "return": each.total, "actions": actions} for each, actions in found]


def write_plays(plays: Sequence[dict[str, Any]], path: Path) -> None:
    """A line of JSON for each episode."""
    lines = (json.dumps(each, default=lambda value: value.tolist()) + "\n" for each in plays)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_together({path: "".join(lines).encode()})


class _Agreement:
    """An actor that notes whether it takes a choice that `prefer` puts first, where that tells the allowed ones apart."""

    def __init__(self, act: Actor, rule: Agent) -> None:
        self._act, self._rule, self.agreed = act, rule, list[bool]()

    def __call__(self, obs: Observations, masks: Masks) -> Array:
        choices = np.asarray(self._act(obs, masks))
        rows = choices.reshape(len(choices), -1)
        chances = self._rule.chances(obs, masks, rows)
        for kind, at in choice_keys(self._rule.batch.view.space):
            if kind == "prefer":
                is_first = chances[at] >= chances[at].max(1, keepdims=True)
                matters = (~is_first & (chances[at] > 0)).any(1)
                self.agreed += is_first[np.arange(len(rows)), rows[:, at]][matters].tolist()
        return choices


def baselines(agent: Agent, seeds: Sequence[int], sample: bool) -> dict[str, Any]:
    """On the same episodes: random allowed choices; and with `prefer`, the rule alone, and how often the policy agrees."""
    with ExitStack() as stack, drawing_from(seeds[0]):
        envs: list[Env] = [stack.enter_context(agent.make_env()) for _ in seeds[:MOST_ENVS]]
        player = agent.player(envs)

        def scores(act: Actor) -> dict[str, Any]:
            player.choose_again = act
            return summarize(player.play(seeds, act, ranges=False), envs[0])

        found: dict[str, Any] = {"random": scores(player.random_actor(seeds[0]))}
        if agent.snapshot.lesson and agent.snapshot.lesson.prefer:
            rule = Agent.untrained(agent.config, agent.lesson)
            found["rule"] = scores(rule.choose)
            scores(counter := _Agreement(partial(agent.choose, deterministic=not sample), rule))
            found["agreement"] = fmean(counter.agreed) if counter.agreed else None
    return found
