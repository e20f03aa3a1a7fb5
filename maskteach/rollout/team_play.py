"""Playing games for their score: the policy plays one side, and the others move at random within the lesson."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any, cast

import numpy as np

from maskteach.agents.seat import Seat
from maskteach.agents.sides import Sides, Standings, are_plain, find_sides, tally_names, tell_nothing
from maskteach.agents.team import Member, members_of
from maskteach.envs.batches import row
from maskteach.envs.protocols import ABSENT, metadata_of
from maskteach.errors import RunError
from maskteach.masks.layout import Array
from maskteach.masks.survey import Env
from maskteach.rollout.crowd import Crowd, drawn
from maskteach.rollout.play import MAX_DECISIONS, Actor, EnvSlot, Episode, Player
from maskteach.teaching import Options, Teaching, claimed_dimension, keep_claims

TRIAL_SEED = 3_000_000
FEWEST_TRIALS, MOST_TRIALS = 8, 100
TRIAL_DECISIONS = 10_000
"""Of all agents. No further trial begins after so many, and one trial ends after a tenth as many steps."""
Watcher = Callable[[EnvSlot], None]


def make_player(envs: Sequence[Env], lesson: Teaching, options: Options, training: bool = False) -> Player:
    if isinstance(envs[0].unwrapped, Seat):
        return SeatPlayer(envs, lesson, options, training)
    return (TeamPlayer if "team_size" in metadata_of(envs[0]) else Player)(envs, lesson, options, training)


class _GamePlayer(Player):
    """Before it scores a game that does not state its sides, it finds them in trials, which keep to the lesson too."""

    takes_turns: bool
    standings: Sequence[Standings]

    def _trial(self, seed: int, act: Actor) -> Episode:
        """One game in the first env, in which every agent counts as a partner if they take turns, and else as a rival."""
        raise NotImplementedError

    def find_sides(self) -> Sides | None:
        """None while no game has told anything. Where random moves tell nothing, the policy's may."""
        first = self.standings[0]
        if first.sides is None:
            if not first.trials:
                self._play_trials(self.random_actor(TRIAL_SEED), MOST_TRIALS)
            if tell_nothing(first.trials) and self.choose_again is not None:
                self._play_trials(self.choose_again, FEWEST_TRIALS)
            if not tell_nothing(first.trials):
                first.sides = find_sides(first.agents, first.trials, self.takes_turns)
        for each in self.standings:
            each.sides = first.sides
        return first.sides

    def _check_rivals(self, sides: Sides | None) -> None:
        if self.standings[0].needs_rivals and sides is not None and len(sides) == 1:
            raise RunError(
                "--against: all the agents of this game are on one side; leave the flag out, or list its sides in "
                'metadata["sides"]'
            )

    def _play_trials(self, act: Actor, most: int) -> None:
        standings, spent = self.standings[0], 0.0
        tally = self.batch.take_tally()
        standings.sides = [standings.agents] if self.takes_turns else [[each] for each in standings.agents]
        results = list(standings.trials)
        try:
            for count in range(1, most + 1):
                episode = self._trial(TRIAL_SEED + count, act)
                spent += episode.steps * episode.agents
                results.append(standings.result)
                sides = find_sides(standings.agents, results, self.takes_turns)
                if are_plain(results, sides, self.takes_turns):
                    break
                if spent > TRIAL_DECISIONS and count >= FEWEST_TRIALS:
                    break
                if spent > TRIAL_DECISIONS / 4 and tell_nothing(results):
                    break
        finally:
            standings.sides = None
        standings.trials = results
        self.batch.take_tally()
        self.batch.tally.update(tally)


