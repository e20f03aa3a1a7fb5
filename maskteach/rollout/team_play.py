"""Playing a team's games. Each gives one episode, whose return is the mean of its agents'."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from maskteach.agents.team import members_of
from maskteach.envs.protocols import ABSENT, metadata_of
from maskteach.masks.layout import Array
from maskteach.masks.survey import Env
from maskteach.rollout.play import MAX_DECISIONS, Actor, EnvSlot, Episode, Player
from maskteach.teaching.batch import Options
from maskteach.teaching.claims import settle
from maskteach.teaching.types import Teaching
from maskteach.teaching.view import row


def make_player(envs: Sequence[Env], lesson: Teaching, options: Options, training: bool = False) -> Player:
    return (TeamPlayer if "team_size" in metadata_of(envs[0]) else Player)(envs, lesson, options, training)


class TeamPlayer(Player):
    """It has a slot for each member of each env's team."""

    def __init__(
        self, envs: Sequence[Env], lesson: Teaching, options: Options, training: bool = False
    ) -> None:
        super().__init__([member for env in envs for member in members_of(env)], lesson, options, training)
        size = len(self.slots) // len(envs)
        self.teams = [self.slots[first : first + size] for first in range(0, len(self.slots), size)]
        self.choose_again = self.random_actor(0)
        for slot in self.slots:
            slot.episode.ending = ABSENT

    def _settled(self, slots: Sequence[EnvSlot], seen: Any, choices: Array) -> Array:
        compiled, again = self.batch.teachers[0].compiled, self.choose_again
        if compiled is None or compiled.claimed is None or again is None:
            return choices
        teams: dict[int, list[int]] = {}
        for index, slot in enumerate(slots):
            teams.setdefault(id(members_of(slot.env)), []).append(index)
        teachers = [slot.teacher for slot in slots]
        return settle(
            teachers, list(teams.values()), choices, lambda rows, masks: again(row(seen, rows), masks)
        )[0]

    def play(
        self,
        seeds: Sequence[int],
        act: Actor,
        watch: Callable[[EnvSlot], None] | None = None,
        limit: int | None = None,
        ranges: bool = True,
    ) -> list[Episode]:
        """`watch` sees a slot that stands for the whole game."""
        episodes = []
        for first in range(0, len(seeds), len(self.teams)):
            games = [_Game(self, team, seed) for team, seed in zip(self.teams, seeds[first:], strict=False)]
            episodes += [game.whole.episode for game in games]
            while games:
                for game in games:
                    game.follow(limit or MAX_DECISIONS)
                    if watch is not None:
                        watch(game.whole)
                games = [game for game in games if not game.whole.episode.ending]
                if games:
                    self.advance(
                        [slot for game in games for slot in game.slots if not slot.episode.ending],
                        act,
                        ranges,
                    )
        return episodes


class _Game:
    def __init__(self, player: Player, slots: Sequence[EnvSlot], seed: int) -> None:
        self.player, self.slots = player, slots
        self.whole = EnvSlot(slots[0].env, slots[0].teacher, Episode(seed, decisions=-1))
        self.parts: list[Episode] = []
        self.team = slots[0].env.unwrapped.team  # type: ignore[attr-defined]
        self.team.reset(seed, None)

    def follow(self, limit: int) -> None:
        """Call at the start, and after each step."""
        whole = self.whole.episode
        whole.decisions = whole.steps = whole.decisions + 1
        for slot, agent in zip(self.slots, self.team.agents, strict=True):
            if slot.episode.ending and agent in self.team.seen:
                self.player.begin(slot, whole.seed, *self.team.seen[agent])
                slot.episode.adherence = whole.adherence
                self.parts.append(slot.episode)
        present = [slot for slot in self.slots if not slot.episode.ending]
        self.whole.teacher = (present or self.slots)[0].teacher
        whole.total = sum(each.total for each in self.parts) / len(self.slots)
        whole.info = dict(self.parts[0].info)
        for name, how in metadata_of(self.whole.env).get("episode_metrics", {}).items():
            whole.info[name] = (fmean if how == "mean" else np.sum)([each.info[name] for each in self.parts])
        if present and whole.decisions < limit:
            return
        is_cut = any(each.ending == "truncated" for each in self.parts)
        whole.ending = "cut" if present else "truncated" if is_cut else "terminated"
        whole.agents = sum(each.decisions for each in self.parts) / whole.decisions
        whole.violations = sum(each.violations for each in self.parts)
        if self.parts[0].env_total is not None:
            whole.env_total = sum(each.env_total or 0 for each in self.parts) / len(self.slots)
        for slot in present:
            slot.episode.ending = "cut"
