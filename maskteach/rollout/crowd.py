"""One policy that acts for several agents, each with a teacher of its own: as a team, or in a game's other seats."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from gymnasium import spaces

from maskteach.agents.other_seat import Wrap
from maskteach.agents.seat import Opponent, Seat, Turn
from maskteach.agents.team import Member
from maskteach.masks.layout import Array, Layout, bits_of
from maskteach.masks.survey import Env
from maskteach.rollout.play import Actor, Masks, for_actor
from maskteach.teaching.batch import TeacherBatch
from maskteach.teaching.claims import settle
from maskteach.teaching.continuous import Allowed
from maskteach.teaching.env_teacher import EnvTeacher
from maskteach.teaching.view import row, stack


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

    def __init__(self, batch: TeacherBatch, remembers: bool = False) -> None:
        self.batch, self.remembers = batch, remembers
        self._teachers: dict[Hashable, EnvTeacher] = {}
        self._latest: dict[Hashable, list[Any]] = {}

    def act(self, sights: Sequence[Sight], choose: Actor) -> list[Any]:
        """The envs' actions. A lesson's claims hold among these agents."""
        batch, teachers = self.batch, [self._follow(sight) for sight in sights]
        seen = batch.view.batch(stack([sight.obs for sight in sights]), teachers)
        choices = batch.choices(choose(*for_actor(batch, seen, teachers, self.remembers)), len(sights))
        if batch.options.on_forbidden == "replace" and not batch.options.continuous:
            rows = zip(teachers, choices.tolist(), strict=True)
            choices = np.array([batch.layout.nearest(teacher.bits(), asked) for teacher, asked in rows])
        if teachers[0].compiled and teachers[0].compiled.claimed is not None:
            choices, _ = settle(
                teachers, [range(len(sights))], choices, lambda rows, masks: choose(row(seen, rows), masks)
            )
        self._latest.update(zip((sight.key for sight in sights), choices.tolist(), strict=True))
        actions = batch.env_actions(choices, teachers)
        return actions.tolist() if isinstance(batch.codec.env_space, spaces.Discrete) else list(actions)

    def _follow(self, sight: Sight) -> EnvTeacher:
        key, obs, info, is_first, env = sight
        if key not in self._teachers:
            self._teachers[key], is_first = self.batch.new_teacher(env), True
        teacher = self._teachers[key]
        teacher.orders.given = self.batch.teachers[0].orders.given
        if teacher.lesson is not self.batch.lesson:
            teacher.set_lesson(self.batch.lesson)
        if is_first:
            teacher.begin(obs, info)
        else:
            teacher.follow(self._latest[key], obs, None, False, info)
        return teacher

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