class SeatPlayer(_GamePlayer):
    """For a turn-taking game. The policy that `choose_again` names plays the seat's partners."""

    takes_turns = True

    def __init__(
        self, envs: Sequence[Env], lesson: Teaching, options: Options, training: bool = False
    ) -> None:
        super().__init__(envs, lesson, options, training)
        self._seats = [cast(Seat, env.unwrapped) for env in envs]
        self.standings = [seat.standings for seat in self._seats]
        self._crowd = Crowd(self.batch)
        self._crowd.join(envs, None)

    def _trial(self, seed: int, act: Actor) -> Episode:
        seat, self._crowd.remembers = self._seats[0], self.remembers
        partner = seat.partner
        self._crowd.join([seat], act)
        try:
            return super().play([seed], act, limit=TRIAL_DECISIONS // 10, ranges=False)[0]
        finally:
            seat.partner = partner

    def play(
        self,
        seeds: Sequence[int],
        act: Actor,
        watch: Watcher | None = None,
        limit: int | None = None,
        ranges: bool = True,
    ) -> list[Episode]:
        self._check_rivals(self.find_sides())
        self._crowd.remembers = self.remembers
        self._crowd.join(self._seats, self.choose_again)
        return super().play(seeds, act, watch, limit, ranges)


class TeamPlayer(_GamePlayer):
    """It has a slot for each member of each env's team. A game's return is the mean over the policy's side."""

    takes_turns = False

    def __init__(
        self, envs: Sequence[Env], lesson: Teaching, options: Options, training: bool = False
    ) -> None:
        super().__init__([member for env in envs for member in members_of(env)], lesson, options, training)
        size = len(self.slots) // len(envs)
        self.teams = [self.slots[first : first + size] for first in range(0, len(self.slots), size)]
        self.standings = [_member(team[0]).team.standings for team in self.teams]
        self.choose_again = self.random_actor(0)
        for slot in self.slots:
            slot.episode.ending = ABSENT

    def _settled(self, slots: Sequence[EnvSlot], seen: Any, choices: Array) -> Array:
        choices = self._with_rivals(slots, choices, None)
        again = self.choose_again
        if claimed_dimension(self.batch) is None or again is None:
            return choices
        teams: dict[int, list[int]] = {}
        for index, slot in enumerate(slots):
            teams.setdefault(id(members_of(slot.env)), []).append(index)

        def choose(rows: list[int], masks: Array) -> Array:
            chosen = self.batch.as_choices(again(row(seen, rows), masks), len(rows))
            return self._with_rivals([slots[index] for index in rows], chosen, masks)

        return keep_claims(
            self.batch, [slot.teacher.row for slot in slots], list(teams.values()), choices, choose
        )[0]

    def _with_rivals(self, slots: Sequence[EnvSlot], choices: Array, masks: Array | None) -> Array:
        """The choices, with random ones for the other sides."""
        members = [_member(slot) for slot in slots]
        rows = [index for index, member in enumerate(members) if member.agent in member.team.rivals]
        if not rows:
            return choices
        limits = self.inputs([slots[index] for index in rows])[1] if masks is None else masks[rows]
        choices = choices.copy()
        choices[rows] = drawn(self.batch.layout, limits, [members[index].team.rng for index in rows])
        return choices

    def _trial(self, seed: int, act: Actor) -> Episode:
        team = _member(self.slots[0]).team
        opponent, team.opponent = team.opponent, None
        try:
            return self._play([seed], act, None, TRIAL_DECISIONS // 10, False)[0]
        finally:
            team.opponent = opponent

    def play(
        self,
        seeds: Sequence[int],
        act: Actor,
        watch: Watcher | None = None,
        limit: int | None = None,
        ranges: bool = True,
    ) -> list[Episode]:
        """`watch` sees a slot that stands for the whole game."""
        sides, team = self.find_sides(), _member(self.slots[0]).team
        if sides is None and team.standings.needs_rivals:  # whoever names an opponent knows it for a contest
            sides = [[agent] for agent in team.agents]
            for standings in self.standings:
                standings.sides = sides
        self._check_rivals(sides)
        if sides is not None and len(sides) > 1:
            tallies = dict.fromkeys(tally_names(side[0] for side in sides), "sum")
            for first, *_ in self.teams:
                first.env.metadata["episode_metrics"] = (
                    team.game.metadata.get("episode_metrics", {}) | tallies
                )
        return self._play(seeds, act, watch, limit, ranges)

    def _play(
        self, seeds: Sequence[int], act: Actor, watch: Watcher | None, limit: int | None, ranges: bool
    ) -> list[Episode]:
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
                busy = [slot for game in games for slot in game.slots if not slot.episode.ending]
                for game in games:
                    if all(slot.episode.ending for slot in game.slots):  # the opponent alone is in the game
                        game.team.step({})
                if busy:
                    self.advance(busy, act, ranges)
        return episodes


def _member(slot: EnvSlot) -> Member:
    return cast(Member, slot.env.unwrapped)


class _Game:
    """The seed picks the policy's side in turn."""

    def __init__(self, player: Player, slots: Sequence[EnvSlot], seed: int) -> None:
        self.player, self.team = player, _member(slots[0]).team
        self.whole = EnvSlot(slots[0].env, slots[0].teacher, Episode(seed, decisions=-1))
        self.parts: list[Episode] = []
        """Those of the policy's side."""
        team = self.team
        team.reset(seed, None)
        self.sides = team.standings.sides or [team.agents]
        seated = [side for side in self.sides if any(agent in team.seen for agent in side)]
        self.side = seated[seed % len(seated)]
        team.rivals = set(team.agents) - set(self.side)
        self.slots = [slot for slot in slots if not team.opponent or _member(slot).agent in self.side]
        self._players: set[Any] = set()

    def follow(self, limit: int) -> None:
        """Call at the start, and after each step."""
        whole, team = self.whole.episode, self.team
        whole.decisions = whole.steps = whole.decisions + 1
        for slot in self.slots:
            agent = _member(slot).agent
            if slot.episode.ending and agent in team.seen:
                self.player.begin(slot, whole.seed, *team.seen[agent])
                if agent not in team.rivals:
                    slot.episode.adherence = whole.adherence
                    self.parts.append(slot.episode)
                    self._players.add(agent)
        present = [slot for slot in self.slots if not slot.episode.ending]
        self.whole.teacher = (present or self.slots)[0].teacher
        whole.total = sum(each.total for each in self.parts) / len(self._players)
        whole.info = dict(self.parts[0].info)
        for name, how in team.game.metadata.get("episode_metrics", {}).items():
            whole.info[name] = (fmean if how == "mean" else np.sum)([each.info[name] for each in self.parts])
        if team.seen and whole.decisions < limit:
            return
        is_cut = any(each.ending == "truncated" for each in self.parts)
        whole.ending = "cut" if team.seen else "truncated" if is_cut else "terminated"
        whole.agents = sum(each.decisions for each in self.parts) / whole.decisions
        whole.violations = sum(each.violations for each in self.parts)
        if self.parts[0].env_total is not None:
            whole.env_total = sum(each.env_total or 0 for each in self.parts) / len(self._players)
        if len(self.sides) > 1:
            outcome = team.standings.outcome(next(iter(self._players)))
            whole.info |= dict.fromkeys(tally_names(side[0] for side in self.sides), 0)
            whole.info[f"{outcome}_as_{self.side[0]}"] = 1
        for slot in present:
            slot.episode.ending = "cut"
