"""One policy that acts for several agents, each with a teacher of its own: as a team, or in a game's other seats."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from maskteach.agents.other_seat import Wrap
from maskteach.agents.seat import Opponent, Seat, Turn
from maskteach.agents.team import Member
from maskteach.envs.batches import row, stack
from maskteach.masks.layout import Array, Layout, bits_of
from maskteach.masks.survey import Env
from maskteach.rollout.play import Actor, Masks, for_actor, kept_to_masks
from maskteach.teaching import Allowed, Rows, Teachers, claimed_dimension, keep_claims


class Sight(NamedTuple):
    """What one agent goes by."""

    key: Hashable
    obs: Any
    info: dict[str, Any]
    is_first: bool
    env: Env | None = None


def drawn(layout: Layout, masks: Masks, generators: Sequence[np.random.Generator]) -> Array:
    """Allowed choices at random, each row by its own generator."""
    if isinstance(masks, Allowed):
        return masks.choices(np.array([rng.uniform(-1, 1, len(masks.driven)) for rng in generators]))
    return np.array([layout.sample(bits_of(mask), rng) for mask, rng in zip(masks, generators, strict=True)])


def set_opponent(env: Env, opponent: Opponent | None, wrap: Wrap | None) -> None:
    """Names who plays a game's other sides, beneath which wrappers. None stands for random moves."""
    base = env.unwrapped
    game = base if isinstance(base, Seat) else cast(Member, base).team
    game.opponent, game.standings.needs_rivals = opponent, True
    if isinstance(base, Seat):
        base.wrap_opponent = wrap


class Crowd:
    """Its teachers follow the lesson that `batch` has now."""

    def __init__(self, batch: Teachers, remembers: bool = False) -> None:
        self.batch, self.remembers = batch, remembers
        self._teachers: Teachers | None = None
        self._rows: dict[Hashable, int] = {}

    def act(self, sights: Sequence[Sight], choose: Actor) -> list[Any]:
        """The envs' actions. A lesson's claims hold among these agents."""
        teachers, rows = self._follow(sights)
        seen, limits = for_actor(teachers, rows, stack([sight.obs for sight in sights]), self.remembers)
        choices = kept_to_masks(teachers, rows, teachers.as_choices(choose(seen, limits), len(rows)))
        if claimed_dimension(teachers) is not None:
            choices, _ = keep_claims(
                teachers,
                rows,
                [range(len(rows))],
                choices,
                lambda some, masks: choose(row(seen, some), masks),
            )
        return [teachers.codec.as_taken(action) for action in teachers.to_env(rows, choices)]

    def _follow(self, sights: Sequence[Sight]) -> tuple[Teachers, Rows]:
        """Takes in what each agent has seen, and gives their rows."""
        if self._teachers is None:
            self._teachers, self._rows = self.batch.alike(sights[0].env), {sights[0].key: 0}
            sights = [sights[0]._replace(is_first=True), *sights[1:]]
        teachers, first, later = self._teachers, list[Sight](), list[Sight]()
        if teachers.lesson is not self.batch.lesson:
            teachers.set_lesson(self.batch.lesson)
        for sight in sights:
            (first if sight.is_first or sight.key not in self._rows else later).append(sight)
            if sight.key not in self._rows:
                self._rows[sight.key] = teachers.add(sight.env)
            teachers.orders[self._rows[sight.key]].given = self.batch.orders[0].given
        for group in filter(None, (first, later)):
            rows, obs, infos = (
                [self._rows[each.key] for each in group],
                [each.obs for each in group],
                [each.info for each in group],
            )
            if group is first:
                teachers.reset(rows, obs, infos)
            else:
                teachers.step(rows, obs, None, [False] * len(rows), infos)
        return teachers, [self._rows[sight.key] for sight in sights]

    def as_opponent(self, choose: Actor, turns: Sequence[Turn]) -> list[Any]:
        """With its first argument given, an Opponent."""
        return self.act(
            [Sight(turn.env, turn.obs, turn.info, turn.is_first, turn.env) for turn in turns], choose
        )

    def at_random(self, turns: Sequence[Turn]) -> list[Any]:
        """An Opponent that draws from what the lesson allows."""
        generators = [turn.seat.np_random for turn in turns]
        return self.as_opponent(lambda _, masks: drawn(self.batch.layout, masks, generators), turns)

    def join(self, envs: Sequence[Env], partner: Actor | None) -> None:
        """Takes the other seats of those envs that are games: an opponent's at random, and a partner's by that actor."""
        partners = None if partner is None else partial(self.as_opponent, partner)
        for env in envs:
            seat = env.unwrapped
            if isinstance(seat, Seat):
                seat.random_moves, seat.partner = self.at_random, partners or seat.partner
