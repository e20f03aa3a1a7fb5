"""One policy that acts for several agents, each with a teacher of its own: as a team, or as a game's opponents."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from maskteach.agents.seat import Turn, named
from maskteach.agents.team import shared_state
from maskteach.errors import MaskError
from maskteach.rollout.play import Actor, for_actor
from maskteach.teaching.batch import TeacherBatch
from maskteach.teaching.claims import settle
from maskteach.teaching.env_teacher import EnvTeacher
from maskteach.teaching.view import row, stack

Sight = tuple[Hashable, Any, dict[str, Any], bool]
"""Whose it is, the observation, the info, and whether they begin an episode."""


class Crowd:
    """Its teachers follow the lesson that `batch` has now."""

    def __init__(self, batch: TeacherBatch, remembers: bool = False) -> None:
        self._batch, self._remembers = batch, remembers
        self._teachers: dict[Hashable, EnvTeacher] = {}
        self._latest: dict[Hashable, list[Any]] = {}

    def act(self, sights: Sequence[Sight], choose: Actor, is_team: bool = False) -> list[Any]:
        batch, teachers = self._batch, [self._follow(*sight) for sight in sights]
        seen = batch.view.batch(stack([obs for _, obs, _, _ in sights]), teachers)
        choices = batch.choices(choose(*for_actor(batch, seen, teachers, self._remembers)), len(sights))
        if is_team and teachers[0].compiled and teachers[0].compiled.claimed is not None:
            choices, _ = settle(
                teachers, [range(len(sights))], choices, lambda rows, masks: choose(row(seen, rows), masks)
            )
        self._latest.update(zip((key for key, *_ in sights), choices.tolist(), strict=True))
        actions = batch.env_actions(choices, teachers)
        return actions.tolist() if isinstance(batch.codec.env_space, spaces.Discrete) else list(actions)

    def _follow(self, key: Hashable, obs: Any, info: dict[str, Any], is_first: bool) -> EnvTeacher:
        if key not in self._teachers:
            self._teachers[key], is_first = self._batch.new_teacher(), True
        teacher = self._teachers[key]
        teacher.orders.given = self._batch.teachers[0].orders.given
        if teacher.lesson is not self._batch.lesson:
            teacher.set_lesson(self._batch.lesson)
        if is_first:
            teacher.begin(obs, info)
        else:
            teacher.follow(self._latest[key], obs, None, False, info)
        return teacher

    def as_opponent(self, choose: Actor, turns: Sequence[Turn]) -> list[Any]:
        """With its first argument given, an Opponent."""
        return self.act(
            [((turn.seat, turn.agent), turn.obs, turn.info, turn.is_first) for turn in turns], choose
        )


class TeamAgent:
    """Made by `agent.team(env)`, at the start of each game."""

    def __init__(self, crowd: Crowd, choose: Any, game: Any) -> None:
        if not hasattr(game, "possible_agents") or hasattr(game, "agent_selection"):
            raise MaskError(
                "team() takes a ParallelEnv of PettingZoo; in a turn-taking game, load an agent for each seat"
            )
        self._crowd, self._choose, self._game = crowd, choose, game
        self._present: set[Any] = set()

    def act(
        self, observations: Mapping[Any, Any], infos: Mapping[Any, Any], deterministic: bool = True
    ) -> dict[Any, Any]:
        """The actions of the agents that are in the game, within their masks and claims.

        Args:
            observations: As the env's `reset` or `step` gave them.
            infos: What came with them.
            deterministic: Take the policy's typical actions; else draw them.
        """
        game, shared = self._game, shared_state(self._game)
        agents = [agent for agent in game.possible_agents if agent in game.agents]
        sights = [
            (
                each,
                observations[each],
                named(shared | infos.get(each, {}), each, game.possible_agents),
                each not in self._present,
            )
            for each in agents
        ]
        self._present = set(agents)
        choose = partial(self._choose, deterministic=deterministic)
        return dict(zip(agents, self._crowd.act(sights, choose, is_team=True) if sights else (), strict=True))


def with_slips(choose: Actor, share: float, rng: np.random.Generator) -> Actor:
    """An actor for a Discrete space that makes this share of its moves at random."""

    def act(obs: Any, masks: Any) -> Any:
        drawn = (masks * rng.random(masks.shape)).argmax(1)
        return np.where(rng.random(len(masks)) < share, drawn, np.ravel(choose(obs, masks)))

    return act
