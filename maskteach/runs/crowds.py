"""A policy that moves a team for a person's own loop, and one that slips."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from maskteach.agents.seat import named
from maskteach.agents.team import idle_action, is_waiting, shared_state, turns_in
from maskteach.errors import MaskError
from maskteach.rollout.crowd import Crowd, Sight
from maskteach.rollout.play import Actor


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
        turns, actions, sights = turns_in(game), {}, []
        self._present &= set(game.agents)
        for agent in game.possible_agents:
            if agent not in game.agents or observations.get(agent) is None:
                continue
            obs, info = observations[agent], named(shared | infos.get(agent, {}), agent, game.possible_agents)
            if is_waiting(turns, agent, obs, info):
                actions[agent] = idle_action(game.action_space(agent))
            else:
                sights.append(Sight(agent, obs, info, agent not in self._present))
                self._present.add(agent)
        if sights:
            chosen = self._crowd.act(sights, partial(self._choose, deterministic=deterministic))
            actions.update(zip((sight.key for sight in sights), chosen, strict=True))
        return actions


def with_slips(choose: Actor, share: float, rng: np.random.Generator) -> Actor:
    """An actor for a Discrete space that makes this share of its moves at random."""

    def act(obs: Any, masks: Any) -> Any:
        drawn = (masks * rng.random(masks.shape)).argmax(1)
        return np.where(rng.random(len(masks)) < share, drawn, np.ravel(choose(obs, masks)))

    return act
